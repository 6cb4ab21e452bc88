"""The split points that lie in neither a tile's rows nor its columns, as matrix products.

Finished tiles are copied into panels. A row of tiles is held as [end, start in the tile], and a
column as [start, end in the tile]. Each product then runs along two panels, from front to back:

    T[I, J]  += Σ_K L[I, K] · R[K, J]         a row of L and a column of R
    ∂L[I, K] += Σ_J ∂T[I, J] · R[K, J]ᵀ       rows of ∂T and R
    ∂R[K, J] += Σ_I L[I, K]ᵀ · ∂T[I, J]       columns of L and ∂T
"""

import numpy as np

from pcfgkit.engines.tiled.arrays import (
    Chart,
    Program,
    Scratch,
    Strip,
    add_vector,
    flag_at,
    pitch_of,
    slab_at,
    vector_at,
    zero_vector_of,
)
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import transpose
from pcfgkit.simd.products import PANEL_ROWS, add_panel_product
from pcfgkit.simd.vectors import live_bits, put

BY_ROWS, BY_COLUMNS = 0, 1
_INSIDE, _LEFT, _RIGHT = 0, 1, 2
# The values of a panel that a product takes at once, so that they stay in the nearest cache.
_STRETCH = 1024

Pairs = tuple[int, int, int]
"""The first tiles of a product in its two panels, and how many follow."""


@step
def add_far_splits(
    program: Program, panels: Ints, chart: Chart, scratch: Scratch, strip: Strip, is_outside: bool
) -> None:
    rows, columns, adjoint = panels[:, BY_ROWS], panels[:, BY_COLUMNS], program.items
    for product in program.products:
        target, left, right = product["target"], product["left"], product["right"]
        if is_outside:
            from_rows = rows[adjoint + target], rows[right], rows[left]
            _multiply(chart, scratch, strip, _LEFT, adjoint + left, from_rows)
            from_columns = columns[left], columns[adjoint + target], rows[right]
            _multiply(chart, scratch, strip, _RIGHT, adjoint + right, from_columns)
        else:
            _multiply(chart, scratch, strip, _INSIDE, target, (rows[left], columns[right], -1))


@step
def _multiply(
    chart: Chart, scratch: Scratch, strip: Strip, kind: int, item: int, panels: tuple[int, int, int]
) -> None:
    """Add the product of the first two panels to an item.

    The third has an adjoint's inside weights: a tile with none needs no outside weight.
    """
    one, other, own = panels
    diagonal, tiles, area = strip.diagonal, chart.tiles, 1 << 2 * chart.bits
    for lane in range(strip.first, strip.stop, LANES):
        written = 0
        for row in range(lane, min(lane + LANES, tiles - diagonal)):
            column = row + diagonal
            if own >= 0 and diagonal and not scratch.is_live[_in_row(tiles, own, row, column)]:
                continue
            place, pairs = row - lane, _pairs(tiles, kind, one, other, row, column)
            following = _pairs(tiles, kind, one, other, row + 1, column + 1)
            written |= _sum_tiles(scratch, chart.bits, place * area, pairs, following) << place
        if written:
            scratch.has_weight[flag_at(chart, diagonal, lane)] |= kind == _INSIDE
            _add_spare(
                chart, scratch.spare, slab_at(chart, item, diagonal) + lane, diagonal, written
            )


@step
def _pairs(tiles: int, kind: int, one: int, other: int, row: int, column: int) -> Pairs:
    if kind == _INSIDE:
        firsts = _in_row(tiles, one, row, row + 1), _in_column(tiles, other, row + 1, column)
        return *firsts, column - row - 1
    if kind == _LEFT:
        firsts = _in_row(tiles, one, row, column + 1), _in_row(tiles, other, column, column + 1)
        return *firsts, tiles - 1 - column
    return _in_column(tiles, one, 0, row), _in_column(tiles, other, 0, column), row


