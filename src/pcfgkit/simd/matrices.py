"""Strided matrices of float32 or float64, changed or transposed a vector at a time.

The operations here take the column step to be 1.
"""

import math
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core.cgutils import for_range_slice, int32_t, intp_t

from pcfgkit.simd.host import lanes_in
from pcfgkit.simd.instructions import Code, Int, constant, primitive
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Values, lanes_of

Matrix = tuple[Values, int, int, int]
"""An array, the offset of element (0, 0), and the steps to the next row and the next column."""

Elementwise = Callable[[Matrix, tuple[Matrix, ...], tuple[float, ...], int, int], float]
"""Takes the target, the sources, some numbers, the rows and the columns. Returns its sum."""

_HEADROOM = 64


@step
def block_at(matrix: Matrix, row: int, column: int) -> Matrix:
    """What lies from this row and column on."""
    array, at, row_step, column_step = matrix
    return array, at + row * row_step + column * column_step, row_step, column_step


@step
def transposed(matrix: Matrix) -> Matrix:
    return matrix[0], matrix[1], matrix[3], matrix[2]


class Operand:
    """Emits the loads and stores of a `Matrix` in a primitive."""

    def __init__(self, code: Code, matrix: list[Any], *, strided: bool = False) -> None:
        array, offset, self.row_step, column_step = matrix
        self._code, self._origin = code, code.gep(array, [offset])
        self._column_step = column_step if strided else intp_t(1)
        self.bits = 64 if array.type.pointee == ir.DoubleType() else 32
        self.lanes = lanes_in(self.bits)
        self.zero = ir.VectorType(array.type.pointee, self.lanes)(None)

    def address(self, row: Any, column: Any) -> Any:
        code = self._code
        row, column = (intp_t(i) if isinstance(i, int) else i for i in (row, column))
        offset = code.add(code.mul(row, self.row_step), code.mul(column, self._column_step))
        return code.gep(self._origin, [offset])

    def first_lanes(self, count: Any) -> Any:
        """The mask of so many lanes."""
        code, places = self._code, ir.VectorType(int32_t, self.lanes)([*range(self.lanes)])
        return code.icmp_signed("<", places, code.spread(code.trunc(count, int32_t), places))

    def load(self, row: Any, column: Any, mask: Any = None, absent: float = 0.0) -> Any:
        address = self._code.bitcast(self.address(row, column), self.zero.type.as_pointer())
        if mask is None:
            return self._code.load(address, align=4)
        given = address, int32_t(4), mask, constant(self.zero, absent)
        return self._code.call_llvm(self._masked("load"), *given, result=self.zero.type)

    def store(self, row: Any, column: Any, value: Any, mask: Any = None) -> None:
        address = self._code.bitcast(self.address(row, column), self.zero.type.as_pointer())
        if mask is None:
            self._code.store(value, address, align=4)
        else:
            self._code.call_llvm(self._masked("store"), value, address, int32_t(4), mask)

    def store_and_sum(self, row: Any, column: Any, value: Any, mask: Any, sums: Any) -> None:
        self.store(row, column, value, mask)
        self._code.update(sums, self._code.fadd, self._code.select(mask, value, self.zero))

    def _masked(self, name: str) -> str:
        return f"llvm.masked.{name}.v{self.lanes}f{self.bits}.p0"

    def each_vector(self, rows: Any, columns: Any) -> Iterator[tuple[Any, Any, Any]]:
        """Emits loops over one or more columns, and yields (row, column, mask) in each body."""
        code, lanes = self._code, intp_t(self.lanes)
        last = code.and_(code.sub(columns, intp_t(1)), intp_t(-self.lanes))
        tail = self.first_lanes(code.sub(columns, last))
        with code.loop(rows) as row:
            with for_range_slice(code.builder, intp_t(0), last, lanes) as (column, _):
                yield row.index, column, constant(tail, 1)
            yield row.index, last, tail


def _series(bits: int) -> list[float]:
    """A polynomial within rounding of exp, for |x| ≤ ln 2 / 2. Its constant term is 1."""
    if bits == 64:
        return [1 / math.factorial(power) for power in range(14)]
    points = np.polynomial.chebyshev.chebpts1(6) * math.log(2) / 2
    return [1.0, *np.polynomial.polynomial.polyfit(points, np.expm1(points) / points, 5).tolist()]


