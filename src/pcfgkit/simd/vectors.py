"""Vectors of weights for kernels, in the arithmetic of the array that they come from.

A vector is one value or some neighbours, most often a tile of `TILE`. Vectors add, multiply and
divide with the usual operators, and a single value spreads over a wider vector. Numba's own
vectoriser misses loops as short as a chart's, so these map straight to LLVM vectors. Indices are
not checked.
"""

import operator
from collections.abc import Callable
from typing import Any, Literal, Protocol

from llvmlite import ir
from numba import from_dtype, types
from numba.core.cgutils import intp_t, true_bit
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from pcfgkit.simd.arithmetic import ARITHMETICS, PLAIN, Plain
from pcfgkit.simd.host import lanes_in
from pcfgkit.simd.instructions import Code, Fields, Int, constant, primitive
from pcfgkit.simd.jit import step

TILE = 16

Values = NDArray[Any]
"""A flat array in one of the arithmetics."""


class Vector(Protocol):
    def __add__(self, other: "Vector") -> "Vector": ...
    def __mul__(self, other: "Vector") -> "Vector": ...
    def __truediv__(self, other: "Vector") -> "Vector": ...


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")

    @property
    def arithmetic(self) -> Plain:
        return next(each for each in ARITHMETICS if from_dtype(each.dtype) == self.dtype)

    def filled(self, name: str) -> Any:
        """The arithmetic's "zero" or "one" in every lane."""
        field = ir.VectorType(self.arithmetic.field, self.lanes)
        values = getattr(self.arithmetic, name)
        return ir.Constant.literal_struct([field([each] * self.lanes) for each in values])

    def address(self, code: Code, array: Any, index: Any) -> Any:
        """In memory, each value's fields lie together."""
        whole = ir.VectorType(self.arithmetic.field, self.lanes * len(self.arithmetic.zero))
        return code.bitcast(code.gep(array, [index], inbounds=True), whole.as_pointer())


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, kind.filled("zero").type)


register_model(_VectorType)(_VectorModel)


def _fields(code: Code, vector: Any) -> Fields:
    return [code.extract_value(vector, index) for index in range(len(vector.type))]


def _result(code: Code, fields: Fields) -> Any:
    vector = code.result_type.filled("zero")
    for index, field in enumerate(fields):
        vector = code.insert_value(vector, field, index)
    return vector


def _load(code: Code, array: Any, index: Int) -> Any:
    kind = code.result_type
    raw, count = code.load(kind.address(code, array, index), align=4), len(kind.arithmetic.zero)
    fields = [code.select_lanes(range(f, raw.type.count, count), raw) for f in range(count)]
    return _result(code, kind.arithmetic.after_load(code, fields))


def loader(lanes: int) -> Callable[[Values, int], Vector]:
    """Makes the operation that reads this many neighbours from `array[index]` on."""
    return primitive(lambda array, _: _VectorType(array.dtype, lanes))(_load)


def filler(name: Literal["zero", "one"], lanes: int) -> Callable[[Values], Vector]:
    """Makes the operation that gives an arithmetic's zero or one in this many lanes."""
    typed = primitive(lambda array: _VectorType(array.dtype, lanes))
    return typed(lambda code, _: code.result_type.filled(name))


value_at = loader(1)
tile_at = loader(TILE)
zero_of = filler("zero", 1)
one_of = filler("one", 1)
zero_tile_of = filler("zero", TILE)


@primitive(lambda like, array, _: _VectorType(array.dtype, like.lanes))
def load_like(code: Code, like: Any, array: Any, index: Int) -> Any:
    """As many values from `array[index]` on as `like` has lanes."""
    return _load(code, array, index)


@primitive(lambda few, array: _VectorType(array.dtype, len(few) if 0 < len(few) <= 8 else TILE))
def zeros_for(code: Code, few: Any, array: Any) -> Any:
    """A zero for each item of a tuple of 1 to 8, and else a tile of zeros."""
    return code.result_type.filled("zero")


@primitive(types.intp)
def lanes_of(code: Code, _: Any) -> Any:
    """A vector's lanes, or how many of an array's values fill a register. It is a constant."""
    [kind] = code.types
    return intp_t(kind.lanes if isinstance(kind, _VectorType) else lanes_in(kind.dtype.bitwidth))


