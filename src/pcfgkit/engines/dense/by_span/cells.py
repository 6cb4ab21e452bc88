"""One sentence's chart."""

from typing import NamedTuple

from pcfgkit.engines.job import Job, Lexicon
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    TILE,
    Values,
    Vector,
    add_scaled,
    clear,
    padded,
    put,
    tile_at,
    value_at,
    zero_tile_of,
)

SPANS = 4
"""This many spans share each load of the rules."""


class Table(NamedTuple):
    """Phrasal symbols come before tags."""

    phrasal: int
    symbols: int
    weights: Values  # As [left, right, parent], with the parents padded to whole tiles.
    root_weights: Values  # Per symbol.
    lexicon: Lexicon


class Cells(NamedTuple):
    spans: Values  # See `cell_at`.
    as_left: Values  # The rules with a word as their left child, as [word, right, parent].
    as_right: Values  # As [word, left, parent], for phrasal siblings.
    pairs: Values  # The sums over m, as [span, left, right].


@step
def fill_chart(table: Table, job: Job, cells: Cells, first: int, length: int) -> None:
    """For the sentence whose first token this is."""
    clear(cells.pairs, 0, len(cells.pairs))
    for start in range(length):
        _read(table, cells, start, job.tokens[first + start], value_at(job.scales, first + start))
    for width in range(2, length + 1):
        for start in range(0, length - width + 1, SPANS):
            if job.stop[0]:
                return
            _fill(table, cells, start, width, min(SPANS, length - width + 1 - start))


@step
def cell_at(table: Table, start: int, end: int) -> int:
    return (end * (end - 1) // 2 + start) * padded(table.symbols)


@step
def extent(table: Table, width: int) -> int:
    """How many leading symbols can cover this many words."""
    return table.phrasal if width > 1 else table.symbols * width


@step
def _read(table: Table, cells: Cells, start: int, word: int, scale: Vector) -> None:
    lexicon, parents, cell = table.lexicon, padded(table.phrasal), cell_at(table, start, start + 1)
    by_right, by_left = table.symbols * parents, table.phrasal * parents
    clear(cells.spans, cell, table.symbols)
    clear(cells.as_left, start * by_right, by_right)
    clear(cells.as_right, start * by_left, by_left)
    for entry in range(lexicon.start[word], lexicon.start[word + 1]):
        symbol, weight = lexicon.symbol[entry], value_at(lexicon.weight, entry) * scale
        put(cells.spans, cell + symbol, weight)
        add_scaled(
            cells.as_left, start * by_right, weight, table.weights, symbol * by_right, by_right
        )
        for left in range(table.phrasal):
            to, rules = start * by_left + left * parents, left * by_right + symbol * parents
            add_scaled(cells.as_right, to, weight, table.weights, rules, parents)


@step
def _fill(table: Table, cells: Cells, first: int, width: int, count: int) -> None:
    """The cells of `count` spans of one width, from the one that starts at `first`."""
    spans, parents = cells.spans, padded(table.phrasal)
    for start in range(first, first + count):
        end = start + width
        after, before = cell_at(table, start + 1, end), cell_at(table, start, end - 1)
        for lane in range(0, parents, TILE):
            sums = zero_tile_of(spans)
            for right in range(extent(table, width - 1)):
                rules = (start * table.symbols + right) * parents + lane
                sums += value_at(spans, after + right) * tile_at(cells.as_left, rules)
            for left in range(table.phrasal * (width > 2)):
                rules = ((end - 1) * table.phrasal + left) * parents + lane
                sums += value_at(spans, before + left) * tile_at(cells.as_right, rules)
            put(spans, cell_at(table, start, end) + lane, sums)
    if width > 3:
        for span in range(count):
            _pair_up(table, cells, span, first + span, first + span + width)
        _apply_rules(table, cells, first, width, count)


@step
def _pair_up(table: Table, cells: Cells, span: int, start: int, end: int) -> None:
    spans, pitch = cells.spans, padded(table.phrasal)
    for left in range(table.phrasal):
        for lane in range(0, pitch, TILE):
            sums = zero_tile_of(spans)
            for middle in range(start + 2, end - 1):
                right = tile_at(spans, cell_at(table, middle, end) + lane)
                sums += value_at(spans, cell_at(table, start, middle) + left) * right
            put(cells.pairs, (span * table.phrasal + left) * pitch + lane, sums)


@step
def _apply_rules(table: Table, cells: Cells, first: int, width: int, count: int) -> None:
    """It works on `SPANS` rows of pairs, and drops the results of those past `count`."""
    pairs, pitch = cells.pairs, padded(table.phrasal)
    size = table.phrasal * pitch
    for left in range(table.phrasal):
        for lane in range(0, pitch, TILE):
            a = b = c = d = zero_tile_of(pairs)
            for right in range(table.phrasal):
                at = left * pitch + right
                rules = tile_at(table.weights, (left * table.symbols + right) * pitch + lane)
                a += value_at(pairs, at) * rules
                b += value_at(pairs, at + size) * rules
                c += value_at(pairs, at + 2 * size) * rules
                d += value_at(pairs, at + 3 * size) * rules
            for span, sums in enumerate((a, b, c, d)):
                if span < count:
                    to = cell_at(table, first + span, first + span + width) + lane
                    put(cells.spans, to, tile_at(cells.spans, to) + sums)
