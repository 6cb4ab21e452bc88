"""The split points that lie in neither a tile's rows nor its columns, as matrix products.

Finished tiles are copied into panels. A row of tiles is held as [end, start in the tile], and a
column as [start, end in the tile]. Each product then runs along two panels, from front to back:

    T[I, J]  += Σ_K L[I, K] · R[K, J]         a row of L and a column of R
    ∂L[I, K] += Σ_J ∂T[I, J] · R[K, J]ᵀ       rows of ∂T and R
    ∂R[K, J] += Σ_I L[I, K]ᵀ · ∂T[I, J]       columns of L and ∂T
"""

from typing import Any

import numpy as np
from numba import types

from pcfgkit.kernels.dense.product import Operand, scalar_product
from pcfgkit.kernels.host import LANES
from pcfgkit.kernels.jit import primitive, step
from pcfgkit.kernels.packs import live_bits, put, select_lanes
from pcfgkit.kernels.tiled.arrays import (
    Chart,
    Program,
    Strip,
    Work,
    pitch_of,
    slab_at,
    vector_at,
    zero_vector_of,
)
from pcfgkit.model.arrays import Floats, Ints

BY_ROWS, BY_COLUMNS = 0, 1
_INSIDE, _LEFT, _RIGHT = 0, 1, 2
# The values of a panel that a product takes at once, so that they stay in the nearest cache.
_STRETCH = 2048


@step
def add_far_splits(
    program: Program, panels: Ints, chart: Chart, work: Work, strip: Strip, is_outside: bool
) -> None:
    for product in program.products:
        target, left, right = product["target"], product["left"], product["right"]
        if is_outside:
            outer, d_left, d_right = (
                program.items + target,
                program.items + left,
                program.items + right,
            )
            rows, columns = panels[:, BY_ROWS], panels[:, BY_COLUMNS]
            _multiply(chart, work, strip, _LEFT, d_left, rows[outer], rows[right], rows[left])
            _multiply(
                chart, work, strip, _RIGHT, d_right, columns[left], columns[outer], rows[right]
            )
        else:
            _multiply(
                chart,
                work,
                strip,
                _INSIDE,
                target,
                panels[left, BY_ROWS],
                panels[right, BY_COLUMNS],
                -1,
            )


@step
def _multiply(
    chart: Chart, work: Work, strip: Strip, kind: int, item: int, one: int, other: int, own: int
) -> None:
    """As in the sparse layout, a tile that has no weight in `own` needs no outside weight."""
    diagonal, tiles, area = strip.diagonal, chart.tiles, 1 << 2 * chart.bits
    for lane in range(strip.first, strip.stop, LANES):
        written = 0
        for row in range(lane, min(lane + LANES, tiles - diagonal)):
            column = row + diagonal
            if own >= 0 and diagonal and not work.is_live[_in_row(tiles, own, row, column)]:
                continue
            if kind == _INSIDE:
                a, b = _in_row(tiles, one, row, row + 1), _in_column(tiles, other, row + 1, column)
                count = diagonal - 1
            elif kind == _LEFT:
                a, b = (
                    _in_row(tiles, one, row, column + 1),
                    _in_row(tiles, other, column, column + 1),
                )
                count = tiles - 1 - column
            else:
                a, b, count = (
                    _in_column(tiles, one, 0, row),
                    _in_column(tiles, other, 0, column),
                    row,
                )
            place = row - lane
            written |= _sum_tiles(work, chart.bits, place * area, a, b, count) << place
        if written:
            _add_spare(chart, work.spare, slab_at(chart, item, diagonal) + lane, diagonal, written)


@step
def _sum_tiles(work: Work, bits: int, at: int, one: int, other: int, count: int) -> bool:
    """spare[at:] = Σ Aᵀ·B over `count` pairs of tiles. Returns False if no pair has weight."""
    side, area, is_live = 1 << bits, 1 << 2 * bits, work.is_live
    first, is_written = 0, False
    while first < count:
        stop, furthest = first, min(count, first + (_STRETCH >> 2 * bits))
        while stop < furthest and is_live[np.uint64(one + stop)] & is_live[np.uint64(other + stop)]:
            stop += 1
        if stop > first:
            scalar_product(
                (work.spare, at, side, LANES),
                (work.panels, (one + first) * area, 1, side),
                (work.panels, (other + first) * area, side, LANES),
                side, side // LANES, (stop - first) * side, is_written,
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
    for cell in range(0, area, LANES):
        _transpose((chart.values, slab + cell * pitch, pitch, 1), (spare, cell, area, 1), True)


@step
def copy_to_panels(chart: Chart, work: Work, strip: Strip, item: int, panel: int, way: int) -> None:
    diagonal, tiles, values = strip.diagonal, chart.tiles, chart.values
    side, area, pitch = 1 << chart.bits, 1 << 2 * chart.bits, pitch_of(tiles - diagonal)
    outer, inner = (pitch, side * pitch) if way == BY_ROWS else (side * pitch, pitch)
    for lane in range(strip.first, strip.stop, LANES):
        slab, sums = slab_at(chart, item, diagonal) + lane, zero_vector_of(values)
        for cell in range(slab, slab + area * pitch, 2 * pitch):
            sums += vector_at(values, cell) + vector_at(values, cell + pitch)
        live = live_bits(sums)
        for major in range(side if live else 0):
            for minor in range(0, side, LANES):
                cells = values, slab + major * outer + minor * inner, inner, 1
                _transpose((work.spare, major * side + minor, area, 1), cells, False)
        for place in range(min(LANES, tiles - diagonal - lane)):
            row, column = lane + place, lane + place + diagonal
            tile = (
                _in_row(tiles, panel, row, column)
                if way == BY_ROWS
                else _in_column(tiles, panel, row, column)
            )
            work.is_live[tile] = live >> place & 1
            for at in range(0, area * work.is_live[tile], LANES):
                put(work.panels, tile * area + at, vector_at(work.spare, place * area + at))


@step
def _in_row(tiles: int, panel: int, row: int, column: int) -> int:
    """A tile's place among all the panels' tiles. None is on the first diagonal."""
    return (panel * tiles * (tiles - 1) + row * (2 * tiles - row - 1)) // 2 + column - row - 1


@step
def _in_column(tiles: int, panel: int, row: int, column: int) -> int:
    return (panel * tiles * (tiles - 1) + column * (column - 1)) // 2 + row


@primitive
def _transpose(_: Any, target: Any, source: Any, keep: Any) -> Any:
    """Transpose one square of vectors, and add what the target holds if `keep`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, own = (Operand(context, builder, signature.args[i], args[i]) for i in range(2))
        rows, half = [own.load(row, 0) for row in range(LANES)], LANES // 2
        # Interleaving the two halves of the rows, log₂ n times over, transposes them.
        orders = [[at + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for at in (0, half)]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [select_lanes(builder, order, *pair) for pair in pairs for order in orders]
        for row, vector in enumerate(rows):
            kept = builder.select(args[2], builder.fadd(vector, to.load(row, 0)), vector)
            builder.store(kept, to.address(row, 0), align=8)

    return types.void(target, source, types.boolean), emit
