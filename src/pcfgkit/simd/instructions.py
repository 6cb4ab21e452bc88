"""Emits LLVM instructions for vectors of float32 or float64."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from pcfgkit.simd.packs import select_lanes
from pcfgkit.simd.products import Operand, multiply_add

_HEADROOM = 64


def splat(vector: Any, value: Any) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def spread(builder: Any, value: Any, lanes: int) -> Any:
    one = ir.Constant(ir.VectorType(value.type, 1), ir.Undefined)
    return select_lanes(builder, [0] * lanes, builder.insert_element(one, value, ir.IntType(32)(0)))


def larger(builder: Any, new: Any, old: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", new, old), new, old)


def fold(builder: Any, combine: Callable[[Any, Any], Any], vector: Any) -> Any:
    """One value from all the lanes."""
    while half := vector.type.count // 2:
        vector = combine(*(select_lanes(builder, range(at, at + half), vector) for at in (0, half)))
    return builder.extract_element(vector, ir.IntType(32)(0))


def first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    places = ir.Constant(ir.VectorType(ir.IntType(32), lanes), list(range(lanes)))
    return builder.icmp_signed(
        "<", places, spread(builder, builder.trunc(count, ir.IntType(32)), lanes)
    )


def by_rows(context: Any, builder: Any, matrix_type: Any, matrix: Any) -> Operand:
    return Operand(
        context, builder, matrix_type, builder.insert_value(matrix, cgutils.intp_t(1), 3)
    )


def _masked(builder: Any, name: str, result: Any, operand: Operand, *args: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in args])
    full_name = f"llvm.masked.{name}.v{operand.vector.count}f{operand.bits}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), args)


def masked_load(operand: Operand, row: Any, column: Any, mask: Any, absent: float) -> Any:
    given = operand.address(row, column), ir.IntType(32)(4), mask, splat(operand.vector, absent)
    return _masked(operand.builder, "load", operand.vector, operand, *given)


def masked_store(operand: Operand, row: Any, column: Any, mask: Any, value: Any) -> None:
    given = value, operand.address(row, column), ir.IntType(32)(4), mask
    _masked(operand.builder, "store", ir.VoidType(), operand, *given)


def _series(bits: int) -> list[float]:
    """A polynomial within rounding of exp, for |x| ≤ ln 2 / 2. Its constant term is 1."""
    if bits == 64:
        return [1 / math.factorial(power) for power in range(14)]
    points = np.polynomial.chebyshev.chebpts1(6) * math.log(2) / 2
    return [1.0, *np.polynomial.polynomial.polyfit(points, np.expm1(points) / points, 5).tolist()]


def exp(builder: Any, x: Any, bits: int) -> Any:
    """For x ≤ 0. A result that is too small underflows as any product would, unless x is -inf."""
    info, vector = np.finfo(f"float{bits}"), x.type
    integers = ir.VectorType(ir.IntType(bits), vector.count)

    is_live = builder.fcmp_unordered("!=", x, splat(vector, -math.inf))
    lowest = splat(vector, (info.minexp - _HEADROOM // 2) * math.log(2))
    x = builder.select(builder.fcmp_ordered("<", x, lowest), lowest, x)
    # Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
    rounder = splat(vector, 1.5 * 2.0**info.nmant + info.maxexp - 1 + _HEADROOM)
    rounded = multiply_add(builder, x, splat(vector, 1 / math.log(2)), rounder)
    # Rounding ln 2 costs less than rounding x already has.
    x = multiply_add(builder, builder.fsub(rounded, rounder), splat(vector, -math.log(2)), x)
    *lower, series = (splat(vector, term * 2.0**-_HEADROOM) for term in _series(bits))
    for term in reversed(lower):
        series = multiply_add(builder, series, x, term)
    scale = builder.shl(builder.bitcast(rounded, integers), splat(integers, info.nmant))
    scale = builder.select(is_live, scale, splat(integers, 0))
    return builder.fmul(series, builder.bitcast(scale, vector))
