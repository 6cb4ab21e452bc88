"""Views of tensors as the CPU's kernels take them, and even shares of their work."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pcfgkit.simd.matrices import Matrix
from pcfgkit.simd.tasks import Jobs
from pcfgkit.simd.vectors import Values
from pcfgkit.torch.threads import run_jobs

RATE = 1e11
"""Multiplications per second."""

_SHORTEST_JOB = 1e-5
_UNIT = 64  # Shares are whole panels.


def matrix_of(tensor: Tensor) -> Matrix:
    """The last two axes. The array holds only the first value, but keeps the rest alive."""
    *others, row_step, column_step = tensor.stride()
    array: Values = tensor.numpy()[(0,) * (len(others) + 1)][:1]
    # A single column may have any step, and the kernels would take it for a transposed row.
    return array, 0, row_step, column_step if tensor.shape[-1] > 1 else 1


def part_count(multiplications: float) -> int:
    """One for each thread that is worth having."""
    return max(min(torch.get_num_threads(), int(multiplications / RATE / _SHORTEST_JOB)), 1)


def run_evenly(
    function: Callable[[Jobs, Any], None],
    tensors: tuple[Tensor, ...],
    rest: tuple[Any, ...],
    count: int,
    room: int,
    multiplications: float,
) -> None:
    """Call a kernel whose jobs are ranges of `count` rows or columns."""
    matrices, parts = tuple(map(matrix_of, tensors)), part_count(multiplications)
    cuts = {min(round(count * part / parts / _UNIT) * _UNIT, count) for part in range(parts)}
    scratch = room, matrices[0][0].dtype
    run_jobs(function, (*matrices, *rest), sorted({*cuts, count}), scratch, multiplications / RATE)
