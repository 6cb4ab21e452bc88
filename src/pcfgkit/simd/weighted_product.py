"""counts = (A·B) ∘ weights, written straight from the registers that sum the product.

The counts outgrow the cache, so the sums then hide the wait for memory.
"""

from itertools import product
from typing import Any

from numba import types
from numba.core import cgutils

from pcfgkit.simd.instructions import by_rows, first_lanes, fold, masked_store, splat
from pcfgkit.simd.jit import primitive, step
from pcfgkit.simd.matrices import moved
from pcfgkit.simd.products import (
    BLOCK_COLUMNS,
    BLOCK_ROWS,
    Matrix,
    Operand,
    block_sums,
    even_part,
    lanes_of,
)

_VECTORS = min(BLOCK_COLUMNS, 4)


@primitive
def _count_block(
    _: Any, counts: Any, weights: Any, a: Any, b: Any, rows: Any, columns: Any, depth: Any
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        to, own = (by_rows(context, builder, signature.args[i], args[i]) for i in (0, 1))
        left, right = (Operand(context, builder, signature.args[i], args[i]) for i in (2, 3))
        lanes, index, zero = to.vector.count, cgutils.intp_t, splat(to.vector, 0.0)
        vectors = builder.udiv(builder.add(args[5], index(lanes - 1)), index(lanes))
        total, done = cgutils.alloca_once_value(builder, zero), builder.append_basic_block()
        switch = builder.switch(builder.add(builder.mul(args[4], index(8)), vectors), done)
        for shape in product(range(1, BLOCK_ROWS + 1), range(1, _VECTORS + 1)):
            builder.position_at_end(case := builder.append_basic_block())
            switch.add_case(8 * shape[0] + shape[1], case)
            for (row, vector), sums in block_sums(left, right, shape, args[6], True).items():
                mask = first_lanes(builder, builder.sub(args[5], index(vector * lanes)), lanes)
                value = builder.fmul(builder.load(sums), own.load(row, vector * lanes))
                masked_store(to, row, vector * lanes, mask, value)
                added = builder.fadd(builder.load(total), builder.select(mask, value, zero))
                builder.store(added, total)
            builder.branch(done)
        builder.position_at_end(done)
        return fold(builder, builder.fadd, builder.load(total))

    return counts[0].dtype(counts, weights, a, b, types.intp, types.intp, types.intp), emit


@step
def write_counts(
    counts: Matrix, weights: Matrix, a: Matrix, b: Matrix, shape: tuple[int, int, int]
) -> float:
    """Returns their sum. `shape` is (rows, columns, depth). Only A's column step may exceed 1."""
    (rows, columns, depth), lanes, row, total = shape, lanes_of(counts[0]), 0, 0.0
    while row < rows:
        height = even_part(rows - row, BLOCK_ROWS)
        for column in range(0, columns, _VECTORS * lanes):
            total += _count_block(
                moved(counts, row, column), moved(weights, row, column),
                moved(a, row, 0), (b[0], b[1] + column, b[2], lanes),
                height, min(columns - column, _VECTORS * lanes), depth,
            )  # fmt: skip
        row += height
    return total
