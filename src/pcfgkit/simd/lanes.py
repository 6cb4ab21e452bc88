"""Operations on packs of any width, so that one kernel serves many sentences or states, or few."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import overload

from pcfgkit.simd.arithmetic import PLAIN, constant
from pcfgkit.simd.jit import primitive
from pcfgkit.simd.packs import TILE, Pack, Values, filler, loader

_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def pack_at(like: Pack, array: Values, index: int) -> Pack:
    """As many values from `array[index]` on as `like` has lanes."""
    raise NotImplementedError("only kernels can call this")


def _pack_at(like: Any, array: Any, index: Any) -> Any:
    load = loader(like.lanes)
    return lambda like, array, index: load(array, index)


overload(pack_at, jit_options=_OPTIONS, strict=False)(_pack_at)


def zero_pack(items: tuple[int, ...], array: Values) -> Pack:
    """A zero for each item if they fill half a tile or less; for none or more, a tile."""
    raise NotImplementedError("only kernels can call this")


def _zero_pack(items: Any, array: Any) -> Any:
    zero = filler("zero", len(items) if 0 < len(items) <= TILE // 2 else TILE)
    return lambda items, array: zero(array)


overload(zero_pack, jit_options=_OPTIONS, strict=False)(_zero_pack)


@primitive
def lanes_of(_: Any, pack: Any) -> Any:
    return types.intp(pack), lambda context, *_: context.get_constant(types.intp, pack.lanes)


@primitive
def rescaling(_: Any, pack: Any, exponents: Any) -> Any:
    """Per lane, the 2^−e that brings a value near 1, with e added to `exponents`.

    The arithmetics that cannot leave their range get 1.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = builder.extract_value(args[0], 0)
        if pack.arithmetic.dtype != PLAIN:
            return ir.Constant(args[0].type, [constant(value, one) for one in pack.arithmetic.one])
        bits = builder.bitcast(value, ir.VectorType(ir.IntType(64), pack.lanes))
        biased, most = builder.lshr(bits, constant(bits, 52)), constant(bits, 2045)
        biased = builder.select(builder.icmp_unsigned("<", biased, most), biased, most)
        data = context.make_array(exponents)(context, builder, args[1]).data
        address = builder.bitcast(data, value.type.as_pointer())
        exponent = builder.sitofp(builder.sub(biased, constant(bits, 1023)), value.type)
        builder.store(builder.fadd(builder.load(address, align=8), exponent), address, align=8)
        power = builder.shl(builder.sub(constant(bits, 2046), biased), constant(bits, 52))
        return builder.insert_value(args[0], builder.bitcast(power, value.type), 0)

    return pack(pack, exponents), emit
