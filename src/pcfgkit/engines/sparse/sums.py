"""A grammar's weights for the sparse kernel's sums, and its gradient back as counts."""

import math

import numpy as np

from pcfgkit.analysis.divergence import refuse_infinite_sums
from pcfgkit.analysis.fixed_points import products
from pcfgkit.engines.base import Uses
from pcfgkit.engines.charts import inside_sums
from pcfgkit.engines.job import Job, Report, Spans
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.engines.sparse import arrays
from pcfgkit.engines.sparse.arrays import Parts, work_for
from pcfgkit.engines.sparse.parts import whole_sentences, with_own_gates
from pcfgkit.engines.sparse.passes import sparse_passes
from pcfgkit.engines.sparse.plan import SparsePlan, plan_of
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import is_infinite, times, to_float, wide


class SparseSums:
    """A `ChartKernel`. Refuses a grammar whose sums diverge."""

    def __init__(self, plan: SparsePlan, grammar: Grammar) -> None:
        self.plan, self.grammar, self.symbols = plan, grammar, plan.symbols
        self.empty = empty = plan.empties.weights(grammar.weights)
        self._phrasal = plan.symbols.nonterminal_of[: plan.symbols.phrasal]
        self.split_weights: Values = grammar.weights[plan.splits.rule]
        if len(plan.trailing[0]):
            split, child = plan.trailing
            self.split_weights = products(wide(self.split_weights), split, empty[child])
        unary = in_precision(self.split_weights[plan.unary], Precision.WIDE)
        self.step_weights = products(unary, plan.leading[0], empty[plan.leading[1]])
        closed = plan.steps.close(self.step_weights)
        on_cycle = np.zeros(len(empty), bool)
        on_cycle[self._phrasal] = closed.diverges
        refuse_infinite_sums(grammar, is_infinite(empty), on_cycle)
        self._closure, self.gain_bits = closed.closure, closed.gain_bits
        self.flushes_weights = any(
            map(any_flushed, (self.split_weights, empty, closed.closure.factor))
        )
        weights = self.split_weights, empty[self._phrasal]
        self.gradient_weights = np.concatenate(
            [in_precision(each, Precision.ROUND_UP) for each in weights]
        )
        heaviest_empty = self.gradient_weights[len(self.split_weights) :].max(initial=1)
        self.largest_bits = math.log2(self.gradient_weights.max(initial=1))
        self.largest_bits += int(grammar.table.lengths.max() + 1) * math.log2(heaviest_empty)
        self._arrays: dict[Precision, arrays.SparseGrammar] = {}

    def arrays(self, precision: Precision) -> arrays.SparseGrammar:
        if precision not in self._arrays:
            plan, symbols = self.plan, self.symbols
            self._arrays[precision] = arrays.SparseGrammar(
                symbols.phrasal,
                symbols.count,
                plan.trie._replace(rule_weight=in_precision(self.split_weights, precision)),
                plan.pairs,
                self._closure._replace(factor=in_precision(self._closure.factor, precision)),
                in_precision(self.empty[self._phrasal], precision),
                prune=True,
            )
        return self._arrays[precision]

    def wide_weights(self) -> Values:
        """The weight that each entry of a gradient belongs to."""
        return np.concatenate(
            [in_precision(self.split_weights, Precision.WIDE), self.empty[self._phrasal]]
        )

    def passes(
        self,
        job: Job,
        spans: Spans,
        report: Report,
        precision: Precision,
        parts: Parts | None = None,
    ) -> Values:
        grammar = self.arrays(precision)
        grammar = grammar._replace(prune=False) if len(spans.outside) else grammar
        parts = parts or whole_sentences(len(report.totals), precision)
        gradient = np.zeros(len(self.gradient_weights), report.totals.dtype)
        with work_for(grammar, job) as work:
            run = kernel(sparse_passes, precision.variant)
            run(with_own_gates(grammar, parts), job, parts, spans, work, report, gradient)
        return gradient

    def peaks(self, job: Job, report: Report) -> list[float]:
        side, count = len(job.tokens) + 1, self.symbols.count
        sums, column = np.zeros((side, side)), np.zeros(count, np.int64)
        self.passes(job, inside_sums(sums, column), report, Precision.FLUSH)
        return [sums.diagonal(width).max() for width in range(1, side)]

    def uses(self, gradient: Values) -> Uses:
        plan, count = self.plan, len(self.plan.splits.rule)
        splits = _counts(self.split_weights, gradient[:count])
        if not plan.empties.nullable.any():
            return plan.splits.rule, splits
        counts = sum_by(plan.splits.rule, splits, len(self.grammar.table))
        roots = sum_by(plan.trailing[1], splits[plan.trailing[0]], len(self.empty))
        roots[self._phrasal] += _counts(self.empty[self._phrasal], gradient[count:])
        plan.empties.add_counts(counts, self.grammar.weights, self.empty, roots)
        return np.arange(len(counts)), counts


@per_grammar
def sums_of(grammar: Grammar, all_phrasal: bool) -> SparseSums:
    return SparseSums(plan_of(grammar.table, grammar.start_index, all_phrasal), grammar)


def _counts(weights: Values, gradient: Values) -> Floats:
    if WIDE in (weights.dtype, gradient.dtype):
        return to_float(
            times(in_precision(weights, Precision.WIDE), in_precision(gradient, Precision.WIDE))
        )
    return weights * gradient
