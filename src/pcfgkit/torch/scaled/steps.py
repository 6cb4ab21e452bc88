"""The steps between the matrix products, which each device has its own kernels for."""

from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

import torch
from torch import Tensor

from pcfgkit.errors import UsageError
from pcfgkit.kernels import rank
from pcfgkit.kernels.jit import kernel
from pcfgkit.torch.scaled.rows import Rows


def floor_of(dtype: torch.dtype) -> float:
    """More than underflow can take from a value between one normalisation and the next."""
    return torch.finfo(dtype).tiny * 2.0**30


class Steps(Protocol):
    """A row stands for its values times exp(its scale). Outside values are ∂ln Z/∂value."""

    def sum_splits(self, sums: Tensor, chart: Tensor, width: int) -> None:
        """Fill one width of `sums`, which is zero, from the narrower rows of the chart."""

    def sum_parents(self, outside: Tensor, sums_outside: Tensor, chart: Tensor, width: int) -> None:
        """The adjoint: fill one width of `outside`, which is zero, from the wider rows."""

    def normalize(self, values: Tensor, totals: Tensor, at: slice) -> None:
        """Add the floor to each value, then move each row's total into its scale."""

    def normalize_back(self, outside: Tensor, totals: Tensor, reach: Tensor, at: slice) -> None:
        """The adjoint. Adds to `reach` how much ln Z rises per unit of each row's floor."""


class NumbaSteps:
    def __init__(self, rows: Rows, scales: Tensor, dtype: torch.dtype) -> None:
        self._scales, self._variant = scales.numpy(), str(dtype).removeprefix("torch.")
        tops = torch.empty_like(scales).numpy()
        self._places = self._scales, tops, rows.first.numpy(), rows.lengths.numpy()
        self._array_of = cache(Tensor.numpy)  # Each tensor comes once per width.
        self._floor = torch.tensor([floor_of(dtype)], dtype=dtype).numpy()

    def _run(self, function: Callable[..., None], tensors: list[Tensor], *rest: Any) -> None:
        kernel(function, self._variant)(*map(self._array_of, tensors), *rest)

    def sum_splits(self, sums: Tensor, chart: Tensor, width: int) -> None:
        self._run(rank.sum_splits, [sums, chart], *self._places, width)

    def sum_parents(self, outside: Tensor, sums_outside: Tensor, chart: Tensor, width: int) -> None:
        self._run(rank.sum_parents, [outside, sums_outside, chart], *self._places, width)

    def normalize(self, values: Tensor, totals: Tensor, at: slice) -> None:
        self._run(rank.normalize, [values, totals], self._scales, self._floor, at.start, at.stop)

    def normalize_back(self, outside: Tensor, totals: Tensor, reach: Tensor, at: slice) -> None:
        self._run(rank.normalize_back, [outside, totals, reach], at.start, at.stop)


def uses_triton(tensor: Tensor) -> bool:
    return tensor.is_cuda


def steps_for(rows: Rows, scales: Tensor, dtype: torch.dtype, is_dense: bool) -> Steps:
    if not uses_triton(scales):
        return NumbaSteps(rows, scales, dtype)
    try:
        from pcfgkit.torch.scaled.triton_steps import TritonSteps
    except ModuleNotFoundError as error:
        raise UsageError(
            f"the GPU kernels need Triton ({error}); install a CUDA build of torch for Linux, "
            "which brings it"
        ) from error
    return TritonSteps(rows, scales, dtype, is_dense)
