"""Runs a kernel's jobs on torch's own threads.

After each of torch's parallel operations its OpenMP threads spin for milliseconds, and would take
the cores from any other pool. They also start on a job far sooner than a sleeping thread does.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from pcfgkit.runtime.scratch import Request
from pcfgkit.runtime.threads import MEMORY_BUDGET, Chunk, run_in_order
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.tasks import Jobs
from pcfgkit.simd.vectors import Values, padded
from pcfgkit.torch.recycling import recycled_array

_BRIEF = 0.2  # Seconds for which Ctrl-C may wait.
_KEPT_BYTES = 8 << 20

_local = threading.local()


def _openmp_address() -> int:
    """Of the OpenMP library that torch is linked with, or 0 if it has no such entry."""
    try:
        function = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (OSError, AttributeError):
        return 0
    return ctypes.cast(function, ctypes.c_void_p).value or 0


_OPENMP = _openmp_address()


def run_jobs(
    function: Callable[[Jobs, Any], None],
    arguments: tuple[Any, ...],
    cuts: Sequence[int],
    scratch: Request,
    seconds: float,
) -> None:
    """Call a kernel that uses `for_each_job`, and takes about this long in all."""
    threads, jobs, (room, dtype) = torch.get_num_threads(), len(cuts) - 1, scratch
    room = padded(room)  # To whole cache lines.
    workers = min(threads, jobs, max(MEMORY_BUDGET // (room * dtype.itemsize), 1))
    run, counters = kernel(function, dtype.char), np.zeros(2, np.int64)
    shared = threads, np.array(cuts, np.int64), counters
    if seconds < _BRIEF * workers and (workers == 1 or _OPENMP):
        run((_OPENMP * (workers > 1), *shared, _own_scratch(workers, room, dtype)), arguments)
        return
    # The library's own pool leaves this thread free to see Ctrl-C, and may then outlive the call.
    together = 0, *shared, recycled_array((workers, room), dtype)
    chunks = [Chunk(0, 0, seconds / workers, 0)] * workers
    try:
        list(run_in_order(lambda *_: run(together, arguments), chunks, threads))
    finally:
        counters[1] = jobs


def _own_scratch(workers: int, room: int, dtype: np.dtype[Any]) -> Values:
    """The calling thread keeps a small one, which the next kernel finds in the cache."""
    size = workers * room * dtype.itemsize
    if size > _KEPT_BYTES:
        return recycled_array((workers, room), dtype)
    if not hasattr(_local, "scratch"):
        _local.scratch = recycled_array((_KEPT_BYTES,), np.dtype(np.uint8))
    return np.ndarray((workers, room), dtype, _local.scratch)
