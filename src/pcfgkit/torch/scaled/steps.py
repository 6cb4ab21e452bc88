"""The sweeps over the charts, which each device has its own kernels for."""

from bisect import bisect
from itertools import accumulate, pairwise
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from pcfgkit.engines.low_rank import sweeps
from pcfgkit.engines.low_rank.products import BLOCK_ROOM, packed_room
from pcfgkit.errors import UsageError
from pcfgkit.torch.scaled.operands import RATE, matrix_of, part_count
from pcfgkit.torch.scaled.rows import Rows
from pcfgkit.torch.threads import run_jobs

_GROUP_WORDS = 160  # Enough to pay for reading a stage's matrix, and few enough for the cache.

_Item = TypeVar("_Item")


def floor_of(dtype: torch.dtype) -> float:
    """More than underflow can take from a value between one normalisation and the next."""
    return torch.finfo(dtype).tiny * 2.0**30


class Steps(Protocol):
    """A row stands for its values times exp(its scale). Outside values are ∂ln Z/∂value.

    A stage leads from one level to the next. It is a matrix (b or 1, from, to), or the phrases' own
    weights (rows, N or 1). At each level a row gets the floor, and is then divided by its total.
    """

    totals: Tensor
    """[level, row]."""

    def inside(self, inside: list[Tensor]) -> None:
        """From the words' rows at the last level, fill the phrases' at every level."""

    def outside(self, outside: list[Tensor], chart: Tensor, seeds: Tensor) -> Tensor:
        """The adjoint, from each whole sentence's seeds at the last level but one.

        Returns how much ln Z rises per unit of each row's floors.
        """


class NumbaSteps:
    """Each thread takes some of the sentences."""

    def __init__(self, rows: Rows, scales: Tensor, stages: list[Tensor], sizes: list[int]) -> None:
        self._rows, self._scales, shapes = rows, scales.numpy(), list(pairwise(sizes))
        self.totals, lengths = scales.new_ones(len(sizes), rows.count), rows.lengths.numpy()
        per_span = sum(a * b for a, b in shapes) / 2
        costs = [n * n * (per_span + 2 * n * sizes[0]) for n in lengths.tolist()]
        self._cuts, self._seconds = _balanced_cuts(costs), sum(costs) / RATE
        self._room = BLOCK_ROOM + sum(max(packed_room(a, b), packed_room(b, a)) for a, b in shapes)
        span_stage = next((at for at, each in enumerate(stages) if each.dim() == 2), -1)
        steps = [each.stride(0) * (each.dim() == 3 and each.shape[0] > 1) for each in stages]
        self._sweep = sweeps.Sweep(
            len(sizes), _filled_out([*map(matrix_of, stages)]), _filled_out(steps), span_stage,
            1 if any(steps) else max(_GROUP_WORDS // rows.longest, 1), floor_of(stages[0].dtype),
            rows.first.numpy(), lengths, self.totals.numpy(), self._scales, np.empty(rows.count),
            np.empty((len(self._cuts), rows.longest, 2), np.int64),
        )  # fmt: skip

    def inside(self, inside: list[Tensor]) -> None:
        self._run(sweeps.sweep_inside, inside, self._scales.copy())

    def outside(self, outside: list[Tensor], chart: Tensor, seeds: Tensor) -> Tensor:
        reach, whole = np.zeros(self._rows.count), self._rows.whole.numpy()
        self._run(sweeps.sweep_outside, outside, matrix_of(chart), matrix_of(seeds), whole, reach)
        return torch.from_numpy(reach)

    def _run(self, function: Any, levels: list[Tensor], *rest: Any) -> None:
        matrices = _filled_out([*map(matrix_of, levels)])
        scratch = self._room, matrices[0][0].dtype
        run_jobs(function, (self._sweep, matrices, *rest), self._cuts, scratch, self._seconds)


def _balanced_cuts(costs: list[float]) -> list[int]:
    """A run of sentences for each thread. A sentence goes where its middle falls."""
    middles = [end - cost / 2 for end, cost in zip(accumulate(costs), costs, strict=True)]
    total = sum(costs)
    parts = part_count(total)
    return sorted({bisect(middles, total * part / parts) for part in range(parts + 1)})


def _filled_out(items: list[_Item]) -> tuple[_Item, _Item, _Item, _Item]:
    first, second, third, fourth, *_ = *items, *items[-1:] * 3
    return first, second, third, fourth


def uses_triton(tensor: Tensor) -> bool:
    return tensor.is_cuda


def steps_for(
    rows: Rows, scales: Tensor, stages: list[Tensor], sizes: list[int], is_dense: bool
) -> Steps:
    """`scales` start as those of the words' and the spans' own weights."""
    if not uses_triton(scales):
        return NumbaSteps(rows, scales, stages, sizes)
    try:
        from pcfgkit.torch.scaled.triton_steps import TritonSteps
    except ModuleNotFoundError as error:
        raise UsageError(
            f"the GPU kernels need Triton ({error}); install a CUDA build of torch for Linux, "
            "which brings it"
        ) from error
    return TritonSteps(rows, scales, stages, is_dense)
