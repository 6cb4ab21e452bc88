"""Lets a pool's idle workers join in one kernel call.

The kernel's work is a series of stages, each cut into one task per thread. A thread claims a task
only once the stage before is done: its own if it can, or else another's. So a helper may join late
or never, and one that is waiting holds nobody up.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress

import numpy as np

from pcfgkit.model.arrays import Ints
from pcfgkit.simd import atomics
from pcfgkit.simd.jit import step

NO_TASK = -1

# Each counter has its own cache lines: the tasks done, and then each thread's stages claimed.
_APART = 16
# Roughly 0.1 ms. A thread that waits longer gives up its core for a while.
_SPINS = 30_000
_SHORTEST_NAP, _LONGEST_NAP = 5e-5, 1e-3

_worker = threading.local()


def enlist(pool: Executor, size: int) -> None:
    """Let the calling thread's kernels use this many of the pool's threads, itself included."""
    _worker.pool, _worker.size = pool, size


def crew_size() -> int:
    return getattr(_worker, "size", 1)


def run_together(work: Callable[[Ints, int], bool], threads: int) -> None:
    """Call `work(counters, number)` on each thread until it returns True.

    It does so on claiming a task in the stage after its last, when all its work is done.
    """
    counters = np.zeros(_APART * (1 + threads), np.int64)

    def take_part(number: int) -> None:
        nap, done = _SHORTEST_NAP, 0
        while not work(counters, number):
            # If nothing has moved, the other thread may be waiting for a core.
            nap = min(2 * nap, _LONGEST_NAP) if counters[0] == done else _SHORTEST_NAP
            done = counters[0]
            time.sleep(nap)

    helpers: list[Future[None]] = []
    with suppress(RuntimeError, ReferenceError):  # The pool may have closed, or gone.
        helpers.extend(_worker.pool.submit(take_part, number) for number in range(1, threads))
    take_part(0)
    for helper in helpers:
        helper.cancel()


@step
def claim_task(counters: Ints, number: int, threads: int) -> int:
    """The next task, as stage · threads + part, or `NO_TASK` if none is free after a short wait."""
    for _ in range(_SPINS):
        stage: int = atomics.read(counters, 0) // threads
        for turn in range(threads):
            part = (number + turn) % threads
            claimed = _APART * (1 + part)
            if atomics.read(counters, claimed) == stage and atomics.advance(
                counters, claimed, stage
            ):
                return stage * threads + part
    return NO_TASK


@step
def finish_task(counters: Ints) -> None:
    atomics.increment(counters, 0)
