"""Vectors of weights for kernels, in the arithmetic of the array that they come from.

A pack is one value or some neighbours, most often a tile of `TILE`. Packs add, multiply and divide
with the usual operators, and a single value spreads over a wider pack. Numba's own vectoriser
misses loops as short as a chart's, so these map straight to LLVM vectors. Indices are not checked.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any, Literal, Protocol

from llvmlite import ir
from numba import from_dtype, types
from numba.extending import lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from pcfgkit.simd.arithmetic import ARITHMETICS, Fields, Plain, constant
from pcfgkit.simd.jit import primitive, step

TILE = 16

Values = NDArray[Any]
"""A flat array in one of the arithmetics."""


class Pack(Protocol):
    def __add__(self, other: "Pack") -> "Pack": ...
    def __mul__(self, other: "Pack") -> "Pack": ...
    def __truediv__(self, other: "Pack") -> "Pack": ...


class _PackType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Pack({dtype}, {lanes})")

    @property
    def arithmetic(self) -> Plain:
        return next(each for each in ARITHMETICS if from_dtype(each.dtype) == self.dtype)

    @property
    def field_count(self) -> int:
        return len(self.arithmetic.zero)

    def vector(self, fields: int = 1) -> Any:
        return ir.VectorType(self.arithmetic.field, self.lanes * fields)


class _PackModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pack: _PackType) -> None:
        super().__init__(manager, pack, ir.LiteralStructType([pack.vector()] * pack.field_count))


register_model(_PackType)(_PackModel)


def _fields(builder: Any, pack: Any) -> Fields:
    return [builder.extract_value(pack, index) for index in range(len(pack.type))]


def _pack(builder: Any, fields: Fields) -> Any:
    pack = ir.Constant(ir.LiteralStructType([field.type for field in fields]), ir.Undefined)
    for index, field in enumerate(fields):
        pack = builder.insert_value(pack, field, index)
    return pack


def select_lanes(builder: Any, lanes: Iterable[int], first: Any, second: Any = None) -> Any:
    """The vector of the given lanes, counted through `first` and then `second`."""
    order = list(lanes)
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(first, first if second is None else second, mask)


def _address(context: Any, builder: Any, signature: Any, args: Any, pack: _PackType) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    element = builder.gep(data, [args[1]], inbounds=True)
    return builder.bitcast(element, pack.vector(pack.field_count).as_pointer())


def loader(lanes: int) -> Callable[[Values, int], Pack]:
    """Makes the operation that reads this many neighbours from `array[index]` on."""

    @primitive
    def load(_: Any, array: Any, index: Any) -> Any:
        pack = _PackType(array.dtype, lanes)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            raw = builder.load(_address(context, builder, signature, args, pack), align=4)
            count = pack.field_count
            fields = [
                select_lanes(builder, range(f, lanes * count, count), raw) for f in range(count)
            ]
            return _pack(builder, pack.arithmetic.after_load(builder, fields))

        return pack(array, types.intp), emit

    return load


def filler(name: Literal["zero", "one"], lanes: int) -> Callable[[Values], Pack]:
    """Makes the operation that gives an arithmetic's zero or one in this many lanes."""

    @primitive
    def make(_: Any, array: Any) -> Any:
        pack = _PackType(array.dtype, lanes)

        def emit(_: Any, builder: Any, __: Any, ___: Any) -> Any:
            values = getattr(pack.arithmetic, name)
            return _pack(builder, [ir.Constant(pack.vector(), [each] * lanes) for each in values])

        return pack(array), emit

    return make


value_at = loader(1)
tile_at = loader(TILE)
zero_of = filler("zero", 1)
one_of = filler("one", 1)
zero_tile_of = filler("zero", TILE)


@primitive
def put(_: Any, array: Any, index: Any, pack: Any) -> Any:
    """Store a pack at `array[index]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        fields = pack.arithmetic.before_store(builder, _fields(builder, args[2]))
        order = (lane + f * pack.lanes for lane in range(pack.lanes) for f in range(len(fields)))
        address = _address(context, builder, signature, args, pack)
        builder.store(select_lanes(builder, order, *fields), address, align=4)

    return (types.void(array, types.intp, pack), emit) if pack.dtype == array.dtype else None


@primitive
def total(_: Any, pack: Any) -> Any:
    """The sum of a pack's lanes, as a single value."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        fields, lanes = _fields(builder, args[0]), pack.lanes
        while lanes > 1:
            low, high = (
                [select_lanes(builder, half, field) for field in fields]
                for half in (range(lanes // 2), range(lanes // 2, lanes))
            )
            fields, lanes = pack.arithmetic.add(builder, low, high), lanes // 2
        return _pack(builder, fields)

    return _PackType(pack.dtype, 1)(pack), emit


@primitive
def live_bits(_: Any, pack: Any) -> Any:
    """An integer with a bit set for each lane that is not zero."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        first = _fields(builder, args[0])[0]
        live = builder.fcmp_unordered("!=", first, constant(first, pack.arithmetic.zero[0]))
        return builder.zext(builder.bitcast(live, ir.IntType(pack.lanes)), ir.IntType(64))

    return types.int64(pack), emit


@primitive
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest set bit of an integer that is not 0."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.Constant(ir.IntType(1), 1))

    return types.int64(types.int64), emit


def _define_operator(function: Callable[..., Any], name: str) -> None:
    def result_type(a: Any, b: Any) -> _PackType | None:
        if isinstance(a, _PackType) and isinstance(b, _PackType) and a.dtype == b.dtype:
            return _PackType(a.dtype, max(a.lanes, b.lanes))
        return None

    def emit(_: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = signature.return_type
        a, b = (
            [
                select_lanes(builder, (lane % pack.lanes for lane in range(result.lanes)), field)
                for field in _fields(builder, value)
            ]
            for pack, value in zip(signature.args, args, strict=True)
        )
        return _pack(builder, getattr(result.arithmetic, name)(builder, a, b))

    type_callable(function)(lambda _: result_type)
    lower_builtin(function, _PackType, _PackType)(emit)


_define_operator(operator.add, "add")
_define_operator(operator.iadd, "add")
_define_operator(operator.mul, "multiply")
_define_operator(operator.truediv, "divide")


@step
def padded(count: int) -> int:
    """The length of a row that holds `count` values in whole tiles."""
    return (count + TILE - 1) & -TILE


@step
def add_value(array: Values, index: int, value: Pack) -> None:
    put(array, index, value_at(array, index) + value)


@step
def clear(array: Values, start: int, length: int) -> None:
    for at in range(start, start + length, TILE):
        put(array, at, zero_tile_of(array))


@step
def add_scaled(target: Values, to: int, factor: Pack, source: Values, at: int, length: int) -> None:
    """target[to:to + length] += factor · source[at:at + length], in one or more whole tiles."""
    lane = 0
    while True:
        put(target, to + lane, tile_at(target, to + lane) + factor * tile_at(source, at + lane))
        lane += TILE
        if lane >= length:
            return


@step
def dot(left: Values, left_at: int, right: Values, right_at: int, length: int) -> Pack:
    """The inner product of two rows of one or more whole tiles."""
    sums = tile_at(left, left_at) * tile_at(right, right_at)
    lane = TILE
    while lane < length:
        sums += tile_at(left, left_at + lane) * tile_at(right, right_at + lane)
        lane += TILE
    result: Pack = total(sums)
    return result
