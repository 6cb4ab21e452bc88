"""Any grammar as the sparse kernel's arrays, and its gradient back as counts."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pcfgkit.analysis.empties import Empties, name_some
from pcfgkit.analysis.fixed_points import products
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.analysis.usage import usage
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.precision import Range, any_flushed, in_range
from pcfgkit.engines.sparse import arrays
from pcfgkit.engines.sparse.passes import sparse_passes
from pcfgkit.engines.sparse.trie import split_rules
from pcfgkit.engines.symbols import Symbols
from pcfgkit.errors import DivergenceError
from pcfgkit.model.arrays import Bools, Floats, Ints, indices, ranges, row_of_each, sum_by
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.packs import Values
from pcfgkit.simd.wide import is_infinite, times, to_float, wide


class SparsePlan:
    """Everything that does not depend on the weights."""

    def __init__(self, symbols: Symbols) -> None:
        table = symbols.table
        self.symbols = symbols
        self.empties = Empties(table)
        self.splits = splits = split_rules(symbols, self.empties.child_is_nullable)
        self.entry_symbol = indices(symbols.entry_symbol)
        self.trie = arrays.Trie(
            indices(splits.child_start),
            indices(splits.node_symbol),
            splits.node_lookahead,
            indices(splits.split_start),
            indices(splits.pair),
            rule_weight=np.empty(0),
        )
        is_unary = splits.pair_last < symbols.phrasal
        is_unary[splits.pair[splits.split_start[1] :]] = False  # Those have rules below the root.
        self.pairs = arrays.Pairs(
            indices(splits.pair_parent),
            indices(splits.pair_last),
            splits.pair_lookahead,
            indices(np.flatnonzero(is_unary)),
            np.where(is_unary, np.cumsum(is_unary) - 1, -1),
            splits.word_bit,
        )
        # The children that derive nothing: after each split's Y, and before it in a unary step.
        after = table.offsets[splits.rule + 1] - splits.last_entry - 1
        self.trailing = row_of_each(after), table.children[ranges(splits.last_entry + 1, after)]
        self.unary = unary = np.flatnonzero(splits.is_unary)
        first = table.offsets[splits.rule[unary]]
        before = splits.last_entry[unary] - first
        self.leading = row_of_each(before), table.children[ranges(first, before)]
        pairs = splits.pair[unary]
        self.steps = UnarySteps(splits.pair_parent[pairs], splits.pair_last[pairs], symbols.phrasal)

    def seconds(self, lengths: Ints) -> Floats:
        per_span = 20 + self.symbols.phrasal + len(self.splits.rule) / 20
        per_split = (len(self.splits.pair_last) + len(self.splits.node_symbol) / 10) / 30
        size = lengths + 2.0
        return 1e-9 * size**2 * (per_span + size * per_split / 6)


class SparseLayout:
    """See `Layout`. Refuses a grammar whose sums diverge."""

    def __init__(self, plan: SparsePlan, grammar: Grammar, entry_weights: Floats) -> None:
        self.plan, self.grammar, self.symbols = plan, grammar, plan.symbols
        self.entry_weights = entry_weights
        self.empty = empty = plan.empties.weights(grammar.weights)
        self._phrasal = plan.symbols.nonterminal_of[: plan.symbols.phrasal]
        self.split_weights: Values = grammar.weights[plan.splits.rule]
        if len(plan.trailing[0]):
            split, child = plan.trailing
            self.split_weights = products(wide(self.split_weights), split, empty[child])
        unary = in_range(self.split_weights[plan.unary], Range.WIDE)
        closed = plan.steps.close(products(unary, plan.leading[0], empty[plan.leading[1]]))
        self._refuse_divergence(closed.diverges)
        self._closure, self.gain_bits = closed.closure, closed.gain_bits
        self.flushes_weights = any(
            map(any_flushed, (self.entry_weights, self.split_weights, empty, closed.closure.factor))
        )
        weights = self.split_weights, empty[self._phrasal]
        self.gradient_weights = np.concatenate([in_range(each, Range.ROUND_UP) for each in weights])
        heaviest_empty = self.gradient_weights[len(self.split_weights) :].max(initial=1)
        self.largest_bits = math.log2(self.gradient_weights.max(initial=1))
        self.largest_bits += int(grammar.table.lengths.max() + 1) * math.log2(heaviest_empty)
        self._arrays: dict[Range, arrays.SparseGrammar] = {}

    def _refuse_divergence(self, on_cycle: Bools) -> None:
        infinite = is_infinite(self.empty)
        if not (infinite.any() or on_cycle.any()):
            return
        table, use = self.grammar.table, usage(self.grammar)
        remedy = "lower those rules' weights, or normalise the grammar (--normalize)"
        if (infinite := infinite & use.used).any():
            raise DivergenceError(
                f"{name_some(table, infinite)} can derive the empty string with infinite "
                f"total weight; {remedy}"
            )
        infinite[self._phrasal] = on_cycle
        if (infinite := infinite & use.used & use.emits).any():
            raise DivergenceError(
                f"the unary cycles through {name_some(table, infinite)} weigh 1 or more, "
                f"so their sum diverges; {remedy}"
            )

    def arrays(self, range_: Range) -> arrays.SparseGrammar:
        if range_ not in self._arrays:
            plan, symbols = self.plan, self.symbols
            self._arrays[range_] = arrays.SparseGrammar(
                symbols.phrasal,
                symbols.count,
                plan.trie._replace(rule_weight=in_range(self.split_weights, range_)),
                plan.pairs,
                self._closure._replace(factor=in_range(self._closure.factor, range_)),
                in_range(self.empty[self._phrasal], range_),
                symbols.lexicon(plan.entry_symbol, in_range(self.entry_weights, range_)),
                prune=True,
            )
        return self._arrays[range_]

    def wide_weights(self) -> Values:
        """The weight that each entry of a gradient belongs to."""
        return np.concatenate([in_range(self.split_weights, Range.WIDE), self.empty[self._phrasal]])

    def seconds(self, lengths: Ints) -> Floats:
        return self.plan.seconds(lengths)

    def job_size(self, wanted: int, length: int) -> int:
        return wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        return bytes_for(arrays.work_requests(self.arrays(Range.FLUSH), length, outside))

    def run(self, job: Job, report: Report, range_: Range) -> Values:
        with filled(self.arrays(range_), job, report) as (gradient, _):
            return gradient

    def peaks(self, job: Job, report: Report) -> list[float]:
        grammar, length = self.arrays(Range.FLUSH), len(job.tokens)
        with filled(grammar, job, report) as (_, work):
            chart = chart_view(grammar, work.inside, length)
            return [chart.diagonal(-width, 0, 2).max() for width in range(1, length + 1)]

    def rule_counts(self, gradient: Values) -> Floats:
        plan, count = self.plan, len(self.plan.splits.rule)
        splits = _counts(self.split_weights, gradient[:count])
        counts = sum_by(plan.splits.rule, splits, len(self.grammar.table))
        roots = sum_by(plan.trailing[1], splits[plan.trailing[0]], len(self.empty))
        roots[self._phrasal] += _counts(self.empty[self._phrasal], gradient[count:])
        plan.empties.add_counts(counts, self.grammar.weights, self.empty, roots)
        return counts


def _counts(weights: Values, gradient: Values) -> Floats:
    if WIDE in (weights.dtype, gradient.dtype):
        return to_float(times(in_range(weights, Range.WIDE), in_range(gradient, Range.WIDE)))
    return weights * gradient


@contextmanager
def filled(
    grammar: arrays.SparseGrammar, job: Job, report: Report
) -> Iterator[tuple[Values, arrays.Work]]:
    """Run the kernel. Gives the gradient, and the rows of the job's last sentence."""
    length, dtype = int(job.offsets[1] - job.offsets[0]), grammar.empty.dtype
    requests = arrays.work_requests(grammar, length, job.outside)
    require_memory(bytes_for(requests), length)
    gradient = np.zeros(len(grammar.trie.rule_pair) + grammar.phrasal, dtype)
    run = kernel(sparse_passes, "wide" if dtype == WIDE else "plain")
    with borrowed(requests) as memory:
        work = arrays.work_from(memory)
        run(grammar, job, work, report, gradient)
        yield gradient, work


def chart_view(grammar: arrays.SparseGrammar, rows: arrays.Weights, length: int) -> Values:
    """The chart as [end, phrasal symbol, start]. Only entries with start ≤ end are set."""
    shape = length + 1, grammar.phrasal, arrays.row_pitch(length)
    return rows.chart[: np.prod(shape)].reshape(shape)[:, :, : length + 1]
