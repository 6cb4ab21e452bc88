"""Large matrix products, which take the exp of log scores a block at a time, as they use it.

The order of each entry's sum depends only on the depth, so rows and columns may be shared among
threads in any way. One of each matrix's two steps is 1.
"""

import math
from typing import Any

from pcfgkit.simd.float_mode import enter, leave
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import (
    Matrix,
    add,
    block_at,
    copy,
    exponentiate,
    multiply,
    transpose,
    transposed,
)
from pcfgkit.simd.products import PANEL_COLUMNS, scalar_product
from pcfgkit.simd.tasks import Jobs, for_each_job
from pcfgkit.simd.vectors import Values, lanes_of, padded

_DEPTH, _ROWS = 128, 240  # Of the blocks that stay in the cache.
_WIDEST_PANEL = 2 * LANES * PANEL_COLUMNS

BLOCK_ROOM = (_ROWS + 2 * LANES) * _DEPTH + _ROWS * _WIDEST_PANEL
"""What `times_packed` needs at the start of its scratch memory."""

AS_IS = -math.inf
"""In place of a shift: the matrix holds weights, and not log scores."""

Shape = tuple[int, int, int]
"""The result's rows and columns, and the depth of the sums."""


@step
def packed_room(depth: int, columns: int) -> int:
    panels = (columns + _WIDEST_PANEL - 1) // _WIDEST_PANEL
    return padded(depth, 2 * LANES) * panels * _WIDEST_PANEL


@step
def product_room(columns: int) -> int:
    return BLOCK_ROOM + packed_room(_DEPTH, columns)


@step
def _panel(scratch: Values, at: int, first: int, column: int, depth: int, columns: int) -> Matrix:
    """Where a packed matrix has the panel that starts at row `first` and this column."""
    lanes = lanes_of(scratch)
    height = padded(min(depth - first, _DEPTH), lanes)
    return scratch, at + packed_room(first, columns) + column * height, PANEL_COLUMNS * lanes, lanes


@step
def pack(scratch: Values, at: int, matrix: Matrix, depth: int, columns: int, shift: float) -> None:
    """Lay out exp(matrix − shift) in the order in which a right matrix is used."""
    across = PANEL_COLUMNS * lanes_of(scratch)
    band = lanes_of(scratch) if matrix[3] == 1 else _DEPTH  # Few enough streams to prefetch.
    for row in range(0, depth, band):
        for column in range(0, columns, across):
            panel = _panel(scratch, at, row - row % _DEPTH, column, depth, columns)
            to = scratch, panel[1] + row % _DEPTH * across, across, 1
            source = block_at(matrix, row, column)
            height, width = min(band, depth - row), min(across, columns - column)
            if matrix[3] != 1:
                transpose(to, transposed(source), width, height)
            elif shift == AS_IS:
                copy(to, (source,), (), height, width)
            else:
                exponentiate(to, source, shift, height, width)


@step
def times_packed(c: Matrix, a: Matrix, scratch: Values, at: int, shape: Shape, keep: bool) -> None:
    """C = A · (what was packed), plus C if `keep`. C's column step is 1."""
    (rows, columns, depth), lanes = shape, lanes_of(scratch)
    across, edge = (
        PANEL_COLUMNS * lanes,
        (scratch, BLOCK_ROOM - _ROWS * _WIDEST_PANEL, _WIDEST_PANEL, 1),
    )
    for row in range(0, rows, _ROWS):
        for first in range(0, depth, _DEPTH):
            height, part = min(_ROWS, rows - row), min(_DEPTH, depth - first)
            left, adds = block_at(a, row, first), keep or first > 0
            if a[3] != 1:
                transpose((scratch, 0, _DEPTH, 1), transposed(left), part, height)
                left = scratch, 0, _DEPTH, 1
            for column in range(0, columns, across):
                width, own = min(across, columns - column), block_at(c, row, column)
                # A panel that ends within a vector must not write past that.
                is_whole = width % lanes == 0
                to = own if is_whole else edge
                right = _panel(scratch, at, first, column, depth, columns)
                scalar_product(
                    (to[0], to[1], to[2], lanes), left, right,
                    height, padded(width, lanes) // lanes, part, adds and is_whole,
                )  # fmt: skip
                if adds and not is_whole:
                    add(own, (own, edge), (), height, width)
                elif not is_whole:
                    copy(own, (edge,), (), height, width)


