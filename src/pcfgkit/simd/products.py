"""C += A·B for small strided matrices whose elements are vectors, kept in registers by block."""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from pcfgkit.simd.host import LANES, REGISTERS
from pcfgkit.simd.jit import primitive, step
from pcfgkit.simd.packs import Values, select_lanes

# The sums, one row of B and one element of A fill the registers.
BLOCK_ROWS, BLOCK_COLUMNS = (5, 5) if REGISTERS == 32 else (4, 3)
# With one or two columns, it takes more rows to hide each sum's latency.
_TALL_ROWS = 10 if REGISTERS == 32 else 6

Matrix = tuple[Values, int, int, int]
"""An array, the offset of element (0, 0), and the steps to the next row and the next column."""

Product = Callable[[Matrix, Matrix, Matrix, int, int, int, bool], None]
"""Takes C, A, B, then C's rows and columns, the inner size, and whether to keep what C holds."""


def lanes_in(element_bits: int) -> int:
    return LANES * 64 // element_bits


@primitive
def lanes_of(_: Any, array: Any) -> Any:
    """How many of an array's values fill a vector. A constant, to the compiler."""
    lanes = lanes_in(array.dtype.bitwidth)
    return types.intp(array), lambda *_: cgutils.intp_t(lanes)


class Operand:
    """Emits addresses and loads for a `Matrix` of float32 or float64."""

    def __init__(self, context: Any, builder: Any, matrix_type: Any, matrix: Any) -> None:
        array, offset, self.row_step, self.column_step = cgutils.unpack_tuple(builder, matrix)
        data = context.make_array(matrix_type[0])(context, builder, array).data
        self.builder, self.origin = builder, builder.gep(data, [offset])
        self.bits = matrix_type[0].dtype.bitwidth
        self.vector = ir.VectorType(data.type.pointee, lanes_in(self.bits))

    def address(self, row: Any, column: Any, *, single: bool = False) -> Any:
        builder = self.builder
        row, column = (cgutils.intp_t(i) if isinstance(i, int) else i for i in (row, column))
        offset = builder.add(builder.mul(row, self.row_step), builder.mul(column, self.column_step))
        vector = ir.VectorType(self.vector.element, 1) if single else self.vector
        return builder.bitcast(builder.gep(self.origin, [offset]), vector.as_pointer())

    def load(self, row: Any, column: Any, *, single: bool = False) -> Any:
        """A vector, or a single value spread over one."""
        value = self.builder.load(self.address(row, column, single=single), align=4)
        return select_lanes(self.builder, [0] * self.vector.count, value) if single else value


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))


def block_sums(
    a: Operand,
    b: Operand,
    shape: tuple[int, int],
    depth: Any,
    single: bool,
    each_turn: Callable[[Any], None] = lambda _: None,
) -> dict[tuple[int, ...], Any]:
    """A·B, as a register for each row and column of the block."""
    builder, zero = a.builder, ir.Constant(b.vector, None)
    sums = {cell: cgutils.alloca_once_value(builder, zero) for cell in product(*map(range, shape))}
    with cgutils.for_range(builder, depth) as loop:
        each_turn(loop.index)
        right = [b.load(loop.index, column) for column in range(shape[1])]
        for row in range(shape[0]):
            left = a.load(row, loop.index, single=single)
            for column, factor in enumerate(right):
                old = builder.load(sums[row, column])
                builder.store(multiply_add(builder, left, factor, old), sums[row, column])
    return sums


def emit_block(
    builder: Any,
    operands: list[Operand],
    shape: tuple[int, int],
    depth: Any,
    keep: Any,
    single: bool,
    each_turn: Callable[[Any], None] = lambda _: None,
) -> None:
    """C = A·B, plus C if `keep`."""
    c, a, b = operands
    sums = block_sums(a, b, shape, depth, single, each_turn)
    with builder.if_then(keep):
        for cell in sums:
            builder.store(builder.fadd(builder.load(sums[cell]), c.load(*cell)), sums[cell])
    for cell in sums:
        builder.store(builder.load(sums[cell]), c.address(*cell), align=4)


@step
def _most_rows(single: bool, columns: int) -> int:
    return _TALL_ROWS if single and columns <= 2 else BLOCK_ROWS


def _block_product(single: bool) -> Product:
    """The product for at most one block. Each element of A is a single value, or a vector."""

    @primitive
    def block(
        _: Any, c: Any, a: Any, b: Any, rows: Any, columns: Any, depth: Any, keep: Any
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            operands = [Operand(context, builder, signature.args[i], args[i]) for i in range(3)]
            done = builder.append_basic_block()
            switch = builder.switch(
                builder.add(builder.shl(args[3], args[3].type(3)), args[4]), done
            )
            for shape in product(range(1, _TALL_ROWS + 1), range(1, BLOCK_COLUMNS + 1)):
                if shape[0] > _most_rows(single, shape[1]):
                    continue
                case = builder.append_basic_block()
                switch.add_case(8 * shape[0] + shape[1], case)
                builder.position_at_end(case)
                emit_block(builder, operands, shape, args[5], args[6], single)
                builder.branch(done)
            builder.position_at_end(done)

        return types.void(c, a, b, types.intp, types.intp, types.intp, types.boolean), emit

    return block


@step
def even_part(remaining: int, most: int) -> int:
    """The next of the fewest near-equal parts, each at most `most`, that make `remaining`."""
    if remaining <= most:
        return remaining
    return (remaining + 1) // 2 if remaining < 2 * most else most


def _product(single: bool) -> Product:
    block = _block_product(single)

    @step
    def multiply(
        c: Matrix, a: Matrix, b: Matrix, rows: int, columns: int, depth: int, keep: bool
    ) -> None:
        row = 0
        while row < rows:
            height, column = even_part(rows - row, _most_rows(single, columns)), 0
            left = (a[0], a[1] + row * a[2], a[2], a[3])
            while column < columns:
                width = even_part(columns - column, BLOCK_COLUMNS)
                result = (c[0], c[1] + row * c[2] + column * c[3], c[2], c[3])
                right = (b[0], b[1] + column * b[3], b[2], b[3])
                block(result, left, right, height, width, depth, keep)
                column += width
            row += height

    return multiply


@primitive
def add_row_product(_: Any, c: Any, a: Any, b: Any, depth: Any) -> Any:
    """`scalar_product` for one vector of C, which is too little work to pay for a call."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        operands = [Operand(context, builder, signature.args[i], args[i]) for i in range(3)]
        emit_block(builder, operands, (1, 1), args[3], cgutils.true_bit, True)

    return types.void(c, a, b, types.intp), emit


scalar_product = _product(single=True)
"""Each element of A is one number, which multiplies every lane."""

lanewise_product = _product(single=False)
"""A separate matrix product in each lane."""
