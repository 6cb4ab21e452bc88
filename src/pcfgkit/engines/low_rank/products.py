"""Large matrix products, which take the exp of log scores a block at a time, as they use it.

The order of each entry's sum depends only on the depth, so rows and columns may be shared among
threads in any way. One of each matrix's two steps is 1.
"""

import math
from typing import Any

from pcfgkit.engines.dense.arrays import in_lanes
from pcfgkit.runtime.openmp import Team, share
from pcfgkit.simd.float_mode import enter, leave
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import add, copy, exponentiate, moved, multiply, transpose, turned
from pcfgkit.simd.packs import Values
from pcfgkit.simd.products import BLOCK_COLUMNS, Matrix, lanes_of, scalar_product

_VECTORS = min(BLOCK_COLUMNS, 4)  # Across a panel of the right matrix.
_DEPTH, _ROWS = 128, 240  # Of the blocks that stay in the cache.
_WIDEST_PANEL = 2 * LANES * _VECTORS

BLOCK_ROOM = (_ROWS + 2 * LANES) * _DEPTH + _ROWS * _WIDEST_PANEL
"""What `times_packed` needs at the start of its spare memory."""

Shape = tuple[int, int, int]
"""The result's rows and columns, and the depth of the sums."""


@step
def packed_room(depth: int, columns: int) -> int:
    return in_lanes(depth, 2 * LANES) * (
        columns + _WIDEST_PANEL - 1 - (columns - 1) % _WIDEST_PANEL
    )


@step
def product_room(columns: int) -> int:
    return BLOCK_ROOM + packed_room(_DEPTH, columns)


@step
def _panel(spare: Values, at: int, first: int, column: int, depth: int, columns: int) -> Matrix:
    """Where a packed matrix has the panel that starts at row `first` and this column."""
    lanes = lanes_of(spare)
    height = in_lanes(min(depth - first, _DEPTH), lanes)
    return spare, at + packed_room(first, columns) + column * height, _VECTORS * lanes, lanes


@step
def pack(spare: Values, at: int, matrix: Matrix, depth: int, columns: int, shift: float) -> None:
    """Lay out a right matrix in the order of its use: as it is if `shift` is -inf, else as
    exp(matrix − shift)."""
    across = _VECTORS * lanes_of(spare)
    band = lanes_of(spare) if matrix[3] == 1 else _DEPTH  # Few enough streams to prefetch.
    for row in range(0, depth, band):
        for column in range(0, columns, across):
            panel = _panel(spare, at, row - row % _DEPTH, column, depth, columns)
            to, source = (
                (spare, panel[1] + row % _DEPTH * across, across, 1),
                moved(matrix, row, column),
            )
            height, width = min(band, depth - row), min(across, columns - column)
            if matrix[3] != 1:
                transpose(to, turned(source), width, height)
            elif shift == -math.inf:
                copy(to, (source,), (), height, width)
            else:
                exponentiate(to, source, shift, height, width)


@step
def times_packed(c: Matrix, a: Matrix, spare: Values, at: int, shape: Shape, keep: bool) -> None:
    """C = A · (what was packed), plus C if `keep`. C's column step is 1."""
    (rows, columns, depth), lanes = shape, lanes_of(spare)
    across, edge = _VECTORS * lanes, (spare, BLOCK_ROOM - _ROWS * _WIDEST_PANEL, _WIDEST_PANEL, 1)
    for row in range(0, rows, _ROWS):
        for first in range(0, depth, _DEPTH):
            height, part = min(_ROWS, rows - row), min(_DEPTH, depth - first)
            left, adds = moved(a, row, first), keep or first > 0
            if a[3] != 1:
                transpose((spare, 0, _DEPTH, 1), turned(left), part, height)
                left = spare, 0, _DEPTH, 1
            for column in range(0, columns, across):
                width, own = min(across, columns - column), moved(c, row, column)
                # A panel that ends within a vector must not write past that.
                is_whole = width % lanes == 0
                to = own if is_whole else edge
                right = _panel(spare, at, first, column, depth, columns)
                scalar_product(
                    (to[0], to[1], to[2], lanes), left, right,
                    height, in_lanes(width, lanes) // lanes, part, adds and is_whole,
                )  # fmt: skip
                if adds and not is_whole:
                    add(own, (own, edge), (), height, width)
                elif not is_whole:
                    copy(own, (edge,), (), height, width)