@step
def _sum_tiles(scratch: Scratch, bits: int, at: int, pairs: Pairs, following: Pairs) -> bool:
    """spare[at:] = Σ Aᵀ·B over the pairs. Returns False, and writes nothing, if none has weight."""
    side, area, is_live = 1 << bits, 1 << 2 * bits, scratch.is_live
    one, other, count = pairs
    first, is_written = 0, False
    while first < count:
        stop, furthest = first, min(count, first + (_STRETCH >> 2 * bits))
        while stop < furthest and is_live[np.uint64(one + stop)] & is_live[np.uint64(other + stop)]:
            stop += 1
        if stop > first:
            if not is_written:
                scratch.spare[at : at + area] = 0.0
            a, b = (one + first) * area, (other + first) * area
            next_a, next_b = (
                (one + stop, other + stop) if stop < count else (following[0], following[1])
            )
            ahead, depth = (next_a * area - a, next_b * area - b), (stop - first) * side
            for row in range(0, side, PANEL_ROWS):
                for column in range(0, side, 2 * LANES):
                    add_panel_product(
                        (scratch.spare, at + row * side + column, side, LANES),
                        (scratch.panels, a + row, 1, side),
                        (scratch.panels, b + column, side, LANES),
                        depth, ahead,
                    )  # fmt: skip
            is_written = True
        first = max(stop, first + 1)
    return is_written


@step
def _add_spare(chart: Chart, spare: Floats, slab: int, diagonal: int, written: int) -> None:
    area, pitch = 1 << 2 * chart.bits, pitch_of(chart.tiles - diagonal)
    for place in range(LANES):
        if not written >> place & 1:
            spare[place * area : (place + 1) * area] = 0.0
    turned = LANES * area
    for first in range(0, area, LANES):
        transpose((spare, turned, LANES, 1), (spare, first, area, 1), LANES, LANES)
        for cell in range(LANES):
            sums = vector_at(spare, turned + cell * LANES)
            add_vector(chart.values, slab + (first + cell) * pitch, sums)


@step
def copy_to_panels(
    chart: Chart, scratch: Scratch, strip: Strip, item: int, panel: int, way: int
) -> None:
    diagonal, tiles, values = strip.diagonal, chart.tiles, chart.values
    side, area, pitch = 1 << chart.bits, 1 << 2 * chart.bits, pitch_of(tiles - diagonal)
    outer, inner = (pitch, side * pitch) if way == BY_ROWS else (side * pitch, pitch)
    for lane in range(strip.first, strip.stop, LANES):
        slab, sums = slab_at(chart, item, diagonal) + lane, zero_vector_of(values)
        size = area * pitch * scratch.has_weight[flag_at(chart, diagonal, lane)]
        for cell in range(slab, slab + size, 2 * pitch):
            sums += vector_at(values, cell) + vector_at(values, cell + pitch)
        live = live_bits(sums)
        for major in range(side if live else 0):
            cells = values, slab + major * outer, inner, 1
            transpose((scratch.spare, major * side, area, 1), cells, side, LANES)
        for place in range(min(LANES, tiles - diagonal - lane)):
            row, column = lane + place, lane + place + diagonal
            tile = (
                _in_row(tiles, panel, row, column)
                if way == BY_ROWS
                else _in_column(tiles, panel, row, column)
            )
            scratch.is_live[tile] = live >> place & 1
            for at in range(0, area * scratch.is_live[tile], LANES):
                put(scratch.panels, tile * area + at, vector_at(scratch.spare, place * area + at))


@step
def _in_row(tiles: int, panel: int, row: int, column: int) -> int:
    """A tile's place among all the panels' tiles. None is on the first diagonal."""
    return (panel * tiles * (tiles - 1) + row * (2 * tiles - row - 1)) // 2 + column - row - 1


@step
def _in_column(tiles: int, panel: int, row: int, column: int) -> int:
    return (panel * tiles * (tiles - 1) + column * (column - 1)) // 2 + row
