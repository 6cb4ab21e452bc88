"""One sentence's inside and outside weights, for every label or symbol and every span."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Query, Result, SpanValues, Want
from pcfgkit.engines.executor import for_each
from pcfgkit.errors import UsageError
from pcfgkit.inference.posteriors import numbered_labels
from pcfgkit.model.arrays import Floats
from pcfgkit.model.corpus import Sentence, words_of
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.markov import bears, is_markovized
from pcfgkit.model.uses import expected_uses
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import over, times, to_float, to_log, wide, wide_sum_by


class Cell(NamedTuple):
    symbol: str
    start: int
    end: int
    log_inside: float
    log_outside: float
    posterior: float


class Chart:
    """Each method takes a label or a nonterminal, and the span `words[start:end]`.

    The plain values may round to 0 or infinity where their logs do not.
    """

    def __init__(self, grammar: Grammar, words: Sentence, *, symbols: bool = False) -> None:
        self.grammar, self.words = grammar, words_of(words)
        self._is_labelled = not symbols and is_markovized(grammar.table)
        fill = _label_values if self._is_labelled else _symbol_values
        self._inside, self._outside, self.log_prob = fill(grammar, self.words)
        self._total, self._numbers = _wide_exp(self.log_prob), dict(zip(self.labels, count()))

    @property
    def labels(self) -> tuple[str, ...]:
        """What `cells` lists: the treebank's labels, or the grammar's nonterminals."""
        table = self.grammar.table
        return numbered_labels(table)[0] if self._is_labelled else table.nonterminals

    @cached_property
    def by_symbol(self) -> "Chart":
        """The chart of the grammar's own nonterminals, hidden ones included."""
        return Chart(self.grammar, self.words, symbols=True) if self._is_labelled else self

    def inside(self, symbol: str, start: int, end: int) -> float:
        """β: the weight with which the symbol derives the span's words."""
        return float(to_float(self._values(symbol, start, end)[0])[0])

    def outside(self, symbol: str, start: int, end: int) -> float:
        """α: the weight of deriving the other words, with the symbol in the span's place."""
        return float(to_float(self._true_outside(symbol, start, end))[0])

    def log_inside(self, symbol: str, start: int, end: int) -> float:
        return float(to_log(self._values(symbol, start, end)[0])[0])

    def log_outside(self, symbol: str, start: int, end: int) -> float:
        return float(to_log(self._true_outside(symbol, start, end))[0])

    def posterior(self, symbol: str, start: int, end: int) -> float:
        """α·β/Z: the expected number of such nodes, which a unary cycle can push above 1."""
        return float(self._posteriors(*self._values(symbol, start, end))[0])

    def cells(self) -> Iterator[Cell]:
        """Every symbol and span with an inside or outside weight, by width and then start."""
        names = self.labels
        for width in range(1, len(self.words) + 1):
            inside, outside = (each.diagonal(width).T for each in (self._inside, self._outside))
            live = (inside["mantissa"] > 0) | (outside["mantissa"] > 0)
            inside, outside = inside[live], outside[live]
            columns = (
                *np.nonzero(live),
                to_log(inside),
                to_log(outside),
                self._posteriors(inside, outside),
            )
            for start, symbol, *values in zip(*(each.tolist() for each in columns), strict=True):
                yield Cell(names[symbol], start, start + width, *values)

    def _posteriors(self, inside: Values, outside: Values) -> Floats:
        if self.log_prob == -math.inf:
            return np.zeros(len(inside))
        return to_float(over(times(inside, outside), self._total))

    def _values(self, symbol: str, start: int, end: int) -> tuple[Values, Values]:
        number = self._numbers.get(symbol)
        if number is None:
            if symbol in self.grammar.table.nonterminal_index:
                return self.by_symbol._values(symbol, start, end)
            raise UsageError(
                f"{symbol!r} is not in the grammar; use one of chart.labels or grammar.nonterminals"
            )
        if not 0 <= start < end <= len(self.words):
            raise UsageError(
                f"({start}, {end}) is not a span of this sentence; "
                f"use 0 ≤ start < end ≤ {len(self.words)}, as in words[start:end]"
            )
        index = start, end, slice(number, number + 1)
        return self._inside[index], self._outside[index]

    def _true_outside(self, symbol: str, start: int, end: int) -> Values:
        """A label that only names one symbol has its α, even where it is in no tree."""
        outside, table = self._values(symbol, start, end)[1], self.grammar.table
        is_own_name = symbol in table.nonterminal_index and bears(table, symbol).sum() == 1
        if self._is_labelled and is_own_name and not outside["mantissa"][0]:
            return self.by_symbol._values(symbol, start, end)[1]
        return outside


