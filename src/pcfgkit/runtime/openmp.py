"""Shares a kernel's jobs among the threads of an OpenMP library, none of which needs the GIL."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcfgkit.model.arrays import Ints
from pcfgkit.simd import atomics
from pcfgkit.simd.jit import primitive, step
from pcfgkit.simd.packs import Values

Team = tuple[int, int, Ints, Ints, Values]
"""The address of `GOMP_parallel` or 0; its threads; the cuts between jobs; how many members have
joined and how many jobs are taken; and a row of spare memory for each member.

With no address the caller is the only member, unless other threads make the same call.
"""


@step
def _join(state: tuple[Callable[..., None], Team, tuple[Any, ...]]) -> None:
    work, (_, _, cuts, counters, spare), arguments = state
    member = atomics.increment(counters, 0)
    while member < len(spare):
        job = atomics.increment(counters, 1)
        if job >= len(cuts) - 1:
            return
        work(job, cuts[job], cuts[job + 1], spare[member], *arguments)


@primitive
def _all_join(_: Any, address: Any, threads: Any, state: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        pointer, count, signature = cgutils.voidptr_t, ir.IntType(32), types.void(state)
        compiled = context.compile_subroutine(builder, _join, signature, caching=False)
        name = builder.module.get_unique_name("member")
        member = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), [pointer]), name)
        member.linkage, inner = "internal", ir.IRBuilder(member.append_basic_block())
        own = inner.load(inner.bitcast(member.args[0], args[2].type.as_pointer()))
        context.call_internal_no_propagate(inner, compiled.fndesc, signature, [own])
        inner.ret_void()
        data = builder.bitcast(cgutils.alloca_once_value(builder, args[2]), pointer)
        with builder.if_else(cgutils.is_scalar_zero(builder, args[0])) as (alone, together):
            with alone:
                builder.call(member, [data])
            with together:
                kind = ir.FunctionType(ir.VoidType(), [member.type, pointer, count, count])
                parallel = builder.inttoptr(args[0], kind.as_pointer())
                builder.call(parallel, [member, data, builder.trunc(args[1], count), count(0)])

    return types.void(types.int64, types.int64, state), emit


@step
def share(work: Callable[..., None], team: Team, arguments: tuple[Any, ...]) -> None:
    """`work(job, begin, end, spare, *arguments)` for each job, from its cut to the next."""
    _all_join(team[0], team[1], (work, team, arguments))
