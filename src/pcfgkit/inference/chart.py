"""One sentence's inside and outside weights, for every symbol and span."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.batch import Batch, word_numbers
from pcfgkit.engines.charts import prepare
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.precision import Range
from pcfgkit.engines.sparse.plan import chart_view, filled
from pcfgkit.errors import LimitError, UsageError
from pcfgkit.model.arrays import Bools, Floats
from pcfgkit.model.corpus import Sentence, words_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.threads import run_alone
from pcfgkit.simd.packs import Values
from pcfgkit.simd.wide import over, times, to_float, to_log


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
        self, grammar: Grammar, words: tuple[str, ...], inside: Values, outside: Values
    ) -> None:
        """`inside` and `outside` are wide values, indexed by [end, nonterminal, start]."""
        self.grammar, self.words = grammar, words
        self._inside, self._outside = inside, outside
        self._total = inside[len(words), grammar.start_index, :1]
        self.log_prob = float(to_log(self._total)[0])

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
            inside, outside = (
                each.diagonal(-width, 0, 2).T for each in (self._inside, self._outside)
            )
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

    def _repr_svg_(self) -> str | None:
        from pcfgkit.viz.svg import chart_svg

        with suppress(LimitError):  # Jupyter then shows the plain repr.
            return chart_svg(self)
        return None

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
        return end, number, slice(start, start + 1)


def chart(grammar: Grammar, words: Sentence) -> Chart:
    """The full chart of one sentence. Outside weights are true even where inside ones are 0."""
    words = words_of(words)
    layout = Compiled.of(grammar).unpruned
    symbols, length = layout.symbols, len(words)
    tokens = word_numbers(grammar.table, words)
    batch = Batch(tokens % (len(grammar.words) + 1), np.array([0, length]), np.ones(1))
    arrays = layout.arrays(Range.WIDE)._replace(prune=False)

    def work(stop: Bools) -> Chart:
        job, report = prepare(symbols, batch, np.zeros_like(tokens), Range.WIDE, True, stop)
        with filled(arrays, job, report) as (_, rows):
            inside, outside = (
                chart_view(arrays, each, length)[:, symbols.of_nonterminal]
                for each in (rows.inside, rows.outside)
            )
        return Chart(grammar, words, inside, outside)

    return run_alone(work, 20 * float(layout.seconds(batch.lengths)[0]))
