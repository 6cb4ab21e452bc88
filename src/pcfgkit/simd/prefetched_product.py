"""One block of a tile's product, kept in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcfgkit.simd.host import LANES, REGISTERS
from pcfgkit.simd.jit import primitive
from pcfgkit.simd.products import Operand, emit_block

BLOCK_ROWS = REGISTERS // 4


def _prefetch(builder: Any, address: Any, ahead: Any) -> None:
    value = builder.gep(builder.bitcast(address, ir.DoubleType().as_pointer()), [ahead])
    given = [builder.bitcast(value, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))]
    signature = ir.FunctionType(ir.VoidType(), [each.type for each in given])
    builder.call(
        cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), given
    )


def _emit_block(
    builder: Any, operands: list[Operand], columns: int, depth: Any, ahead: Any
) -> None:
    _, a, b = operands

    def fetch_ahead(turn: Any) -> None:
        _prefetch(builder, a.address(0, turn), ahead[0])
        for column in range(0, columns, 8 // LANES):
            _prefetch(builder, b.address(turn, column), ahead[1])

    emit_block(builder, operands, (BLOCK_ROWS, columns), depth, cgutils.true_bit, True, fetch_ahead)


@primitive
def add_block(_: Any, c: Any, a: Any, b: Any, depth: Any, ahead: Any) -> Any:
    """C += A·B, for `BLOCK_ROWS` rows of two vectors, or of one if that is a whole row of C.

    It also fetches what lies `ahead` of A and of B, since panels are too long for the cache.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        operands = [Operand(context, builder, signature.args[i], args[i]) for i in range(3)]
        is_narrow = builder.icmp_signed("==", operands[0].row_step, cgutils.intp_t(LANES))
        with builder.if_else(is_narrow) as branches:
            for columns, branch in enumerate(branches, 1):
                with branch:
                    distances = cgutils.unpack_tuple(builder, args[4])
                    _emit_block(builder, operands, columns, args[3], distances)

    return types.void(c, a, b, types.intp, ahead), emit