@step
def _product(
    c: Matrix, a: Matrix, b: Matrix, shift: float, shape: Shape, keep: bool, spare: Values
) -> None:
    rows, columns, depth = shape
    if c[3] != 1:
        c, a, b, rows, columns = turned(c), turned(b), turned(a), columns, rows
    for first in range(0, depth, _DEPTH):
        part = min(_DEPTH, depth - first)
        pack(spare, BLOCK_ROOM, moved(b, first, 0), part, columns, shift)
        times_packed(
            c, moved(a, 0, first), spare, BLOCK_ROOM, (rows, columns, part), keep or first > 0
        )


def product(team: Team, arguments: tuple[Any, ...]) -> None:
    share(_product_job, team, arguments)


@step
def _product_job(
    _: int,
    begin: int,
    end: int,
    spare: Values,
    c: Matrix,
    a: Matrix,
    b: Matrix,
    shift: float,
    shape: Shape,
) -> None:
    """Some columns of C = A · B, or with a `shift` (see `pack`) of A · exp(B − shift)."""
    mode, own = enter(False), (shape[0], end - begin, shape[2])
    _product(moved(c, 0, begin), a, moved(b, 0, begin), shift, own, False, spare)
    leave(mode)


@step
def _back_block(rows: int) -> int:
    """How many rows of B to take at once: enough to pay for packing ∂C."""
    return 128 if rows < 512 else 480


def back_room(rows: int, columns: int) -> int:
    block = _back_block(rows)
    return product_room(max(rows, columns, block)) + 2 * block * in_lanes(columns, 2 * LANES)


def product_back(team: Team, arguments: tuple[Any, ...]) -> None:
    share(_product_back_job, team, arguments)


@step
def _product_back_job(
    _: int,
    begin: int,
    end: int,
    spare: Values,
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
    block, pitch = _back_block(rows), in_lanes(columns, 2 * LANES)
    at = product_room(max(rows, columns, block))
    weights, gradient = (spare, at, pitch, 1), (spare, at + block * pitch, pitch, 1)
    for first in range(begin, end, block):
        part = min(block, end - first)
        exponentiate(weights, moved(b, first, 0), shift, part, columns)
        _product(
            moved(to_a, 0, first),
            to_c,
            turned(weights),
            -math.inf,
            (rows, part, columns),
            True,
            spare,
        )
        _product(
            gradient,
            turned(moved(a, 0, first)),
            to_c,
            -math.inf,
            (part, columns, rows),
            False,
            spare,
        )
        multiply(moved(to_b, first, 0), (gradient, weights), (), part, columns)
    leave(mode)


def weights(team: Team, arguments: tuple[Any, ...]) -> None:
    share(_weights_job, team, arguments)


@step
def _weights_job(
    _: int, begin: int, end: int, spare: Values, target: Matrix, scores: Matrix, shift: float
) -> None:
    """Some columns of one row of exp(scores − shift)."""
    mode, whole = enter(False), (end - 1 - begin) & -lanes_of(spare)
    if whole:
        exponentiate(moved(target, 0, begin), moved(scores, 0, begin), shift, 1, whole)
    edge, rest = (spare, 0, 0, 1), end - begin - whole
    exponentiate(edge, moved(scores, 0, begin + whole), shift, 1, rest)
    copy(moved(target, 0, begin + whole), (edge,), (), 1, rest)
    leave(mode)
