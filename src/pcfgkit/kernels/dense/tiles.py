"""Copies of strided matrices a square of vectors at a time, changed and transposed in registers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcfgkit.kernels.dense.product import Matrix, Operand, lanes_of
from pcfgkit.kernels.jit import primitive, step
from pcfgkit.kernels.packs import Values, select_lanes

Copy = Callable[[Matrix, Matrix, Values, float, int, int], bool]
"""Takes the target, the source, factors laid out as the source, a shift, and the source's rows and
columns. Both column steps are 1. Returns whether every result is finite."""

_LN2_HIGH = 0.693359375  # Short, so that its product with an exponent is exact.
_LN2_LOW = -2.1219444005469058e-4
_HEADROOM = 64


def _splat(vector: Any, value: Any) -> Any:
    return ir.Constant(vector, [value] * vector.count)


def _spread(builder: Any, value: Any, lanes: int) -> Any:
    one = ir.Constant(ir.VectorType(value.type, 1), ir.Undefined)
    return select_lanes(builder, [0] * lanes, builder.insert_element(one, value, ir.IntType(32)(0)))


def _exp(builder: Any, x: Any, bits: int) -> Any:
    """For x ≤ 0. A result that is too small underflows as any product would, unless x is -inf."""
    info, vector = np.finfo(f"float{bits}"), x.type
    integers = ir.VectorType(ir.IntType(bits), vector.count)

    def multiply_add(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))

    is_live = builder.fcmp_ordered(">", x, _splat(vector, -math.inf))
    lowest = _splat(vector, (info.minexp - _HEADROOM // 2) * math.log(2))
    x = builder.select(builder.fcmp_ordered(">", x, lowest), x, lowest)
    # Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
    rounder = _splat(vector, 1.5 * 2.0**info.nmant + info.maxexp - 1 + _HEADROOM)
    rounded = multiply_add(x, _splat(vector, 1 / math.log(2)), rounder)
    exponent = builder.fsub(rounded, rounder)
    for part in (_LN2_HIGH, _LN2_LOW):
        x = multiply_add(exponent, _splat(vector, -part), x)
    degree = 7 if bits == 32 else 13
    series = _splat(vector, 2.0**-_HEADROOM / math.factorial(degree))
    for power in reversed(range(degree)):
        series = multiply_add(series, x, _splat(vector, 2.0**-_HEADROOM / math.factorial(power)))
    scale = builder.shl(builder.bitcast(rounded, integers), _splat(integers, info.nmant))
    scale = builder.select(is_live, scale, _splat(integers, 0))
    return builder.fmul(series, builder.bitcast(scale, vector))


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Interleaving the two halves of the rows, log₂ n times over, transposes them."""
    lanes, half = len(rows), len(rows) // 2
    orders = [[at + lane // 2 + lane % 2 * lanes for lane in range(lanes)] for at in (0, half)]
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [select_lanes(builder, order, *pair) for pair in pairs for order in orders]
    return rows


def _masked(builder: Any, name: str, result: Any, operand: Operand, *args: Any) -> Any:
    signature = ir.FunctionType(result, [each.type for each in args])
    full_name = f"llvm.masked.{name}.v{operand.vector.count}f{operand.bits}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), args)


def _tile(exponentiate: bool, transpose: bool) -> Copy:
    @primitive
    def tile(
        _: Any, target: Any, source: Any, factors: Any, shift: Any, rows: Any, columns: Any
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            to, own = (Operand(context, builder, signature.args[i], args[i]) for i in range(2))
            other = Operand(context, builder, source, builder.insert_value(args[1], args[2], 0))
            vector, lanes, align = own.vector, own.vector.count, ir.IntType(32)(4)
            places = ir.Constant(ir.VectorType(ir.IntType(32), lanes), list(range(lanes)))

            def mask(row: int, height: Any, width: Any) -> Any:
                live = builder.icmp_signed("<", height.type(row), height)
                width = builder.trunc(builder.select(live, width, width.type(0)), ir.IntType(32))
                return builder.icmp_signed("<", places, _spread(builder, width, lanes))

            def load(operand: Operand, row: int, absent: float) -> Any:
                given = align, mask(row, *args[4:]), _splat(vector, absent)
                return _masked(builder, "load", vector, operand, operand.address(row, 0), *given)

            if exponentiate:
                shifts = _spread(builder, args[3], lanes)
                logs = (builder.fsub(load(own, row, -math.inf), shifts) for row in range(lanes))
                values = [_exp(builder, each, own.bits) for each in logs]
            else:
                values = [
                    builder.fmul(load(own, i, 0.0), load(other, i, 0.0)) for i in range(lanes)
                ]
            total = _splat(vector, 0.0)
            for value in [] if exponentiate else values:
                total = builder.fadd(total, value)
            shape = args[:3:-1] if transpose else args[4:]
            for row, value in enumerate(_transposed(builder, values) if transpose else values):
                given = value, to.address(row, 0), align, mask(row, *shape)
                _masked(builder, "store", ir.VoidType(), to, *given)
            broken = builder.fcmp_unordered("uno", builder.fsub(total, total), total)
            broken = builder.bitcast(broken, ir.IntType(lanes))
            return builder.icmp_unsigned("==", broken, broken.type(0))

        return types.boolean(target, source, factors, factors.dtype, types.intp, types.intp), emit

    return tile


def _copy(exponentiate: bool, transpose: bool) -> Copy:
    tile = _tile(exponentiate, transpose)

    @step
    def copy(
        target: Matrix, source: Matrix, factors: Values, shift: float, rows: int, columns: int
    ) -> bool:
        lanes, is_finite = lanes_of(factors), True
        for row in range(0, rows, lanes):
            for column in range(0, columns, lanes):
                to = column * target[2] + row if transpose else row * target[2] + column
                is_finite &= tile(
                    (target[0], target[1] + to, target[2], target[3]),
                    (source[0], source[1] + row * source[2] + column, source[2], source[3]),
                    factors, shift, rows - row, columns - column,
                )  # fmt: skip
        return is_finite

    return copy


copy_exp, transpose_exp = _copy(True, False), _copy(True, True)
"""exp(source − shift), which must be at most 1."""

copy_product, transpose_product = _copy(False, False), _copy(False, True)
"""source · factors."""
