"""One sentence's inside and outside weights, for every symbol and span."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import for_each
from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Floats
from pcfgkit.model.corpus import Sentence, words_of
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import over, times, to_float, to_log, wide


class Cell(NamedTuple):
    symbol: str
    start: int
    end: int
    log_inside: float
    log_outside: float
    posterior: float


class Chart:
    """Each method takes a nonterminal and the span `words[start:end]`.

    The plain values may round to 0 or infinity where their logs do not.
    """

    def __init__(
        self, grammar: Grammar, words: tuple[str, ...], inside: Values, outside: Values, log: float
    ) -> None:
        """`inside` and `outside` are wide values, indexed by [start, end, nonterminal]."""
        self.grammar, self.words, self.log_prob = grammar, words, log
        self._inside, self._outside, self._total = inside, outside, _wide_exp(log)

    def inside(self, symbol: str, start: int, end: int) -> float:
        """β: the weight with which the symbol derives the span's words."""
        return float(to_float(self._inside[self._index(symbol, start, end)])[0])

    def outside(self, symbol: str, start: int, end: int) -> float:
        """α: the weight of deriving the other words, with the symbol in the span's place."""
        return float(to_float(self._outside[self._index(symbol, start, end)])[0])

    def log_inside(self, symbol: str, start: int, end: int) -> float:
        return float(to_log(self._inside[self._index(symbol, start, end)])[0])

    def log_outside(self, symbol: str, start: int, end: int) -> float:
        return float(to_log(self._outside[self._index(symbol, start, end)])[0])

    def posterior(self, symbol: str, start: int, end: int) -> float:
        """α·β/Z: the expected number of such nodes, which a unary cycle can push above 1."""
        index = self._index(symbol, start, end)
        return float(self._posteriors(self._inside[index], self._outside[index])[0])

    def cells(self) -> Iterator[Cell]:
        """Every symbol and span with an inside or outside weight, by width and then start."""
        names = self.grammar.nonterminals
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

    def _index(self, symbol: str, start: int, end: int) -> tuple[int, int, slice]:
        number = self.grammar.table.nonterminal_index.get(symbol)
        if number is None:
            raise UsageError(f"{symbol!r} is not in the grammar; use one of grammar.nonterminals")
        if not 0 <= start < end <= len(self.words):
            raise UsageError(
                f"({start}, {end}) is not a span of this sentence; "
                f"use 0 ≤ start < end ≤ {len(self.words)}, as in words[start:end]"
            )
        return start, end, slice(number, number + 1)


def _wide_exp(log: float) -> Values:
    power = round(log / math.log(2)) if log > -math.inf else 0
    return wide([math.exp(log - power * math.log(2))], power)


@takes_grammar
def chart(grammar: Grammar, words: Sentence) -> Chart:
    """The full chart of one sentence. Outside weights are true even where inside ones are 0.

    With brackets or span weights, α is the posterior times Z over β, and so 0 wherever β is.
    """
    words = words_of(words)
    encoded, size = encode(grammar.table, [words], keep_all=True), len(grammar.nonterminals)
    is_free = not (encoded.batches[0].brackets or encoded.batches[0].spans)
    want = Want.SPAN_INSIDES | (Want.SPAN_OUTSIDES if is_free else Want.SPAN_POSTERIORS)

    def read(result: Result, *_: object) -> list[Chart]:
        [(posteriors, inside, outside, _)], [log] = result.spans, result.log_probs.tolist()
        if not is_free:
            divisor = np.where(inside["mantissa"] > 0, inside, wide([1.0]))
            outside = over(times(wide(posteriors), _wide_exp(log)), divisor)
        return [Chart(grammar, words, inside, outside, log)]

    [found] = for_each(grammar, encoded, Query(want, np.arange(size), size, wide=True), read, 1)
    assert found is not None
    return found
