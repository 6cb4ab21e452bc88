"""One sentence's chart."""

from typing import NamedTuple

from pcfgkit.analysis.closure import Closure, close
from pcfgkit.engines.job import Job, Spans, leaf_weight
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    TILE,
    Values,
    add_scaled,
    add_value,
    clear,
    live_bits,
    padded,
    put,
    tile_at,
    value_at,
    zero_tile_of,
)

SPANS = 4
"""This many spans share each load of the rules."""


class SpanGrammar(NamedTuple):
    """Phrasal symbols come before tags, and the words of longer rules are last."""

    phrasal: int
    nodes: int  # How many symbols are not such words.
    symbols: int
    skipped: int  # What to take from a lexicon's symbols: 1 if the root is apart.
    weights: Values  # As [left, right, parent], with the parents padded to whole tiles.
    root_weights: Values  # Per symbol.
    word_closure: Closure  # Of the unary rules,
    closure: Closure  # and of those with a phrasal child.


class SpanChart(NamedTuple):
    inside: Values  # β. See `cell_at`.
    feet: Values  # β before unary rules. If there are none, it is the same array.
    as_left: Values  # The rules with a word as their left child, as [word, right, parent].
    as_right: Values  # As [word, left, parent], for phrasal siblings.
    pairs: Values  # The sums over m, as [span, left, right].


@step
def fill_chart(
    grammar: SpanGrammar, job: Job, spans: Spans, chart: SpanChart, sentence: int
) -> None:
    first, length = job.offsets[sentence], job.offsets[sentence + 1] - job.offsets[sentence]
    needs_finishing = spans.labels > 0 or len(grammar.word_closure.target) > 0
    clear(chart.pairs, 0, len(chart.pairs))
    for start in range(length):
        cell, word = cell_at(grammar, start, start + 1), job.tokens[first + start]
        clear(chart.inside, cell, grammar.symbols)
        for entry in range(job.lexicon.start[word], job.lexicon.start[word + 1]):
            symbol = job.lexicon.symbol[entry] - grammar.skipped
            add_value(chart.inside, cell + symbol, leaf_weight(job, first + start, entry))
        _finish(grammar, spans, chart, sentence, start, start + 1)
        _sum_over_word(grammar, chart, start)
    for width in range(2, length + 1):
        for start in range(0, length - width + 1, SPANS):
            if job.stop[0]:
                return
            count = min(SPANS, length - width + 1 - start)
            _fill(grammar, chart, start, width, count)
            for own in range(start, start + count * needs_finishing):
                _finish(grammar, spans, chart, sentence, own, own + width)


@step
def cell_at(grammar: SpanGrammar, start: int, end: int) -> int:
    return (end * (end - 1) // 2 + start) * padded(grammar.symbols)


@step
def extent(grammar: SpanGrammar, width: int) -> int:
    """How many leading symbols can cover this many words."""
    return grammar.phrasal if width > 1 else grammar.symbols * width


@step
def _finish(
    grammar: SpanGrammar, spans: Spans, chart: SpanChart, sentence: int, start: int, end: int
) -> None:
    """Multiply a cell by its span's weight, or by one per phrasal symbol, and add unary chains."""
    beta, cell, size = chart.inside, cell_at(grammar, start, end), extent(grammar, end - start)
    if spans.labels:
        at = (spans.first[sentence] + start * spans.side[sentence] + end) * spans.labels
        for symbol in range(min(size, grammar.nodes)):
            weight = value_at(spans.weights, at + min(symbol, spans.labels - 1))
            put(beta, cell + symbol, value_at(beta, cell + symbol) * weight)
    if len(grammar.word_closure.target):
        for at in range(cell, cell + size, TILE):
            put(chart.feet, at, tile_at(beta, at))
        close(grammar.closure if end > start + 1 else grammar.word_closure, beta[cell:])


@step
def _sum_over_word(grammar: SpanGrammar, chart: SpanChart, start: int) -> None:
    parents, cell = padded(grammar.phrasal), cell_at(grammar, start, start + 1)
    by_right, by_left = grammar.symbols * parents, grammar.phrasal * parents
    clear(chart.as_left, start * by_right, by_right)
    clear(chart.as_right, start * by_left, by_left)
    for symbol in range(grammar.symbols):
        beta = value_at(chart.inside, cell + symbol)
        if not live_bits(beta):
            continue
        add_scaled(
            chart.as_left, start * by_right, beta, grammar.weights, symbol * by_right, by_right
        )
        for left in range(grammar.phrasal):
            to, rules = start * by_left + left * parents, left * by_right + symbol * parents
            add_scaled(chart.as_right, to, beta, grammar.weights, rules, parents)


@step
def _fill(grammar: SpanGrammar, chart: SpanChart, first: int, width: int, count: int) -> None:
    """The chart of `count` spans of one width, from the one that starts at `first`."""
    beta, parents = chart.inside, padded(grammar.phrasal)
    for start in range(first, first + count):
        end = start + width
        after, before = cell_at(grammar, start + 1, end), cell_at(grammar, start, end - 1)
        for lane in range(0, parents, TILE):
            sums = zero_tile_of(beta)
            for right in range(extent(grammar, width - 1)):
                rules = (start * grammar.symbols + right) * parents + lane
                sums += value_at(beta, after + right) * tile_at(chart.as_left, rules)
            for left in range(grammar.phrasal * (width > 2)):
                rules = ((end - 1) * grammar.phrasal + left) * parents + lane
                sums += value_at(beta, before + left) * tile_at(chart.as_right, rules)
            put(beta, cell_at(grammar, start, end) + lane, sums)
    if width > 3:
        for span in range(count):
            _pair_up(grammar, chart, span, first + span, first + span + width)
        _apply_rules(grammar, chart, first, width, count)


@step
def _pair_up(grammar: SpanGrammar, chart: SpanChart, span: int, start: int, end: int) -> None:
    beta, pitch = chart.inside, padded(grammar.phrasal)
    for left in range(grammar.phrasal):
        for lane in range(0, pitch, TILE):
            sums = zero_tile_of(beta)
            for middle in range(start + 2, end - 1):
                right = tile_at(beta, cell_at(grammar, middle, end) + lane)
                sums += value_at(beta, cell_at(grammar, start, middle) + left) * right
            put(chart.pairs, (span * grammar.phrasal + left) * pitch + lane, sums)


@step
def _apply_rules(
    grammar: SpanGrammar, chart: SpanChart, first: int, width: int, count: int
) -> None:
    """It works on `SPANS` rows of pairs, and drops the results of those past `count`."""
    pairs, pitch = chart.pairs, padded(grammar.phrasal)
    size = grammar.phrasal * pitch
    for left in range(grammar.phrasal):
        for lane in range(0, pitch, TILE):
            a = b = c = d = zero_tile_of(pairs)
            for right in range(grammar.phrasal):
                at = left * pitch + right
                rules = tile_at(grammar.weights, (left * grammar.symbols + right) * pitch + lane)
                a += value_at(pairs, at) * rules
                b += value_at(pairs, at + size) * rules
                c += value_at(pairs, at + 2 * size) * rules
                d += value_at(pairs, at + 3 * size) * rules
            for span, sums in enumerate((a, b, c, d)):
                if span < count:
                    to = cell_at(grammar, first + span, first + span + width) + lane
                    put(chart.inside, to, tile_at(chart.inside, to) + sums)


def dense_chart(grammar: SpanGrammar, job: Job, spans: Spans, chart: SpanChart) -> None:
    """For a job of one sentence."""
    fill_chart(grammar, job, spans, chart, 0)
