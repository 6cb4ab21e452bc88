"""Runs jobs on threads, within one memory budget, and gives their results in order."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from pcfgkit.errors import LimitError, UsageError
from pcfgkit.model.arrays import Bools, Ints
from pcfgkit.runtime.limits import cpu_quota
from pcfgkit.simd.tasks import COUNTER_STEP

MEMORY_BUDGET = 192 << 20
"""For all the jobs under way. If the largest needs more, the budget is what it needs."""

# Long enough to outweigh a job's overhead, short enough to share the work and to show progress.
_SHORTEST_JOB, _LONGEST_JOB, _JOBS = 3.5e-4, 2e-2, 4
# Below these, waking a worker does not pay, and Ctrl-C can wait for the kernel.
_WORTH_A_THREAD, _LONE_JOB_WORTH_A_THREAD = 3e-4, 3e-3
_SHORTEST_NAP, _LONGEST_NAP = 5e-5, 1e-3

_Result = TypeVar("_Result")

_worker = threading.local()


class Chunk(NamedTuple):
    """The sentences of one job, with its expected time and its bytes of working memory."""

    start: int
    end: int
    seconds: float
    memory: int


def _usable_cores() -> tuple[int, ...]:
    if hasattr(os, "sched_getaffinity"):
        return tuple(sorted(os.sched_getaffinity(0)))
    return tuple(range(os.cpu_count() or 1))


def thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise UsageError(f"threads is {threads}; use 1 or more")
    return threads or min(len(_usable_cores()), cpu_quota())


@lru_cache(maxsize=4)
def _pool(threads: int, cores: tuple[int, ...], process: int) -> ThreadPoolExecutor:
    """Workers that each keep to their own share of the cores.

    Linux tends to stack threads that wake each other, as the GIL makes them do, on one core.
    Pools are kept, since starting one takes as long as a small job, but not across a fork.
    """
    shares, count = [cores[worker::threads] for worker in range(threads)], thread_count(None)

    def keep_apart() -> None:
        join_pool(proxy, min(threads, count))
        if hasattr(os, "sched_setaffinity") and threads <= len(cores):
            with suppress(OSError):
                os.sched_setaffinity(0, shares.pop())

    pool = ThreadPoolExecutor(threads, "pcfgkit", keep_apart)
    proxy = weakref.proxy(pool)  # Workers that held their pool would never end.
    return pool


def run_in_order(
    work: Callable[[Chunk, Bools], _Result],
    chunks: Sequence[Chunk],
    threads: int,
    progress: Callable[[float], None] | None = None,
) -> Generator[_Result, None, None]:
    """`work(chunk, stop)` for each chunk. `stop[0]` is set when results are no longer wanted.

    The calling thread only waits and tells `progress` the fraction done, so it sees Ctrl-C at once
    even if there is a single worker.
    """
    done, seconds = 0.0, sum(chunk.seconds for chunk in chunks)
    with closing(_results(work, chunks, threads)) as results:
        for chunk, result in zip(chunks, results, strict=True):
            done += chunk.seconds
            if progress:
                progress(min(done / seconds, 1.0))
            yield result


def _results(
    work: Callable[[Chunk, Bools], _Result], chunks: Sequence[Chunk], threads: int
) -> Generator[_Result, None, None]:
    stop = np.zeros(1, bool)
    least = _WORTH_A_THREAD if len(chunks) > 1 else _LONE_JOB_WORTH_A_THREAD
    if sum(chunk.seconds for chunk in chunks) < least:
        yield from (work(chunk, stop) for chunk in chunks)
        return
    pool = _pool(threads, _usable_cores(), os.getpid())
    started: deque[tuple[Future[_Result], int]] = deque()
    reserved, budget = 0, max(MEMORY_BUDGET, *(chunk.memory for chunk in chunks))
    try:
        for chunk in chunks:
            while started and (len(started) >= 4 * threads or reserved + chunk.memory > budget):
                future, memory = started.popleft()
                reserved -= memory
                yield future.result()
            started.append((_submit(pool, partial(work, chunk, stop)), chunk.memory))
            reserved += chunk.memory
        while started:
            yield started.popleft()[0].result()
    finally:
        stop[0] = True
        for future, _ in started:
            future.cancel()


def _submit(pool: ThreadPoolExecutor, job: Callable[[], _Result]) -> Future[_Result]:
    try:
        return pool.submit(job)
    except RuntimeError as error:
        # Pools close when the main thread ends, which a caller may outlive.
        if "shutdown" not in str(error):
            _pool.cache_clear()  # The job is still in its queue.
            raise LimitError(
                "the system refused to start a thread; use fewer threads, or raise the limit on "
                "memory or processes (see `ulimit -v` and `ulimit -u`)"
            ) from error
        done: Future[_Result] = Future()
        done.set_result(job())
        return done


def run_alone(work: Callable[[Bools], _Result], seconds: float) -> _Result:
    """`work(stop)`, which should take about this long, in a way that Ctrl-C can end."""
    [result] = run_in_order(lambda _, stop: work(stop), [Chunk(0, 0, seconds, 0)], 1)
    return result


def join_pool(pool: ThreadPoolExecutor, threads: int) -> None:
    """Let the calling thread's kernels use this many of the pool's threads, itself included."""
    _worker.pool, _worker.threads = pool, threads


def threads_at_hand() -> int:
    """The most that `run_together` can have."""
    return getattr(_worker, "threads", 1)


def run_together(work: Callable[[Ints, int], bool], threads: int) -> None:
    """Call `work(counters, number)` here and on idle workers, until it returns True.

    It takes its tasks with `claim_task`, and returns True on claiming one after its last stage.
    """
    counters = np.zeros(COUNTER_STEP * (1 + threads), np.int64)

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
