"""One sentence's chart as a `Forest`.

A node has thousands of ways to split, so it picks its middle, then its left child, then its right.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pcfgkit.engines.base import WORD, Options, Step, ranked
from pcfgkit.engines.dense.by_span.backtrace import best_chains
from pcfgkit.engines.dense.by_span.cells import dense_chart
from pcfgkit.engines.dense.by_span.weights import SpanWeights, chart_for
from pcfgkit.engines.job import Job, Spans
from pcfgkit.engines.leaves import Leaves
from pcfgkit.engines.precision import logs_of
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values, padded


class DenseForest:
    """An item is (symbol, start, end), and then any middle and left child that it has picked."""

    root = ()

    def __init__(self, weights: SpanWeights, leaves: Leaves, job: Job, spans: Spans) -> None:
        self._weights, self._leaves, self._job = weights, leaves, job
        grammar, side = weights.arrays, len(job.tokens) + 1
        self._is_best = grammar.weights.dtype == BEST
        with chart_for(grammar, job) as chart:
            kernel(dense_chart, "best" if self._is_best else "wide")(grammar, job, spans, chart)
            self._beta = self._square(chart.inside)
            self._feet = self._beta if chart.feet is chart.inside else self._square(chart.feet)
        self._span_logs = logs_of(spans.weights) if spans.labels else np.zeros(side**2)
        self._options: dict[Any, Options] = {}
        self._roots = logs_of(grammar.root_weights) + self._beta[0, -1]
        self.log_weight = float(self._sum(self._roots[None])[0])

    def _square(self, cells: Values) -> Floats:
        """Logs as [start, end, symbol]."""
        (phrasal, _, size, *_), length = self._weights.arrays, len(self._job.tokens)
        ends, starts = np.nonzero(np.tri(length + 1, k=-1, dtype=bool))
        logs, cells = (
            np.full((length + 1, length + 1, size), -np.inf),
            cells.reshape(-1, padded(size)),
        )
        logs[starts, ends, :phrasal] = logs_of(cells[:, :phrasal])
        words = np.flatnonzero(ends == starts + 1)
        logs[starts[words], ends[words], phrasal:] = logs_of(cells[words, phrasal:size])
        return logs

    def _sum(self, logs: Floats) -> Floats:
        """Of each row."""
        top: Floats = logs.max(axis=1)
        if self._is_best:
            return top
        # With its largest term taken out, a row with any weight sums to 1 or more.
        terms = np.exp(logs - np.where(top > -np.inf, top, 0)[:, None])
        return top + np.log(terms.sum(axis=1).clip(min=1))  # type: ignore[no-any-return]

    def options(self, item: tuple[int, ...]) -> Options:
        if item not in self._options:
            ways = self._node if len(item) == 3 else self._children if item else self._top
            self._options[item] = ranked(*ways(*item))
        return self._options[item]

    def best(self, item: tuple[int, ...]) -> int:
        choices = self._weights.choices
        if len(item) != 3 or item[0] not in choices.unary_parent:
            return 0
        first_step = np.empty(self._weights.arrays.symbols, np.int64)
        with np.errstate(invalid="ignore"):
            best_chains(choices, self._feet[item[1:]].copy(), first_step)
        (logs, step), rule = self.options(item), first_step[item[0]]
        wanted = [] if rule < 0 else [choices.unary_codes[rule]]
        is_unary = set(choices.unary_codes.tolist()).intersection
        return next(at for at in range(len(logs)) if [*is_unary(step(at).codes)] == wanted)

    def _top(self) -> tuple[Floats, Callable[[int], Step]]:
        def step(symbol: int) -> Step:
            code = int(self._weights.choices.root_codes[symbol])
            return Step((code,) * (code != WORD), ((symbol, 0, len(self._job.tokens)),))

        return self._roots, step

    def _node(self, symbol: int, start: int, end: int) -> tuple[Floats, Callable[[int], Step]]:
        """Its entries or its middles, and then its unary rules."""
        grammar, choices, lexicon = self._weights.arrays, self._weights.choices, self._job.lexicon
        if end > start + 1:
            pairs = (
                self._beta[start, start + 1 : end, :, None] + self._beta[start + 1 : end, end, None]
            )
            logs = self._sum((pairs + self._weights.logs[symbol]).reshape(len(pairs), -1))
        else:
            first, last = lexicon.start[self._job.tokens[start] :][:2].tolist()
            is_own = lexicon.symbol[first:last] == symbol + grammar.skipped
            logs = np.where(is_own, logs_of(lexicon.weight[first:last]), -np.inf)
        feet = len(logs)
        if len(unary := np.flatnonzero(choices.unary_parent == symbol)):
            chains = choices.unary_logs[unary] + self._beta[start, end, choices.unary_child[unary]]
            logs = np.append(logs + self._span_logs[start * len(self._beta) + end], chains)

        def step(at: int) -> Step:
            if at >= feet:
                code, child = (
                    int(each[unary[at - feet]])
                    for each in (choices.unary_codes, choices.unary_child)
                )
                return Step((code,), ((child, start, end),))
            if end > start + 1:
                return Step((), ((symbol, start, end, start + 1 + at),))
            return Step(self._leaves.leaf_codes(first + at), ())

        return logs, step

    def _children(
        self, symbol: int, start: int, end: int, middle: int, left: int | None = None
    ) -> tuple[Floats, Callable[[int], Step]]:
        before, after = self._beta[start, middle], self._beta[middle, end]
        grammar, rules = self._weights.arrays, self._weights.logs[symbol]
        if left is None:
            logs = self._sum(before[:, None] + after + rules)
            return logs, lambda left: Step((), ((symbol, start, end, middle, left),))

        def step(right: int) -> Step:
            slot = (left * grammar.symbols + right) * padded(grammar.phrasal) + symbol
            code = int(self._weights.choices.codes[slot])
            return Step((code,), ((left, start, middle), (right, middle, end)))

        return before[left] + after + rules[left], step
