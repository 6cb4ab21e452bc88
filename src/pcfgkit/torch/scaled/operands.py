"""Calls the CPU's kernels on views of tensors, on torch's threads."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from pcfgkit.inference.workers import Chunk
from pcfgkit.kernels.dense.product import Matrix
from pcfgkit.kernels.jit import kernel
from pcfgkit.kernels.packs import Values
from pcfgkit.kernels.scratch import borrowed
from pcfgkit.torch.team import run_chunks

_RATE = 1e11  # Multiplications per second.
_SHORTEST_JOB = 4e-5


def matrix_of(tensor: Tensor) -> Matrix:
    """The last two axes. The array holds only the first value, but keeps the rest alive."""
    *others, row_step, column_step = tensor.stride()
    array: Values = tensor.numpy()[(0,) * (len(others) + 1)][:1]
    # A single column may have any step, and the kernels would take it for a transposed row.
    return array, 0, row_step, column_step if tensor.shape[-1] > 1 else 1


def part_count(multiplications: float) -> int:
    return max(min(torch.get_num_threads(), int(multiplications / _RATE / _SHORTEST_JOB)), 1)


def even_cuts(count: int, unit: int, multiplications: float) -> list[int]:
    """Cuts from 0 to `count`, at multiples of `unit`, with a part for each thread worth having."""
    parts = part_count(multiplications)
    return [*(round(count * part / parts / unit) * unit for part in range(parts)), count]


def run_in_parts(
    function: Callable[..., None], arguments: tuple[Any, ...], cuts: list[int], like: Tensor,
    room: int, multiplications: float,
) -> None:  # fmt: skip
    """`function(*arguments, begin, end, spare)` between each two cuts, with `room` to spare."""
    dtype, count = like.numpy().dtype, cuts[-1]
    run, seconds = kernel(function, dtype.name), multiplications / _RATE / count

    def work(chunk: Chunk) -> None:
        with borrowed([(room, dtype)]) as (spare,):
            run(*arguments, chunk.start, chunk.end, spare)

    parts = [(begin, min(end, count)) for begin, end in pairwise(cuts) if begin < min(end, count)]
    list(run_chunks(work, [Chunk(*part, seconds * (part[1] - part[0]), 0) for part in parts]))
