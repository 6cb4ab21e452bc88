"""Products of small strided matrices whose elements are vectors, summed in registers by block."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

from numba.core.cgutils import intp_t, true_bit

from pcfgkit.model.arrays import Ints
from pcfgkit.simd.host import LANES, REGISTERS
from pcfgkit.simd.instructions import Code, Int, primitive
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import Matrix, Operand, block_at, exponentiate
from pcfgkit.simd.prefetch import prefetch_address
from pcfgkit.simd.vectors import Values, lanes_of

# The sums, one row of B and one element of A fill the registers.
BLOCK_ROWS, BLOCK_COLUMNS = (5, 5) if REGISTERS == 32 else (4, 3)
PANEL_ROWS, PANEL_COLUMNS = REGISTERS // 4, min(BLOCK_COLUMNS, 4)
# With one or two columns, it takes more rows to hide each sum's latency.
_TALL_ROWS = 10 if REGISTERS == 32 else 6
_ROW_VECTORS = 8

Product = Callable[[Matrix, Matrix, Matrix, int, int, int, bool], None]
"""Takes C, A, B, then C's rows and columns, the inner size, and whether to keep what C holds."""

_Shape = tuple[int, int]


class _Block:
    """Emits A·B, as a register for each row and column. An element of A is a number or a vector.

    It can also fetch what lies `ahead` of A and of B into the cache.
    """

    def __init__(
        self, code: Code, a: Any, b: Any, shape: _Shape, depth: Any, scalar: bool, ahead: Any = None
    ) -> None:
        a, b = Operand(code, a, strided=True), Operand(code, b, strided=True)
        self._code = code
        self.sums = {cell: code.variable(b.zero) for cell in product(*map(range, shape))}
        with code.loop(depth) as loop:
            turn = loop.index
            if ahead:
                self._prefetch(a.address(0, turn), ahead[0])
                for column in range(0, shape[1], 8 // LANES):
                    self._prefetch(b.address(turn, column), ahead[1])
            right = [b.load(turn, column) for column in range(shape[1])]
            for row in range(shape[0]):
                left = (
                    code.spread(code.load(a.address(row, turn)), b.zero)
                    if scalar
                    else a.load(row, turn)
                )
                for column, factor in enumerate(right):
                    sums = self.sums[row, column]
                    code.store(code.multiply_add(left, factor, code.load(sums)), sums)

    def _prefetch(self, address: Any, ahead: Any) -> None:
        prefetch_address(self._code, self._code.gep(address, [ahead]))

    def store(self, c: Any, keep: Any = true_bit) -> None:
        """C = A·B, plus C if `keep`."""
        code, c = self._code, Operand(self._code, c, strided=True)
        with code.if_then(keep):
            for cell, sums in self.sums.items():
                code.update(sums, code.fadd, c.load(*cell))
        for (row, column), sums in self.sums.items():
            c.store(row, column, code.load(sums))


def _each_shape(code: Code, rows: Any, columns: Any, heights: list[int]) -> Iterator[_Shape]:
    """Emits a branch for each shape, and yields it there. `heights` has each width's most rows."""
    done = code.append_basic_block()
    switch = code.switch(code.add(code.mul(rows, intp_t(8)), columns), done)
    for height, width in product(range(1, max(heights) + 1), range(1, len(heights) + 1)):
        if height <= heights[width - 1]:
            code.position_at_end(case := code.append_basic_block())
            switch.add_case(8 * height + width, case)
            yield height, width
            code.branch(done)
    code.position_at_end(done)


@step
def even_part(remaining: int, most: int) -> int:
    """The next of the fewest near-equal parts, each at most `most`, that make `remaining`."""
    if remaining <= most:
        return remaining
    return (remaining + 1) // 2 if remaining < 2 * most else most


@step
def _most_rows(scalar: bool, columns: int) -> int:
    return _TALL_ROWS if scalar and columns <= 2 else BLOCK_ROWS


def _product(scalar: bool) -> Product:
    @primitive()
    def block(
        code: Code, c: Any, a: Any, b: Any, rows: Int, columns: Int, depth: Int, keep: Any
    ) -> None:
        heights = [_most_rows(scalar, width + 1) for width in range(BLOCK_COLUMNS)]
        for shape in _each_shape(code, rows, columns, heights):
            _Block(code, a, b, shape, depth, scalar).store(
                c, code.icmp_signed("!=", keep, keep.type(0))
            )

    @step
    def multiply(
        c: Matrix, a: Matrix, b: Matrix, rows: int, columns: int, depth: int, keep: bool
    ) -> None:
        row = 0
        while row < rows:
            height, column = even_part(rows - row, _most_rows(scalar, columns)), 0
            left = block_at(a, row, 0)
            while column < columns:
                width, right = even_part(columns - column, BLOCK_COLUMNS), block_at(b, 0, column)
                block(block_at(c, row, column), left, right, height, width, depth, keep)
                column += width
            row += height

    return multiply


scalar_product = _product(scalar=True)
"""Each element of A is one number, which multiplies every lane."""

lanewise_product = _product(scalar=False)
"""A separate matrix product in each lane."""


@primitive()
def add_row_product(code: Code, c: Any, a: Any, b: Any, depth: Int) -> None:
    """`scalar_product` for one vector of C, which is too little work to pay for a call."""
    _Block(code, a, b, (1, 1), depth, True).store(c)


@primitive()
def add_panel_product(code: Code, c: Any, a: Any, b: Any, depth: Int, ahead: Any) -> None:
    """C += A·B, for `PANEL_ROWS` rows of two vectors, or of one if that is a whole row of C.

    It also fetches what lies `ahead` of A and of B, since panels are too long for the cache.
    """
    with code.if_else(code.icmp_signed("==", Operand(code, c).row_step, intp_t(LANES))) as branches:
        for columns, branch in enumerate(branches, 1):
            with branch:
                _Block(code, a, b, (PANEL_ROWS, columns), depth, True, ahead).store(c)


@primitive(lambda counts, *_: counts[0].dtype)
def _count_block(
    code: Code, counts: Any, weights: Any, a: Any, b: Any, rows: Int, columns: Int, depth: Int
) -> Any:
    to, own = Operand(code, counts), Operand(code, weights)
    vectors = code.udiv(code.add(columns, intp_t(to.lanes - 1)), intp_t(to.lanes))
    total = code.variable(to.zero)
    for shape in _each_shape(code, rows, vectors, [BLOCK_ROWS] * PANEL_COLUMNS):
        for (row, vector), sums in _Block(code, a, b, shape, depth, True).sums.items():
            column = intp_t(vector * to.lanes)
            value = code.fmul(code.load(sums), own.load(row, column))
            to.store_and_sum(row, column, value, to.first_lanes(code.sub(columns, column)), total)
    return code.fold_variable(code.fadd, total)


@step
def write_counts(
    counts: Matrix, weights: Matrix, a: Matrix, b: Matrix, shape: tuple[int, int, int]
) -> float:
    """counts = (A·B) ∘ weights, from the registers, so that the sums hide the wait for memory.

    Returns their sum. `shape` is (rows, columns, depth). Only A's column step may exceed 1.
    """
    (rows, columns, depth), lanes, row, total = shape, lanes_of(counts[0]), 0, 0.0
    while row < rows:
        height = even_part(rows - row, BLOCK_ROWS)
        for column in range(0, columns, PANEL_COLUMNS * lanes):
            total += _count_block(
                block_at(counts, row, column), block_at(weights, row, column),
                block_at(a, row, 0), (b[0], b[1] + column, b[2], lanes),
                height, min(columns - column, PANEL_COLUMNS * lanes), depth,
            )  # fmt: skip
        row += height
    return total


class Terms(NamedTuple):
    logs: Values  # At most 0, with room for a vector more. They are replaced by their exps.
    rows: Ints  # [k, (i, j)]


@primitive()
def _sum_block(
    code: Code, target: Any, left: Any, right: Any, terms: Any, count: Int, columns: Int
) -> None:
    (to, a, b), (factors, rows) = (Operand(code, each) for each in (target, left, right)), terms
    starts = range(0, _ROW_VECTORS * to.lanes, to.lanes)
    masks = {at: to.first_lanes(code.sub(columns, intp_t(at))) for at in starts}
    sums = {at: code.variable(to.zero) for at in starts}
    with code.loop(count) as loop:
        factor = code.spread(code.load(code.gep(factors, [loop.index])), to.zero)
        pair = code.gep(rows, [code.mul(loop.index, intp_t(2))])
        i, j = (code.load(code.gep(pair, [intp_t(side)])) for side in range(2))
        for at, mask in masks.items():
            own = code.fmul(factor, a.load(i, at, mask)), b.load(j, at, mask)
            code.store(code.multiply_add(*own, code.load(sums[at])), sums[at])
    for at, mask in masks.items():
        to.store(0, at, code.load(sums[at]), mask)


@step
def sum_products(
    target: Matrix, left: Matrix, right: Matrix, terms: Terms, count: int, columns: int
) -> None:
    """target[0] = Σ_k exp(log_k) · left[i_k] ∘ right[j_k], over the first `count` terms."""
    logs = terms.logs, 0, 0, 1
    exponentiate(logs, logs, 0.0, 1, max(count, 1))
    for at in range(0, columns, _ROW_VECTORS * lanes_of(terms.logs)):
        to, a, b = block_at(target, 0, at), block_at(left, 0, at), block_at(right, 0, at)
        _sum_block(to, a, b, terms, count, columns - at)
