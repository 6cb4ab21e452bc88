"""Copies of strided matrices, changed or transposed a vector at a time. Column steps are 1."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from numba import types
from numba.core import cgutils

from pcfgkit.simd.instructions import (
    by_rows,
    exp,
    first_lanes,
    fold,
    larger,
    masked_load,
    masked_store,
    splat,
    spread,
)
from pcfgkit.simd.jit import primitive, step
from pcfgkit.simd.packs import select_lanes
from pcfgkit.simd.products import Matrix, lanes_of

Elementwise = Callable[[Matrix, tuple[Matrix, ...], tuple[float, ...], int, int], float]
"""Takes the target, the sources, some numbers, the rows and the columns. Returns its sum."""


@step
def moved(matrix: Matrix, row: int, column: int) -> Matrix:
    """What lies from this row and column on."""
    array, at, row_step, column_step = matrix
    return array, at + row * row_step + column * column_step, row_step, column_step


@step
def turned(matrix: Matrix) -> Matrix:
    return matrix[0], matrix[1], matrix[3], matrix[2]


def _each_vector(
    builder: Any, lanes: int, rows: Any, columns: Any, visit: Callable[[Any, Any, Any], None]
) -> None:
    """Emits `visit(row, column, mask)` over a matrix of one or more columns."""
    last = builder.and_(builder.sub(columns, columns.type(1)), columns.type(-lanes))
    tail = first_lanes(builder, builder.sub(columns, last), lanes)
    with cgutils.for_range(builder, rows) as loop:
        with cgutils.for_range_slice(builder, last.type(0), last, last.type(lanes)) as (column, _):
            visit(loop.index, column, splat(tail.type, 1))
        visit(loop.index, last, tail)


@primitive
def _exponentiate(_: Any, target: Any, source: Any, shift: Any, rows: Any, columns: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, own = (by_rows(context, builder, signature.args[i], args[i]) for i in range(2))
        shifts = spread(builder, args[2], own.vector.count)

        def visit(row: Any, column: Any, mask: Any) -> None:
            logs = builder.fsub(masked_load(own, row, column, mask, -math.inf), shifts)
            builder.store(exp(builder, logs, own.bits), to.address(row, column), align=4)

        _each_vector(builder, own.vector.count, args[3], args[4], visit)

    return types.void(target, source, source[0].dtype, types.intp, types.intp), emit


@step
def exponentiate(target: Matrix, source: Matrix, shift: float, rows: int, columns: int) -> None:
    """target = exp(source − shift), which must be at most 1, and zeros to the end of a vector."""
    _exponentiate(target, source, shift, rows, columns)


@primitive
def largest(_: Any, terms: Any, rows: Any, columns: Any) -> Any:
    """The largest value in the sum of some matrices, passing over NaN."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        matrices = zip(terms, cgutils.unpack_tuple(builder, args[0]), strict=True)
        own = [by_rows(context, builder, *each) for each in matrices]
        tops = cgutils.alloca_once_value(builder, splat(own[0].vector, -math.inf))

        def visit(row: Any, column: Any, mask: Any) -> None:
            values = (masked_load(each, row, column, mask, -math.inf) for each in own)
            builder.store(larger(builder, reduce(builder.fadd, values), builder.load(tops)), tops)

        _each_vector(builder, own[0].vector.count, args[1], args[2], visit)
        return fold(builder, partial(larger, builder), builder.load(tops))

    return terms[0][0].dtype(terms, types.intp, types.intp), emit


def _elementwise(formula: Callable[..., Any]) -> Elementwise:
    """`formula(builder, *values, *numbers)` gives a vector of the target."""

    @primitive
    def apply(_: Any, target: Any, sources: Any, numbers: Any, rows: Any, columns: Any) -> Any:
        dtype = target[0].dtype

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            to = by_rows(context, builder, target, args[0])
            matrices, values = (cgutils.unpack_tuple(builder, each) for each in args[1:3])
            own = [by_rows(context, builder, *each) for each in zip(sources, matrices, strict=True)]
            lanes, zero = to.vector.count, splat(to.vector, 0.0)
            narrow = (
                context.cast(builder, *each, dtype) for each in zip(values, numbers, strict=True)
            )
            spreads = [spread(builder, each, lanes) for each in narrow]
            sums = cgutils.alloca_once_value(builder, zero)

            def visit(row: Any, column: Any, mask: Any) -> None:
                value = formula(
                    builder, *(masked_load(each, row, column, mask, 0.0) for each in own), *spreads
                )
                masked_store(to, row, column, mask, value)
                builder.store(
                    builder.fadd(builder.load(sums), builder.select(mask, value, zero)), sums
                )

            _each_vector(builder, lanes, args[3], args[4], visit)
            return fold(builder, builder.fadd, builder.load(sums))

        return dtype(target, sources, numbers, types.intp, types.intp), emit

    return apply


copy = _elementwise(lambda _, a: a)
add = _elementwise(lambda builder, a, b: builder.fadd(a, b))
multiply = _elementwise(lambda builder, a, b: builder.fmul(a, b))
raise_to = _elementwise(lambda builder, old, a, by: larger(builder, builder.fadd(a, by), old))
shift_and_scale = _elementwise(
    lambda builder, a, by, times: builder.fmul(builder.fadd(a, by), times)
)


@primitive
def _transpose_square(_: Any, target: Any, source: Any, rows: Any, columns: Any) -> Any:
    """Interleaving the two halves of n rows, log₂ n times over, transposes them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, own = (by_rows(context, builder, signature.args[i], args[i]) for i in range(2))
        lanes, half, values = own.vector.count, own.vector.count // 2, []
        mask = first_lanes(builder, args[3], lanes)
        for row in range(lanes):
            is_live = builder.icmp_signed(">", args[2], cgutils.intp_t(row))
            values.append(
                masked_load(own, row, 0, builder.select(is_live, mask, splat(mask.type, 0)), 0.0)
            )
        orders = [[at + lane // 2 + lane % 2 * lanes for lane in range(lanes)] for at in (0, half)]
        for _ in range(half.bit_length()):
            pairs = zip(values[:half], values[half:], strict=True)
            values = [select_lanes(builder, order, *pair) for pair in pairs for order in orders]
        for row, value in enumerate(values):
            builder.store(value, to.address(row, 0), align=4)

    return types.void(target, source, types.intp, types.intp), emit


@step
def transpose(target: Matrix, source: Matrix, rows: int, columns: int) -> None:
    """Fills out the target to whole squares of vectors with zeros."""
    lanes = lanes_of(source[0])
    for column in range(0, columns, lanes):
        for row in range(0, rows, lanes):
            to, own = moved(target, column, row), moved(source, row, column)
            _transpose_square(to, own, rows - row, columns - column)
