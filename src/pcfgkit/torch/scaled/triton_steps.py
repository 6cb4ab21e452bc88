"""Launches the GPU's kernels."""

import math
from typing import Any

import torch
from torch import Tensor

from pcfgkit.torch.scaled import triton_kernels as kernels
from pcfgkit.torch.scaled.rows import Rows
from pcfgkit.torch.scaled.steps import floor_of

ROW_BLOCK, DENSE_BLOCK = 1024, 32


def _block_for(size: int, most: int = ROW_BLOCK) -> int:
    return min(max(1 << (size - 1).bit_length(), 16), most)


class TritonSteps:
    """See `Steps`."""

    def __init__(self, rows: Rows, scales: Tensor, dtype: torch.dtype, is_dense: bool) -> None:
        self._rows, self._scales, self._is_dense = rows, scales, is_dense
        self._places = scales, torch.empty_like(scales), rows.first, rows.lengths, len(rows.lengths)
        # As a tensor, since Triton would narrow a Python float to float32.
        self._floor = scales.new_full((1,), floor_of(dtype), dtype=dtype)

    def _launch(self, kernel: Any, grid: tuple[int, ...], *arguments: Any) -> None:
        with torch.cuda.device(self._scales.get_device()):  # Triton uses the current device.
            kernel[grid](*arguments)

    def _over_spans(self, kernel: Any, tensors: list[Tensor], width: int, axes: int) -> None:
        rows, is_dense = self._rows, self._is_dense
        size = tensors[-1].shape[1] // (1 if is_dense else 2)
        block = _block_for(size, DENSE_BLOCK if is_dense else ROW_BLOCK)
        grid = len(rows.lengths), rows.longest - width + 1, math.ceil(size / block) ** axes
        self._launch(kernel, grid, *tensors, *self._places, width, size, is_dense, block)

    def _over_rows(self, kernel: Any, tensors: list[Tensor], at: slice) -> None:
        size = tensors[0].shape[1]
        self._launch(kernel, (at.stop - at.start,), *tensors, at.start, size, _block_for(size))

    def sum_splits(self, sums: Tensor, chart: Tensor, width: int) -> None:
        self._over_spans(kernels.sum_splits, [sums, chart], width, 2 if self._is_dense else 1)

    def sum_parents(self, outside: Tensor, sums_outside: Tensor, chart: Tensor, width: int) -> None:
        self._over_spans(kernels.sum_parents, [outside, sums_outside, chart], width, 1)

    def normalize(self, values: Tensor, totals: Tensor, at: slice) -> None:
        self._over_rows(kernels.normalize, [values, totals, self._scales, self._floor], at)

    def normalize_back(self, outside: Tensor, totals: Tensor, reach: Tensor, at: slice) -> None:
        self._over_rows(kernels.normalize_back, [outside, totals, reach], at)