@primitive(lambda array, _, vector: types.void if vector.dtype == array.dtype else None)
def put(code: Code, array: Any, index: Int, vector: Any) -> None:
    """Store a vector at `array[index]`."""
    kind = code.types[2]
    fields = kind.arithmetic.before_store(code, _fields(code, vector))
    order = (lane + f * kind.lanes for lane in range(kind.lanes) for f in range(len(fields)))
    code.store(code.select_lanes(order, *fields), kind.address(code, array, index), align=4)


@primitive(lambda vector: _VectorType(vector.dtype, 1))
def total(code: Code, vector: Any) -> Any:
    """The sum of a vector's lanes, as a single value."""
    add = code.result_type.arithmetic.add
    return _result(code, code.fold(lambda a, b: add(code, a, b), _fields(code, vector)))


@primitive(types.int64)
def live_bits(code: Code, vector: Any) -> Any:
    """An integer with a bit set for each lane that is not zero."""
    first, [kind] = code.extract_value(vector, 0), code.types
    live = code.fcmp_unordered("!=", first, constant(first, kind.arithmetic.zero[0]))
    return code.zext(code.bitcast(live, ir.IntType(kind.lanes)), ir.IntType(64))


@primitive(types.int64)
def lowest_bit(code: Code, bits: Int) -> Any:
    """The place of the lowest set bit of an integer that is not 0."""
    return code.cttz(bits, true_bit)


@primitive(lambda vector, _: vector)
def rescaling(code: Code, vector: Any, exponents: Any) -> Any:
    """Per lane, the 2^−e that brings a value near 1, with e added to `exponents`.

    The arithmetics that cannot leave their range get 1.
    """
    if code.result_type.arithmetic.dtype != PLAIN:
        return code.result_type.filled("one")
    [value] = _fields(code, vector)
    bits = code.bits(value)
    biased, most = code.lshr(bits, constant(bits, 52)), constant(bits, 2045)
    biased = code.select(code.icmp_unsigned("<", biased, most), biased, most)
    address = code.bitcast(exponents, value.type.as_pointer())
    exponent = code.sitofp(code.sub(biased, constant(bits, 1023)), value.type)
    code.store(code.fadd(code.load(address, align=8), exponent), address, align=8)
    power = code.shl(code.sub(constant(bits, 2046), biased), constant(bits, 52))
    return _result(code, [code.bitcast(power, value.type)])


def _define_operator(function: Callable[..., Any], name: str) -> None:
    def result_type(a: Any, b: Any) -> _VectorType | None:
        if isinstance(a, _VectorType) and isinstance(b, _VectorType) and a.dtype == b.dtype:
            return _VectorType(a.dtype, max(a.lanes, b.lanes))
        return None

    def emit(*call: Any) -> Any:
        code = Code(*call)
        lanes = range(code.result_type.lanes)
        a, b = (
            [code.select_lanes((i % f.type.count for i in lanes), f) for f in _fields(code, each)]
            for each in code.arguments
        )
        return _result(code, getattr(code.result_type.arithmetic, name)(code, a, b))

    type_callable(function)(lambda _: result_type)
    lower_builtin(function, _VectorType, _VectorType)(emit)


_define_operator(operator.add, "add")
_define_operator(operator.iadd, "add")
_define_operator(operator.mul, "multiply")
_define_operator(operator.truediv, "divide")


@step
def padded(count: int, lanes: int = TILE) -> int:
    """The length of a row that holds `count` values in whole vectors."""
    return (count + lanes - 1) & -lanes


@step
def add_value(array: Values, index: int, value: Vector) -> None:
    put(array, index, value_at(array, index) + value)


@step
def clear(array: Values, start: int, length: int) -> None:
    for at in range(start, start + length, TILE):
        put(array, at, zero_tile_of(array))


@step
def add_scaled(
    target: Values, to: int, factor: Vector, source: Values, at: int, length: int
) -> None:
    """target[to:to + length] += factor · source[at:at + length], in one or more whole tiles."""
    lane = 0
    while True:
        put(target, to + lane, tile_at(target, to + lane) + factor * tile_at(source, at + lane))
        lane += TILE
        if lane >= length:
            return


@step
def dot(left: Values, left_at: int, right: Values, right_at: int, length: int) -> Vector:
    """The inner product of two rows of one or more whole tiles."""
    sums = tile_at(left, left_at) * tile_at(right, right_at)
    lane = TILE
    while lane < length:
        sums += tile_at(left, left_at + lane) * tile_at(right, right_at + lane)
        lane += TILE
    result: Vector = total(sums)
    return result
