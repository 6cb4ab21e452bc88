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

    def __init__(self, rows: Rows, scales: Tensor, stages: list[Tensor], is_dense: bool) -> None:
        self._rows, self._scales, self._stages, self._is_dense = rows, scales, stages, is_dense
        self.totals, dtype = scales.new_ones(len(stages) + 1, rows.count), stages[0].dtype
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

    def _apply(self, stage: Tensor, source: Tensor, target: Tensor, at: slice) -> None:
        rows = self._rows
        if stage.dim() == 2:
            skip = rows.phrases.start
            torch.mul(source[at], stage[at.start - skip : at.stop - skip], out=target[at])
        else:
            source, target = rows.grouped(source[at]), rows.grouped(target[at])
            torch.bmm(source, stage.expand(len(source), -1, -1), out=target)

    def inside(self, inside: list[Tensor]) -> None:
        span_scales, totals = self._scales.clone(), self.totals.unbind()

        def normalize(level: int, at: slice) -> None:
            tensors = [inside[level], totals[level], self._scales, self._floor]
            self._over_rows(kernels.normalize, tensors, at)

        normalize(-1, self._rows.words)
        has_spans = any(stage.dim() == 2 for stage in self._stages)
        for width, at in enumerate(self._rows.of_width[2:], 2):
            self._over_spans(kernels.sum_splits, [inside[0], inside[-1]], width, 1 + self._is_dense)
            normalize(0, at)
            for level, stage in enumerate(self._stages, 1):
                self._apply(stage, inside[level - 1], inside[level], at)
                normalize(level, at)
            if has_spans:
                self._scales[at] += span_scales[at]

    def outside(self, outside: list[Tensor], chart: Tensor, seeds: Tensor) -> Tensor:
        rows, reach, totals = self._rows, torch.zeros_like(self._scales), self.totals.unbind()
        stages = [stage.mT if stage.dim() == 3 else stage for stage in self._stages]
        for width, at in reversed(list(enumerate(rows.of_width))[1:]):
            self._over_spans(kernels.sum_parents, [outside[-1], outside[0], chart], width, 1)
            self._over_rows(kernels.normalize_back, [outside[-1], totals[-1], reach], at)
            for level in reversed(range(len(stages) if width > 1 else 0)):
                self._apply(stages[level], outside[level + 1], outside[level], at)
                if level == len(stages) - 1 and width in rows.ending:
                    ending = rows.ending[width]
                    outside[level][rows.whole[ending]] = seeds[ending]
                self._over_rows(kernels.normalize_back, [outside[level], totals[level], reach], at)
        return reach
