"""The best tree under a full table of binary rules, in log weights with vectors over parents.

    δ_A(i, j) = max_BC w(A → B C) · max_m δ_B(i, m) · δ_C(m, j)

A child of one word is taken out of that: each word's rules are maximised once, over the symbols
that emit it. The walk down finds each choice again, and of equal ones takes the first.
"""

import math
from typing import NamedTuple

from pcfgkit.kernels.batch import Job, Lexicon
from pcfgkit.kernels.jit import step
from pcfgkit.kernels.packs import (
    TILE,
    Values,
    add_scaled,
    clear,
    padded,
    put,
    tile_at,
    value_at,
    zero_tile_of,
)
from pcfgkit.kernels.sparse.backtrace import WORD, Found
from pcfgkit.model.arrays import Ints

SPANS = 4
"""This many spans share each load of the rules."""


class Table(NamedTuple):
    """Phrasal symbols come before tags. A rule may be `WORD`, for none."""

    phrasal: int
    symbols: int
    weights: Values  # As [left, right, parent], with the parents padded to whole tiles.
    rules: Ints  # In the same places.
    root_weights: Values  # Per symbol.
    root_rules: Ints
    lexicon: Lexicon
    entry_rules: Ints


class Cells(NamedTuple):
    spans: Values  # See `_cell`.
    as_left: Values  # The rules with a word as their left child, as [word, right, parent].
    as_right: Values  # As [word, left, parent], for phrasal siblings.
    pairs: Values  # The maxima over m, as [span, left, right].
    stack: Ints  # The symbol, start and end of each node that is still to be expanded.


def dense_best_trees(table: Table, job: Job, cells: Cells, found: Found) -> None:
    """`found.rules` needs three places per word."""
    count = 0
    for sentence in range(len(found.log_probs)):
        words = job.tokens[job.offsets[sentence] : job.offsets[sentence + 1]]
        for start, word in enumerate(words):
            _read(table, cells, start, word)
        for width in range(2, len(words) + 1):
            for start in range(0, len(words) - width + 1, SPANS):
                if job.stop[0]:
                    return
                _fill(table, cells, start, width, min(SPANS, len(words) - width + 1 - start))
        best, root = -math.inf, 0
        for symbol in range(_extent(table, len(words))):
            log = cells.spans[_cell(table, 0, len(words)) + symbol]["log"]
            if log + table.root_weights[symbol]["log"] > best:
                best, root = log + table.root_weights[symbol]["log"], symbol
        if best > -math.inf:
            count = _walk(table, cells, words, root, found.rules, count)
        found.log_probs[sentence], found.ends[sentence] = best, count


@step
def _cell(table: Table, start: int, end: int) -> int:
    return (end * (end - 1) // 2 + start) * padded(table.symbols)


@step
def _extent(table: Table, width: int) -> int:
    """How many leading symbols can cover this many words."""
    return table.phrasal if width > 1 else table.symbols * width


@step
def _read(table: Table, cells: Cells, start: int, word: int) -> None:
    lexicon, parents, cell = table.lexicon, padded(table.phrasal), _cell(table, start, start + 1)
    by_right, by_left = table.symbols * parents, table.phrasal * parents
    clear(cells.spans, cell, table.symbols)
    clear(cells.as_left, start * by_right, by_right)
    clear(cells.as_right, start * by_left, by_left)
    for entry in range(lexicon.start[word], lexicon.start[word + 1]):
        symbol, weight = lexicon.symbol[entry], value_at(lexicon.weight, entry)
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
        after, before = _cell(table, start + 1, end), _cell(table, start, end - 1)
        for lane in range(0, parents, TILE):
            best = zero_tile_of(spans)
            for right in range(_extent(table, width - 1)):
                rules = (start * table.symbols + right) * parents + lane
                best += value_at(spans, after + right) * tile_at(cells.as_left, rules)
            for left in range(table.phrasal * (width > 2)):
                rules = ((end - 1) * table.phrasal + left) * parents + lane
                best += value_at(spans, before + left) * tile_at(cells.as_right, rules)
            put(spans, _cell(table, start, end) + lane, best)
    if width > 3:
        for span in range(count):
            _pair_up(table, cells, span, first + span, first + span + width)
        _apply_rules(table, cells, first, width, count)


@step
def _pair_up(table: Table, cells: Cells, span: int, start: int, end: int) -> None:
    spans, pitch = cells.spans, padded(table.phrasal)
    for left in range(table.phrasal):
        for lane in range(0, pitch, TILE):
            best = zero_tile_of(spans)
            for middle in range(start + 2, end - 1):
                right = tile_at(spans, _cell(table, middle, end) + lane)
                best += value_at(spans, _cell(table, start, middle) + left) * right
            put(cells.pairs, (span * table.phrasal + left) * pitch + lane, best)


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
            for span, best in enumerate((a, b, c, d)):
                if span < count:
                    to = _cell(table, first + span, first + span + width) + lane
                    put(cells.spans, to, tile_at(cells.spans, to) + best)


@step
def _walk(table: Table, cells: Cells, words: Ints, root: int, out: Ints, count: int) -> int:
    """Write the tree at `out[count:]`, and return where it ends."""
    stack, lexicon, top = cells.stack, table.lexicon, 3
    stack[0], stack[1], stack[2] = root, 0, len(words)
    out[count] = table.root_rules[root]
    count += int(out[count] != WORD)
    while top:
        top -= 3
        symbol, start, end = stack[top], stack[top + 1], stack[top + 2]
        if end > start + 1:
            left, right, middle = _best_split(table, cells.spans, symbol, start, end)
            out[count] = table.rules[
                (left * table.symbols + right) * padded(table.phrasal) + symbol
            ]
            stack[top], stack[top + 1], stack[top + 2] = right, middle, end
            stack[top + 3], stack[top + 4], stack[top + 5] = left, start, middle
            top += 6
        else:
            entry = lexicon.start[words[start]] + 0
            while lexicon.symbol[entry] != symbol:
                entry += 1
            out[count] = table.entry_rules[entry]
            count += int(out[count] != WORD)
            out[count] = WORD
        count += 1
    return count


@step
def _best_split(
    table: Table, spans: Values, parent: int, start: int, end: int
) -> tuple[int, int, int]:
    best, choice, parents = -math.inf, (0, 0, 0), padded(table.phrasal)
    for middle in range(start + 1, end):
        before, after = _cell(table, start, middle), _cell(table, middle, end)
        for left in range(_extent(table, middle - start)):
            own = spans[before + left]["log"]
            for right in range(_extent(table, end - middle) * (own > -math.inf)):
                rule = table.weights[(left * table.symbols + right) * parents + parent]["log"]
                log = own + spans[after + right]["log"] + rule
                if log > best:
                    best, choice = log, (left, right, middle)
    return choice
