"""Runs a kernel's jobs on torch's own threads.

After each of torch's parallel operations its OpenMP threads spin for milliseconds, and would take
the cores from any other pool. They also start on a job far sooner than a sleeping thread does.
"""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from pcfgkit.inference.workers import MEMORY_BUDGET, Chunk, run_in_order
from pcfgkit.kernels.jit import kernel
from pcfgkit.kernels.scratch import Request
from pcfgkit.kernels.team import Team
from pcfgkit.torch.recycling import recycled_array

_BRIEF = 0.2  # Seconds for which Ctrl-C may wait.
_WHOLE_LINES = 16


def _openmp_address() -> int:
    """Of the OpenMP library that torch is linked with, or 0 if it has no such entry."""
    try:
        function = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (OSError, AttributeError):
        return 0
    return ctypes.cast(function, ctypes.c_void_p).value or 0


_OPENMP = _openmp_address()


def run_jobs(
    function: Callable[[Team, Any], None],
    arguments: tuple[Any, ...],
    cuts: Sequence[int],
    spare: Request,
    seconds: float,
) -> None:
    """Call a kernel that shares its jobs (see `kernels.team`), and takes about this long in all."""
    threads, jobs, (room, dtype) = torch.get_num_threads(), len(cuts) - 1, spare
    room += -room % _WHOLE_LINES
    members = min(threads, jobs, max(MEMORY_BUDGET // (room * dtype.itemsize), 1))
    run, counters = kernel(function, dtype.char), np.zeros(2, np.int64)
    shared = threads, np.array(cuts, np.int64), counters, recycled_array((members, room), dtype)
    if seconds < _BRIEF * members and (members == 1 or _OPENMP):
        run((_OPENMP * (members > 1), *shared), arguments)
        return
    try:  # The library's own pool leaves this thread free to see Ctrl-C.
        chunks = [Chunk(0, 0, seconds / members, 0)] * members
        list(run_in_order(lambda *_: run((0, *shared), arguments), chunks, threads))
    finally:
        counters[1] = jobs
