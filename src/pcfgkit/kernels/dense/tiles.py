"""Copies of strided matrices, changed or transposed a vector at a time. Column steps are 1."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcfgkit.kernels.dense.product import Matrix, Operand, lanes_of
from pcfgkit.kernels.jit import primitive, step
from pcfgkit.kernels.packs import select_lanes

Elementwise = Callable[[Matrix, tuple[Matrix, ...], tuple[float, ...], int, int], float]
"""Takes the target, the sources, some numbers, the rows and the columns. Returns its sum."""

_HEADROOM = 64


@step
def moved(matrix: Matrix, row: int, column: int) -> Matrix:
    """What lies from this row and column on."""
    array, at, row_step, column_step = matrix
    return array, at + row * row_step + column * column_step, row_step, column_step


@step
def turned(matrix: Matrix) -> Matrix:
    return matrix[0], matrix[1], matrix[3], matrix[2]


def _splat(vector: Any, value: Any) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    one = ir.Constant(ir.VectorType(value.type, 1), ir.Undefined)
    return select_lanes(builder, [0] * lanes, builder.insert_element(one, value, ir.IntType(32)(0)))


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    places = ir.Constant(ir.VectorType(ir.IntType(32), lanes), list(range(lanes)))
    return builder.icmp_signed(
        "<", places, _spread(builder, builder.trunc(count, ir.IntType(32)), lanes)
    )


def _series(bits: int) -> list[float]:
    """A polynomial within rounding of exp, for |x| ≤ ln 2 / 2. Its constant term is 1."""
    if bits == 64:
        return [1 / math.factorial(power) for power in range(14)]
    points = np.polynomial.chebyshev.chebpts1(6) * math.log(2) / 2
    return [1.0, *np.polynomial.polynomial.polyfit(points, np.expm1(points) / points, 5).tolist()]


def _exp(builder: Any, x: Any, bits: int) -> Any:
    """For x ≤ 0. A result that is too small underflows as any product would, unless x is -inf."""
    info, vector = np.finfo(f"float{bits}"), x.type
    integers = ir.VectorType(ir.IntType(bits), vector.count)

    multiply_add = partial(_multiply_add, builder)
    is_live = builder.fcmp_unordered("!=", x, _splat(vector, -math.inf))
    lowest = _splat(vector, (info.minexp - _HEADROOM // 2) * math.log(2))
    x = builder.select(builder.fcmp_ordered("<", x, lowest), lowest, x)
    # Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
    rounder = _splat(vector, 1.5 * 2.0**info.nmant + info.maxexp - 1 + _HEADROOM)
    rounded = multiply_add(x, _splat(vector, 1 / math.log(2)), rounder)
    # Rounding ln 2 costs less than rounding x already has.
    x = multiply_add(builder.fsub(rounded, rounder), _splat(vector, -math.log(2)), x)
    *lower, series = (_splat(vector, term * 2.0**-_HEADROOM) for term in _series(bits))
    for term in reversed(lower):
        series = multiply_add(series, x, term)
    scale = builder.shl(builder.bitcast(rounded, integers), _splat(integers, info.nmant))
    scale = builder.select(is_live, scale, _splat(integers, 0))
    return builder.fmul(series, builder.bitcast(scale, vector))


def _by_rows(context: Any, builder: Any, matrix_type: Any, matrix: Any) -> Operand:
    return Operand(
        context, builder, matrix_type, builder.insert_value(matrix, cgutils.intp_t(1), 3)
    )


def _masked(builder: Any, name: str, result: Any, operand: Operand, *args: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in args])
    full_name = f"llvm.masked.{name}.v{operand.vector.count}f{operand.bits}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), args)


def _load(operand: Operand, row: Any, column: Any, mask: Any, absent: float) -> Any:
    given = operand.address(row, column), ir.IntType(32)(4), mask, _splat(operand.vector, absent)
    return _masked(operand.builder, "load", operand.vector, operand, *given)


def _each_vector(
    builder: Any, lanes: int, rows: Any, columns: Any, visit: Callable[[Any, Any, Any], None]
) -> None:
    """Emits `visit(row, column, mask)` over a matrix of one or more columns."""
    last = builder.and_(builder.sub(columns, columns.type(1)), columns.type(-lanes))
    tail = _first_lanes(builder, builder.sub(columns, last), lanes)
    with cgutils.for_range(builder, rows) as loop:
        with cgutils.for_range_slice(builder, last.type(0), last, last.type(lanes)) as (column, _):
            visit(loop.index, column, _splat(tail.type, 1))
        visit(loop.index, last, tail)


@primitive
def _exponentiate(_: Any, target: Any, source: Any, shift: Any, rows: Any, columns: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, own = (_by_rows(context, builder, signature.args[i], args[i]) for i in range(2))
        shifts = _spread(builder, args[2], own.vector.count)

        def visit(row: Any, column: Any, mask: Any) -> None:
            logs = builder.fsub(_load(own, row, column, mask, -math.inf), shifts)
            builder.store(_exp(builder, logs, own.bits), to.address(row, column), align=4)

        _each_vector(builder, own.vector.count, args[3], args[4], visit)

    return types.void(target, source, source[0].dtype, types.intp, types.intp), emit


@step
def exponentiate(target: Matrix, source: Matrix, shift: float, rows: int, columns: int) -> None:
    """target = exp(source − shift), which must be at most 1, and zeros to the end of a vector."""
    _exponentiate(target, source, shift, rows, columns)


def _elementwise(formula: Callable[..., Any]) -> Elementwise:
    """`formula(builder, *values, *numbers)` gives a vector of the target."""

    @primitive
    def apply(_: Any, target: Any, sources: Any, numbers: Any, rows: Any, columns: Any) -> Any:
        dtype = target[0].dtype

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            to = _by_rows(context, builder, target, args[0])
            matrices, values = (cgutils.unpack_tuple(builder, each) for each in args[1:3])
            own = [
                _by_rows(context, builder, *each) for each in zip(sources, matrices, strict=True)
            ]
            lanes, zero = to.vector.count, _splat(to.vector, 0.0)
            narrow = (
                context.cast(builder, *each, dtype) for each in zip(values, numbers, strict=True)
            )
            spread = [_spread(builder, each, lanes) for each in narrow]
            sums = cgutils.alloca_once_value(builder, zero)

            def visit(row: Any, column: Any, mask: Any) -> None:
                value = formula(
                    builder, *(_load(each, row, column, mask, 0.0) for each in own), *spread
                )
                given = value, to.address(row, column), ir.IntType(32)(4), mask
                _masked(builder, "store", ir.VoidType(), to, *given)
                builder.store(
                    builder.fadd(builder.load(sums), builder.select(mask, value, zero)), sums
                )

            _each_vector(builder, lanes, args[3], args[4], visit)
            total = builder.load(sums)
            while lanes := lanes // 2:
                halves = (select_lanes(builder, range(at, at + lanes), total) for at in (0, lanes))
                total = builder.fadd(*halves)
            return builder.extract_element(total, ir.IntType(32)(0))

        return dtype(target, sources, numbers, types.intp, types.intp), emit

    return apply


copy = _elementwise(lambda _, a: a)
add = _elementwise(lambda builder, a, b: builder.fadd(a, b))
multiply = _elementwise(lambda builder, a, b: builder.fmul(a, b))
shift_and_scale = _elementwise(
    lambda builder, a, by, times: builder.fmul(builder.fadd(a, by), times)
)
add_product = _elementwise(
    lambda builder, old, a, b, times: _multiply_add(builder, builder.fmul(times, a), b, old)
)


@primitive
def _transpose_square(_: Any, target: Any, source: Any, rows: Any, columns: Any) -> Any:
    """Interleaving the two halves of n rows, log₂ n times over, transposes them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, own = (_by_rows(context, builder, signature.args[i], args[i]) for i in range(2))
        lanes, half, values = own.vector.count, own.vector.count // 2, []
        mask = _first_lanes(builder, args[3], lanes)
        for row in range(lanes):
            is_live = builder.icmp_signed(">", args[2], cgutils.intp_t(row))
            values.append(
                _load(own, row, 0, builder.select(is_live, mask, _splat(mask.type, 0)), 0.0)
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
