"""How every benchmark times its jobs, checks their results and reads its peak memory."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numba.core import event
from table import NOT_RUN, Result, rate
from threadpoolctl import threadpool_limits

Job = Callable[[], object]

_TURNS = 3

_compilations = event.RecordingListener()
event.register("numba:compile", _compilations)


class BenchmarkError(Exception):
    """A result is wrong or a program failed, so its time means nothing."""


class JustCompiled(BenchmarkError):
    """The process's peak memory is the compiler's. The next process finds the kernels cached."""


def timed(job: Job, clock: Callable[[], float] = time.perf_counter) -> tuple[float, object]:
    """One run's seconds, and its result."""
    start = clock()
    result = job()
    return clock() - start, result


def median_seconds(jobs: Sequence[Job], budget: float) -> list[float]:
    """Each job's median time by the clock, after a warm-up, with BLAS on one thread.

    They take turns, so noise falls on all alike. A turn is a share of the budget or one run,
    whichever is longer, so a quick job does not always follow one that has emptied the caches.
    """
    times: list[list[float]] = [[] for _ in jobs]
    with threadpool_limits(1, "blas"):
        for job in jobs:
            job()
        for job, own in [*zip(jobs, times, strict=True)] * _TURNS:
            deadline = time.perf_counter() + budget / _TURNS / len(jobs)
            own.append(timed(job)[0])
            while time.perf_counter() < deadline:
                own.append(timed(job)[0])
    return [*map(statistics.median, times)]


def check_same(whose: str, ours: object, theirs: object) -> None:
    """Bit for bit, through any tuples and lists."""
    try:
        np.testing.assert_equal(ours, theirs)
    except AssertionError:
        raise BenchmarkError(f"the result of {whose} differs") from None


def check_close(whose: str, ours: object, theirs: object, rtol: float, atol: float = 0) -> None:
    if np.shape(ours) != np.shape(theirs) or not np.allclose(ours, theirs, rtol, atol):
        raise BenchmarkError(f"the result of {whose} differs")


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Ours:
    """pcfgkit's side of a row: `run(threads)` gets through `amount` of `unit`.

    Make it before any peer is imported or run, since it reads the process's peak memory.
    """

    def __init__(self, run: Callable[[int], object], amount: float, unit: str = "sentences"):
        self._run, self._amount, self._unit = run, amount, unit
        run(1)
        self._peak = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
        if _compilations.buffer:
            raise JustCompiled("the kernels are not cached; set NUMBA_CACHE_DIR to a folder")
        check_same("two threads", run(2), run(1))

    def race(self, budget: float, *others: Job | None) -> list[float | None]:
        """Time one thread, two threads and these jobs. Gives the jobs' seconds; None stays None."""
        jobs = [partial(self._run, 2), partial(self._run, 1), *filter(None, others)]
        self._two_threads, self.seconds, *rest = median_seconds(jobs, budget)
        return [job and rest.pop(0) for job in others]

    def speed(self, seconds: float) -> str:
        return rate(self._amount / seconds, self._unit)

    def beside(self, peer: str, seconds: float | None, notes: Sequence[str] = ()) -> Result:
        """The result of a race with a peer that does the same work in these seconds."""
        if seconds is None:
            return self._result(f"{peer}, {NOT_RUN}", None, notes)
        return self._result(f"{peer}, {self.speed(seconds)}", seconds / self.seconds, notes)

    def share_of(
        self, product: str, per_second: float, operations: float, notes: Sequence[str] = ()
    ) -> Result:
        """The result of a race, as a share of a matrix product's operations per second."""
        peer = f"{product}, {rate(per_second / 1e9, 'GFLOP')}"
        return self._result(peer, operations / self.seconds / per_second, notes)

    def _result(self, peer: str, ratio: float | None, notes: Sequence[str]) -> Result:
        gain = self.seconds / self._two_threads
        return Result(self.speed(self.seconds), peer, ratio, gain, self._peak, [*notes])
