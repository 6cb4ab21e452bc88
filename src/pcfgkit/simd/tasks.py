"""How the threads that run one kernel call take its work, from counters that they share.

Whoever reads a new count also sees what was written before it. A thread may join late or never.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import int32_t, is_scalar_zero, voidptr_t

from pcfgkit.model.arrays import Ints
from pcfgkit.simd.instructions import Code, Int, primitive
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Values

NO_TASK = -1

COUNTER_STEP = 16
"""Each counter has its own cache lines: the tasks done, and then each thread's stages claimed."""

# Roughly 0.1 ms. A thread that waits longer gives up its core for a while.
_SPINS = 30_000

Jobs = tuple[int, int, Ints, Ints, Values]
"""The address of OpenMP's `GOMP_parallel` or 0; its threads; the cuts between jobs; how many
threads have joined and how many jobs are taken; and a row of scratch memory for each thread.

With no address the caller works alone, unless other threads make the same call.
"""


@primitive(types.int64)
def _read(code: Code, counters: Any, index: Int) -> Any:
    return code.load_atomic(code.gep(counters, [index]), "acquire", 8)


@primitive(types.int64)
def _increment(code: Code, counters: Any, index: Int) -> Any:
    """Add 1 to a counter, and return what it was."""
    return code.atomic_rmw("add", code.gep(counters, [index]), index.type(1), "acq_rel")


@primitive(types.boolean)
def _advance(code: Code, counters: Any, index: Int, old: Int) -> Any:
    """Add 1 to a counter if it is still `old`, and say whether it was."""
    counter, new = code.gep(counters, [index]), code.add(old, old.type(1))
    return code.extract_value(code.cmpxchg(counter, old, new, "acq_rel", "acquire"), 1)


@step
def claim_task(counters: Ints, number: int, threads: int) -> int:
    """The next task, as stage · threads + part, or `NO_TASK` if none is free after a short wait.

    A stage has one task per thread, and opens when the one before is done. A thread takes its own
    if it can, or else another's, so one that is waiting holds nobody up.
    """
    for _ in range(_SPINS):
        stage: int = _read(counters, 0) // threads
        for turn in range(threads):
            part = (number + turn) % threads
            claimed = COUNTER_STEP * (1 + part)
            if _read(counters, claimed) == stage and _advance(counters, claimed, stage):
                return stage * threads + part
    return NO_TASK


@step
def finish_task(counters: Ints) -> None:
    _increment(counters, 0)


@step
def for_each_job(work: Callable[..., None], jobs: Jobs, arguments: tuple[Any, ...]) -> None:
    """`work(job, begin, end, scratch, *arguments)` for independent jobs, from a cut to the next."""
    _on_openmp_threads(jobs[0], jobs[1], (work, jobs, arguments))


@step
def _take_jobs(state: tuple[Callable[..., None], Jobs, tuple[Any, ...]]) -> None:
    work, (_, _, cuts, counters, scratch), arguments = state
    thread = _increment(counters, 0)
    while thread < len(scratch):
        job = _increment(counters, 1)
        if job >= len(cuts) - 1:
            return
        work(job, cuts[job], cuts[job + 1], scratch[thread], *arguments)


@primitive()
def _on_openmp_threads(code: Code, address: Int, threads: Int, _: Any) -> None:
    """`_take_jobs(state)`, through a C function of a pointer to the state."""
    state, signature = code.arguments[2], types.void(code.types[2])
    compiled = code.context.compile_subroutine(code.builder, _take_jobs, signature, caching=False)
    name = code.module.get_unique_name("take_jobs")
    entry = ir.Function(code.module, ir.FunctionType(ir.VoidType(), [voidptr_t]), name)
    entry.linkage, inner = "internal", ir.IRBuilder(entry.append_basic_block())
    own = inner.load(inner.bitcast(entry.args[0], state.type.as_pointer()))
    code.context.call_internal_no_propagate(inner, compiled.fndesc, signature, [own])
    inner.ret_void()
    data = code.bitcast(code.variable(state), voidptr_t)
    with code.if_else(is_scalar_zero(code.builder, address)) as (alone, together):
        with alone:
            code.call(entry, [data])
        with together:
            given = entry, data, code.trunc(threads, int32_t), int32_t(0)
            kind = ir.FunctionType(ir.VoidType(), [each.type for each in given])
            code.call(code.inttoptr(address, kind.as_pointer()), given)
