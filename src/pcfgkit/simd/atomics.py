"""Counters that threads share. Whoever reads a new count also sees what was written before it."""

from typing import Any

from numba import types

from pcfgkit.simd.jit import primitive


def _counter(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


@primitive
def read(_: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, args), "acquire", 8)

    return types.int64(counters, types.int64), emit


@primitive
def increment(_: Any, counters: Any, index: Any) -> Any:
    """Add 1 to a counter, and return what it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = _counter(context, builder, signature, args)
        return builder.atomic_rmw("add", counter, args[1].type(1), "acq_rel")

    return types.int64(counters, types.int64), emit


@primitive
def advance(_: Any, counters: Any, index: Any, old: Any) -> Any:
    """Add 1 to a counter if it is still `old`, and say whether it was."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        counter = _counter(context, builder, signature, args)
        new = builder.add(args[2], args[2].type(1))
        outcome = builder.cmpxchg(counter, args[2], new, "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.int64, types.int64), emit