def _exp(code: Code, x: Any, bits: int) -> Any:
    """For x ≤ 0. A result that is too small underflows as any product would, unless x is -inf."""
    info = np.finfo(f"float{bits}")
    is_live = code.fcmp_unordered("!=", x, constant(x, -math.inf))
    x = code.larger(constant(x, (info.minexp - _HEADROOM // 2) * math.log(2)), x)
    # Adding this rounds to an integer, and leaves it in the low bits as a biased exponent.
    rounder = constant(x, 1.5 * 2.0**info.nmant + info.maxexp - 1 + _HEADROOM)
    rounded = code.multiply_add(x, constant(x, 1 / math.log(2)), rounder)
    # Rounding ln 2 costs less than rounding x already has.
    x = code.multiply_add(code.fsub(rounded, rounder), constant(x, -math.log(2)), x)
    *lower, series = (constant(x, term * 2.0**-_HEADROOM) for term in _series(bits))
    for term in reversed(lower):
        series = code.multiply_add(series, x, term)
    power = code.bits(rounded)
    scale = code.select(is_live, code.shl(power, constant(power, info.nmant)), constant(power, 0))
    return code.fmul(series, code.bitcast(scale, x.type))


@primitive()
def _exponentiate(
    code: Code, target: Any, source: Any, shift: Any, rows: Int, columns: Int
) -> None:
    to, own = Operand(code, target), Operand(code, source)
    shifts = code.spread(shift, own.zero)
    for row, column, mask in own.each_vector(rows, columns):
        logs = code.fsub(own.load(row, column, mask, -math.inf), shifts)
        to.store(row, column, _exp(code, logs, own.bits))


@step
def exponentiate(target: Matrix, source: Matrix, shift: float, rows: int, columns: int) -> None:
    """target = exp(source − shift), which must be at most 1, and zeros to the end of a vector."""
    _exponentiate(target, source, shift, rows, columns)


@primitive(lambda terms, *_: terms[0][0].dtype)
def largest(code: Code, terms: Any, rows: Int, columns: Int) -> Any:
    """The largest value in the sum of some matrices, passing over NaN."""
    own = [Operand(code, each) for each in terms]
    tops = code.variable(constant(own[0].zero, -math.inf))
    for place in own[0].each_vector(rows, columns):
        sums = reduce(code.fadd, (each.load(*place, -math.inf) for each in own))
        code.update(tops, code.larger, sums)
    return code.fold_variable(code.larger, tops)


def _elementwise(formula: Callable[..., Any]) -> Elementwise:
    """`formula(code, *values, *numbers)` gives a vector of the target."""

    @primitive(lambda target, *_: target[0].dtype)
    def apply(code: Code, target: Any, sources: Any, numbers: Any, rows: Int, columns: Int) -> Any:
        to, *own = (Operand(code, each) for each in (target, *sources))
        numbers, sums = [code.spread(each, to.zero) for each in numbers], code.variable(to.zero)
        for row, column, mask in to.each_vector(rows, columns):
            value = formula(code, *(each.load(row, column, mask) for each in own), *numbers)
            to.store_and_sum(row, column, value, mask, sums)
        return code.fold_variable(code.fadd, sums)

    return apply


copy = _elementwise(lambda _, a: a)
add = _elementwise(lambda code, a, b: code.fadd(a, b))
multiply = _elementwise(lambda code, a, b: code.fmul(a, b))
raise_to = _elementwise(lambda code, old, a, by: code.larger(code.fadd(a, by), old))
shift_and_scale = _elementwise(lambda code, a, by, times: code.fmul(code.fadd(a, by), times))


@primitive()
def _transpose_square(code: Code, target: Any, source: Any, rows: Int, columns: Int) -> None:
    """Interleaving the two halves of n rows, log₂ n times over, transposes them."""
    to, own = Operand(code, target), Operand(code, source)
    lanes, half, mask, values = own.lanes, own.lanes // 2, own.first_lanes(columns), []
    for row in range(lanes):
        is_live = code.icmp_signed(">", rows, intp_t(row))
        values.append(own.load(row, 0, code.select(is_live, mask, constant(mask, 0))))
    orders = [[at + lane // 2 + lane % 2 * lanes for lane in range(lanes)] for at in (0, half)]
    for _ in range(half.bit_length()):
        pairs = zip(values[:half], values[half:], strict=True)
        values = [code.select_lanes(order, *pair) for pair in pairs for order in orders]
    for row, value in enumerate(values):
        to.store(row, 0, value)


@step
def transpose(target: Matrix, source: Matrix, rows: int, columns: int) -> None:
    """Fills out the target to whole squares of vectors with zeros."""
    lanes = lanes_of(source[0])
    for column in range(0, columns, lanes):
        for row in range(0, rows, lanes):
            to, own = block_at(target, column, row), block_at(source, row, column)
            _transpose_square(to, own, rows - row, columns - column)