def _wide_exp(log: float) -> Values:
    power = round(log / math.log(2)) if log > -math.inf else 0
    return wide([math.exp(log - power * math.log(2))], power)


def _filled(grammar: Grammar, words: tuple[str, ...], query: Query) -> tuple[SpanValues, float]:
    def read(result: Result, *_: object) -> list[tuple[SpanValues, float]]:
        return [(result.spans[0], float(result.log_probs[0]))]

    encoded = encode(grammar.table, [words], keep_all=True)
    [found] = for_each(grammar, encoded, query._replace(wide=True), read, 1)
    assert found is not None
    return found


def _quotient(weights: Values, inside: Values) -> Values:
    return over(weights, np.where(inside["mantissa"] > 0, inside, wide([1.0])))


def _symbol_values(grammar: Grammar, words: tuple[str, ...]) -> tuple[Values, Values, float]:
    """β and α as wide values by [start, end, nonterminal], and ln Z."""
    [batch], size = encode(grammar.table, [words], keep_all=True).batches, len(grammar.nonterminals)
    is_free = not (batch.brackets or batch.spans)
    want = Want.SPAN_INSIDES | (Want.SPAN_OUTSIDES if is_free else Want.SPAN_POSTERIORS)
    spans, log = _filled(grammar, words, Query(want, np.arange(size), size))
    if is_free:
        return spans.inside, spans.outside, log
    return spans.inside, _quotient(times(wide(spans.posteriors), _wide_exp(log)), spans.inside), log


@per_grammar
def _shares(grammar: Grammar) -> Floats:
    """Each nonterminal's part of the expected uses of its label."""
    label, uses = numbered_labels(grammar.table)[1] + 1, expected_uses(grammar)
    return np.asarray(uses / np.bincount(label, uses)[label])


def _label_values(grammar: Grammar, words: tuple[str, ...]) -> tuple[Values, Values, float]:
    """The same by label, from the quick outside pass that skips whatever is in no tree."""
    labels, label = numbered_labels(grammar.table)
    shown = np.flatnonzero(label >= 0)
    own = np.where(label >= 0, np.cumsum(label >= 0) - 1, -1)
    query = Query(Want.SPAN_INSIDES | Want.SPAN_POSTERIORS, label, len(shown), own)
    spans, log = _filled(grammar, words, query)
    start, end, symbol = live = np.nonzero(spans.inside["mantissa"])
    shape = *spans.inside.shape[:2], len(labels)
    places = np.ravel_multi_index((start, end, label[shown[symbol]]), shape)
    terms = times(spans.inside[live], wide(_shares(grammar)[shown[symbol]]))
    inside = wide_sum_by(places, terms, math.prod(shape)).reshape(shape)
    joint = times(wide(spans.posteriors[..., : len(labels)]), _wide_exp(log))
    return inside, _quotient(joint, inside), log


@takes_grammar
def chart(grammar: Grammar, words: Sentence, *, symbols: bool = False) -> Chart:
    """The full chart of one sentence. Outside weights are true even where inside ones are 0.

    With brackets or span weights, α is the posterior times Z over β, and so 0 wherever β is. So it
    is for a label of a grammar from `extract` or `refine`, whose β is the mean of its symbols',
    weighted by how often the grammar uses each. `symbols` asks for those symbols instead.
    """
    return Chart(grammar, words, symbols=symbols)
