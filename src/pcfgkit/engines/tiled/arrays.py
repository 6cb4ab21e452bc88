"""The tiled kernel's grammar, and where its weights are in memory.

A slab holds one item's tiles on one diagonal, with a row for each cell of a tile and a lane for
each tile. Zeros lie between the rows, for reads that are shifted past the ends of the sentence.
A factor is laid out likewise, with a row for each position within a tile.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.analysis.closure import Closure
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.runtime.scratch import Request
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Vector, filler, loader, put

vector_at = loader(LANES)
zero_vector_of = filler("zero", LANES)
one_vector_of = filler("one", LANES)

LONGEST_FLANK = 8
"""The side of the smallest tile, so that a flank reaches no further than the next one."""
_RECENT = 3  # The diagonals that a flank can touch.


def _record(fields: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for name in fields.split()])


PRODUCT = _record("target left right")
FLANK = _record("target source before after left right")
"""Also a leaf or a link. `before` and `after` count tags; `left` and `right` name factors."""
TERM = _record("factor shift first stop")
"""Adds to a factor, at x + shift, a weight times that of `tags[first:stop]` from position x on."""


class Program(NamedTuple):
    """The first items are the phrasal symbols, and the first factors what each symbol emits.

    Item x's adjoint is item `items` + x, and likewise for factors.
    """

    items: int
    factors: int
    products: NDArray[Any]
    leaves: NDArray[Any]
    flanks: NDArray[Any]
    links: NDArray[Any]
    terms: NDArray[Any]
    tags: Ints
    panels: Ints  # As [pass, item or adjoint, by rows or columns]: its place among them, or -1.
    # The lengths from which tiles are larger. They read the chart less often, but fill fewer lanes.
    doublings: tuple[int, int] = 640, 6000


class TiledGrammar(NamedTuple):
    program: Program
    phrasal: int
    weights: Floats  # Per term.
    steps: Closure  # What a cell's items add to each other, through links and unary chains.


class Scratch(NamedTuple):
    values: Floats  # The factors, their adjoints, and then the slabs.
    slabs: Ints  # Where each item's slab for each diagonal starts.
    panels: Floats  # Whole tiles of the items in products, by rows or by columns of the chart.
    is_live: Bools  # Per tile there, whether it has any weight. If not, it is left unwritten.
    has_weight: Bools  # Per diagonal and vector of tiles, whether any item has inside weight.
    spare: Floats  # For each thread, a tile per lane and then a square of vectors.


class Chart(NamedTuple):
    values: Floats
    slabs: Ints
    bits: int  # A tile's side is 2^bits.
    tiles: int  # On the first diagonal.


class Strip(NamedTuple):
    """Lanes `first:stop` of a diagonal, in whole vectors."""

    diagonal: int
    first: int
    stop: int


@step
def tile_bits(program: Program, length: int) -> int:
    return 3 + (length >= program.doublings[0]) + (length >= program.doublings[1])


@step
def pitch_of(tiles: int) -> int:
    """A row's length: an odd number of vectors, so that rows do not compete for cache sets."""
    return ((tiles + 2 * LANES - 1) // LANES | 1) * LANES


@step
def slab_at(chart: Chart, item: int, diagonal: int) -> int:
    slab: int = chart.slabs[np.uint64(item * chart.tiles + diagonal)]
    return slab


@step
def cell_at(chart: Chart, item: int, start: int, end: int) -> int:
    """Where a span's weight is. Each later lane has the span that is one tile further on."""
    bits, mask = chart.bits, (1 << chart.bits) - 1
    row, diagonal = ((start & mask) << bits) + (end & mask), (end >> bits) - (start >> bits)
    return slab_at(chart, item, diagonal) + row * pitch_of(chart.tiles - diagonal) + (start >> bits)


@step
def factor_at(chart: Chart, factor: int, position: int) -> int:
    row = (factor << chart.bits) + (position & ((1 << chart.bits) - 1))
    return row * pitch_of(chart.tiles) + (position >> chart.bits)


@step
def flag_at(chart: Chart, diagonal: int, lane: int) -> int:
    """A vector's place in `has_weight`. Each diagonal has one to spare."""
    return diagonal * (chart.tiles // LANES + 2) + lane // LANES


@step
def add_vector(values: Floats, at: int, more: Vector) -> None:
    put(values, at, vector_at(values, at) + more)


@step
def place_slabs(program: Program, chart: Chart, outside: bool) -> None:
    """Unless the outside pass will read it, an item keeps only its first and latest diagonals."""
    used = factor_at(chart, 2 * program.factors, 0)
    for item in range(program.items * (1 + outside)):
        for diagonal in range(chart.tiles):
            at = item * chart.tiles + diagonal
            if diagonal <= _RECENT or (outside and item < program.items):
                chart.slabs[at] = used + LANES
                used += LANES + (pitch_of(chart.tiles - diagonal) << 2 * chart.bits)
            else:
                chart.slabs[at] = chart.slabs[at - _RECENT]


def scratch_requests(program: Program, length: int, outside: bool, threads: int) -> list[Request]:
    """Room for any sentence up to this length."""
    side, value = 1 << tile_bits(program, length), np.dtype(np.float64)
    tiles, most_tiles = length // side + 1, length // LONGEST_FLANK + 1
    widest = tiles + 3 * LANES + 1
    slabs = program.items * ((_RECENT + 1) * widest + outside * tiles * (widest - tiles // 2))
    panels = int(program.panels[int(outside)].max()) + 1
    return [
        (2 * program.factors * side * widest + side**2 * slabs, value),
        (2 * program.items * most_tiles, np.dtype(np.int64)),
        (panels * (side * tiles) ** 2 // 2, value),
        (panels * most_tiles**2 // 2, np.dtype(bool)),
        (most_tiles * (most_tiles // LANES + 2), np.dtype(bool)),
        (threads * LANES * (side**2 + LANES), value),
    ]
