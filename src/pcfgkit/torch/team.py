"""Runs jobs on torch's own threads.

After each of torch's parallel operations its OpenMP threads spin for milliseconds, and would take
the cores from any other pool. They also start on a job far sooner than a sleeping thread does.
"""

import ctypes
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch

from pcfgkit.inference.workers import MEMORY_BUDGET, Chunk, run_in_order

_BRIEF = 0.1  # Seconds for which Ctrl-C may wait.
_MEMBER = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

_Result = TypeVar("_Result")


def _openmp_parallel() -> Any:
    """The entry point of the OpenMP library that torch is linked with, if it has this one."""
    try:
        function = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (OSError, AttributeError):
        return None
    function.argtypes = _MEMBER, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint
    function.restype = None
    return function


_parallel = _openmp_parallel()


def run_chunks(work: Callable[[Chunk], _Result], chunks: list[Chunk]) -> Iterable[_Result]:
    """`work(chunk)` for each, in order. It should spend its time in kernels, which release the GIL.

    Long or large work goes to the library's own pool, which minds Ctrl-C and the memory budget.
    """
    threads = torch.get_num_threads()
    _, _, seconds, memory = map(sum, zip(*chunks, strict=True))
    if seconds < _BRIEF and (threads == 1 or len(chunks) == 1):
        return map(work, chunks)
    if seconds < _BRIEF * threads and memory < MEMORY_BUDGET and _parallel:
        return _in_team(work, chunks, threads)
    return run_in_order(lambda chunk, _: work(chunk), chunks, threads)


def _in_team(work: Callable[[Chunk], _Result], chunks: list[Chunk], threads: int) -> list[_Result]:
    waiting, results = iter(chunks), {}
    errors: list[BaseException] = []

    def take_chunks(_: object) -> None:
        try:
            while not errors and (chunk := next(waiting, None)):
                results[chunk] = work(chunk)
        except BaseException as error:  # It cannot pass through OpenMP.
            errors.append(error)

    _parallel(_MEMBER(take_chunks), None, threads, 0)
    if errors:
        raise errors[0]
    return [results[chunk] for chunk in chunks]