@step
def _product(
    c: Matrix, a: Matrix, b: Matrix, shift: float, shape: Shape, keep: bool, scratch: Values
) -> None:
    rows, columns, depth = shape
    if c[3] != 1:
        c, a, b, rows, columns = transposed(c), transposed(b), transposed(a), columns, rows
    for first in range(0, depth, _DEPTH):
        part = min(_DEPTH, depth - first)
        pack(scratch, BLOCK_ROOM, block_at(b, first, 0), part, columns, shift)
        times_packed(
            c, block_at(a, 0, first), scratch, BLOCK_ROOM, (rows, columns, part), keep or first > 0
        )


def product(jobs: Jobs, arguments: tuple[Any, ...]) -> None:
    for_each_job(_product_job, jobs, arguments)


@step
def _product_job(
    _: int,
    begin: int,
    end: int,
    scratch: Values,
    c: Matrix,
    a: Matrix,
    b: Matrix,
    shift: float,
    shape: Shape,
) -> None:
    """Some columns of C = A · exp(B − shift)."""
    mode, own = enter(False), (shape[0], end - begin, shape[2])
    _product(block_at(c, 0, begin), a, block_at(b, 0, begin), shift, own, False, scratch)
    leave(mode)


@step
def _back_block(rows: int) -> int:
    """How many rows of B to take at once: enough to pay for packing ∂C."""
    return 128 if rows < 512 else 480


def back_room(rows: int, columns: int) -> int:
    block = _back_block(rows)
    return product_room(max(rows, columns, block)) + 2 * block * padded(columns, 2 * LANES)


def product_back(jobs: Jobs, arguments: tuple[Any, ...]) -> None:
    for_each_job(_product_back_job, jobs, arguments)


@step
def _product_back_job(
    _: int,
    begin: int,
    end: int,
    scratch: Values,
    to_c: Matrix,
    a: Matrix,
    b: Matrix,
    to_a: Matrix,
    to_b: Matrix,
    shift: float,
    shape: Shape,
) -> None:
    """For some rows of B in C = A · exp(B − shift): given ∂C, A and B, add to ∂A and fill ∂B."""
    (rows, columns), mode = shape[:2], enter(False)
    block, pitch = _back_block(rows), padded(columns, 2 * LANES)
    at = product_room(max(rows, columns, block))
    weights, gradient = (scratch, at, pitch, 1), (scratch, at + block * pitch, pitch, 1)
    for first in range(begin, end, block):
        part = min(block, end - first)
        exponentiate(weights, block_at(b, first, 0), shift, part, columns)
        own_a, own_to_a = transposed(block_at(a, 0, first)), block_at(to_a, 0, first)
        _product(own_to_a, to_c, transposed(weights), AS_IS, (rows, part, columns), True, scratch)
        _product(gradient, own_a, to_c, AS_IS, (part, columns, rows), False, scratch)
        multiply(block_at(to_b, first, 0), (gradient, weights), (), part, columns)
    leave(mode)


def weights(jobs: Jobs, arguments: tuple[Any, ...]) -> None:
    for_each_job(_weights_job, jobs, arguments)


@step
def _weights_job(
    _: int, begin: int, end: int, scratch: Values, target: Matrix, scores: Matrix, shift: float
) -> None:
    """Some columns of one row of exp(scores − shift)."""
    mode, whole = enter(False), (end - 1 - begin) & -lanes_of(scratch)
    if whole:
        exponentiate(block_at(target, 0, begin), block_at(scores, 0, begin), shift, 1, whole)
    edge, rest = (scratch, 0, 0, 1), end - begin - whole
    exponentiate(edge, block_at(scores, 0, begin + whole), shift, 1, rest)
    copy(block_at(target, 0, begin + whole), (edge,), (), 1, rest)
    leave(mode)
