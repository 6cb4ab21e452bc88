"""Lets a pool's idle workers join in one kernel call.

The kernel numbers its tasks. Each thread takes the next number as its ticket, and waits until the
tasks that come before that one's stage are done. So a helper may join late, or never.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any

import numpy as np
from numba import types

from pcfgkit.kernels.jit import primitive, step
from pcfgkit.model.arrays import Ints

NO_TICKET = -1

# The counters are on separate cache lines.
_TAKEN, _DONE = 0, 16
# About 0.2 ms. A thread that waits longer gives up its core for a while.
_SPINS, _NAP = 500_000, 5e-5

_worker = threading.local()


def enlist(pool: Executor, size: int) -> None:
    """Let the calling thread's kernels use this many of the pool's threads, itself included."""
    _worker.pool, _worker.size = pool, size


def crew_size() -> int:
    return getattr(_worker, "size", 1)


def run_together(work: Callable[[Ints, int], int], threads: int) -> None:
    """Call `work(counters, ticket)` on each thread, and again while it returns a ticket."""
    counters = np.zeros(_DONE + 1, np.int64)

    def take_part() -> None:
        ticket = NO_TICKET
        while (ticket := work(counters, ticket)) != NO_TICKET:
            time.sleep(_NAP)

    helpers: list[Future[None]] = []
    with suppress(RuntimeError):  # Pools close when the main thread ends.
        helpers.extend(_worker.pool.submit(take_part) for _ in range(threads - 1))
    take_part()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def _counter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


@primitive
def _increment(_: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = _counter(context, builder, signature, args)
        return builder.atomic_rmw("add", counter, args[1].type(1), "acq_rel")

    return types.int64(counters, types.int64), emit


@primitive
def _read(_: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, args), "acquire", 8)

    return types.int64(counters, types.int64), emit


@step
def take_ticket(counters: Ints) -> int:
    ticket: int = _increment(counters, _TAKEN)
    return ticket


@step
def finish_task(counters: Ints) -> None:
    _increment(counters, _DONE)


@step
def wait_for(counters: Ints, tasks: int) -> bool:
    """Whether this many tasks were done within a short wait."""
    spins = 0
    while spins < _SPINS and _read(counters, _DONE) < tasks:
        spins += 1
    return spins < _SPINS
