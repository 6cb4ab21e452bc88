"""Σ_k exp(log_k) · left[i_k] · right[j_k] for rows of two matrices, summed in registers."""

from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils

from pcfgkit.model.arrays import Ints
from pcfgkit.simd.instructions import (
    by_rows,
    first_lanes,
    masked_load,
    masked_store,
    splat,
    spread,
)
from pcfgkit.simd.jit import primitive, step
from pcfgkit.simd.matrices import exponentiate, moved
from pcfgkit.simd.packs import Values
from pcfgkit.simd.products import Matrix, lanes_of, multiply_add

_VECTORS = 8


class Terms(NamedTuple):
    logs: Values  # At most 0, with room for a vector more. They are replaced by their exps.
    rows: Ints  # [k, (i, j)]


@primitive
def _sum_block(
    _: Any, target: Any, left: Any, right: Any, factors: Any, rows: Any, count: Any, columns: Any
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, *own = (by_rows(context, builder, signature.args[i], args[i]) for i in range(3))
        weights, places = (
            context.make_array(signature.args[i])(context, builder, args[i]).data for i in (3, 4)
        )
        lanes, index = to.vector.count, cgutils.intp_t
        starts = range(0, _VECTORS * lanes, lanes)
        masks = {at: first_lanes(builder, builder.sub(args[6], index(at)), lanes) for at in starts}
        sums = {at: cgutils.alloca_once_value(builder, splat(to.vector, 0.0)) for at in starts}
        with cgutils.for_range(builder, args[5]) as loop:
            factor = spread(builder, builder.load(builder.gep(weights, [loop.index])), lanes)
            pair = builder.gep(places, [builder.mul(loop.index, index(2))])
            chosen = [builder.load(builder.gep(pair, [index(side)])) for side in range(2)]
            for at, total in sums.items():
                a, b = (
                    masked_load(*each, at, masks[at], 0.0) for each in zip(own, chosen, strict=True)
                )
                builder.store(
                    multiply_add(builder, builder.fmul(factor, a), b, builder.load(total)), total
                )
        for at, total in sums.items():
            masked_store(to, 0, at, masks[at], builder.load(total))

    return types.void(target, left, right, factors, rows, types.intp, types.intp), emit


@step
def sum_products(
    target: Matrix, left: Matrix, right: Matrix, terms: Terms, count: int, columns: int
) -> None:
    """Fill the target's first row from the first `count` terms."""
    logs = terms.logs, 0, 0, 1
    exponentiate(logs, logs, 0.0, 1, max(count, 1))
    for column in range(0, columns, _VECTORS * lanes_of(terms.logs)):
        _sum_block(
            moved(target, 0, column), moved(left, 0, column), moved(right, 0, column),
            terms.logs, terms.rows, count, columns - column,
        )  # fmt: skip
