"""The sweeps over the charts, which each device has its own kernels for."""

from itertools import pairwise
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from pcfgkit.errors import UsageError
from pcfgkit.kernels.rank import sweeps
from pcfgkit.kernels.rank.products import BLOCK_ROOM, packed_room
from pcfgkit.torch.scaled.operands import matrix_of, part_count, run_in_parts
from pcfgkit.torch.scaled.rows import Rows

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

    def __init__(self, rows: Rows, scales: Tensor, stages: list[Tensor]) -> None:
        self._rows, self._scales = rows, scales.numpy()
        self.totals = scales.new_ones(len(stages) + 1, rows.count)
        span_stage = next((at for at, each in enumerate(stages) if each.dim() == 2), -1)
        steps = [each.stride(0) * (len(each) > 1 and each.dim() == 3) for each in stages]
        self._sweep = sweeps.Sweep(
            len(stages) + 1, _filled_out([*map(matrix_of, stages)]), _filled_out(steps), span_stage,
            1 if any(steps) else max(_GROUP_WORDS // rows.longest, 1), floor_of(stages[0].dtype),
            rows.first.numpy(), rows.lengths.numpy(),
            self.totals.numpy(), self._scales, np.empty(rows.count),
            np.empty((len(rows.lengths), rows.longest, 2), np.int64),
        )  # fmt: skip

    def inside(self, inside: list[Tensor]) -> None:
        self._run(sweeps.sweep_inside, inside, self._scales.copy())

    def outside(self, outside: list[Tensor], chart: Tensor, seeds: Tensor) -> Tensor:
        reach, whole = np.zeros(self._rows.count), self._rows.whole.numpy()
        self._run(sweeps.sweep_outside, outside, matrix_of(chart), matrix_of(seeds), whole, reach)
        return torch.from_numpy(reach)

    def _run(self, function: Any, levels: list[Tensor], *rest: Any) -> None:
        shapes = list(pairwise(level.shape[1] for level in levels))
        room = BLOCK_ROOM + sum(max(packed_room(a, b), packed_room(b, a)) for a, b in shapes)
        lengths, per_span = self._sweep.lengths.astype(float), sum(a * b for a, b in shapes)
        costs = lengths**2 * (per_span / 2 + 2 * lengths * shapes[0][0])
        ends = costs.cumsum()
        parts = part_count(ends[-1])
        cuts = (ends - costs / 2).searchsorted(ends[-1] * np.arange(parts + 1) / parts).tolist()
        arguments = self._sweep, _filled_out([*map(matrix_of, levels)]), *rest
        run_in_parts(function, arguments, cuts, levels[0], room, ends[-1])


def _filled_out(items: list[_Item]) -> tuple[_Item, _Item, _Item, _Item]:
    first, second, third, fourth, *_ = *items, *items[-1:] * 3
    return first, second, third, fourth


def uses_triton(tensor: Tensor) -> bool:
    return tensor.is_cuda


def steps_for(rows: Rows, scales: Tensor, stages: list[Tensor], is_dense: bool) -> Steps:
    """`scales` start as those of the words' and the spans' own weights."""
    if not uses_triton(scales):
        return NumbaSteps(rows, scales, stages)
    try:
        from pcfgkit.torch.scaled.triton_steps import TritonSteps
    except ModuleNotFoundError as error:
        raise UsageError(
            f"the GPU kernels need Triton ({error}); install a CUDA build of torch for Linux, "
            "which brings it"
        ) from error
    return TritonSteps(rows, scales, stages, is_dense)
