"""One block of a tile's product, kept in registers."""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcfgkit.kernels.dense.product import Operand
from pcfgkit.kernels.host import LANES, REGISTERS
from pcfgkit.kernels.jit import primitive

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
    c, a, b = operands
    cells = [*product(range(BLOCK_ROWS), range(columns))]
    sums = {cell: cgutils.alloca_once_value(builder, c.load(*cell)) for cell in cells}
    with cgutils.for_range(builder, depth) as loop:
        _prefetch(builder, a.address(0, loop.index), ahead[0])
        for column in range(0, columns, 8 // LANES):
            _prefetch(builder, b.address(loop.index, column), ahead[1])
        for row, column in cells:
            factors = a.load(row, loop.index, single=True), b.load(loop.index, column)
            terms = builder.load(sums[row, column]), builder.fmul(*factors, flags=("contract",))
            builder.store(builder.fadd(*terms, flags=("contract",)), sums[row, column])
    for cell in cells:
        builder.store(builder.load(sums[cell]), c.address(*cell), align=8)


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
