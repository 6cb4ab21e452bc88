"""A grammar's weights as a `SpanGrammar`, in any precision, and the call for its best trees."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.engines.dense.by_span.backtrace import Choices, Walk, dense_best_trees
from pcfgkit.engines.dense.by_span.cells import SPANS, SpanChart, SpanGrammar
from pcfgkit.engines.dense.plan import DensePlan, unary_maxima, unary_sums
from pcfgkit.engines.job import Found, Job, Spans
from pcfgkit.engines.precision import Precision, in_precision, logs_of
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.derived import per_grammar, per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable
from pcfgkit.runtime.scratch import Request, aligned_zeros, borrowed
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values, padded

ONE, ZERO = -1, -2
"""Where a weight has no rule, its place past the grammar's. `ONE` is also `WORD`."""


@per_table
def _codes_of(_: RuleTable, plan: DensePlan) -> tuple[Ints, Ints]:
    """The rule of each binary weight, and of each root weight."""
    binary, roots = (
        np.full((plan.size, plan.size, padded(plan.phrasal)), ZERO),
        np.full(plan.size, ZERO),
    )
    rules = plan.binary
    binary[plan.children(rules, 0), plan.children(rules, 1), plan.parents(rules)] = rules
    roots[0], roots[plan.children(plan.roots)] = ZERO if plan.has_root else ONE, plan.roots
    return binary.ravel(), roots


class SpanWeights:
    def __init__(self, grammar: Grammar, plan: DensePlan, precision: Precision) -> None:
        self.weights = weights = in_precision(np.append(grammar.weights, (0.0, 1.0)), precision)
        binary, roots = _codes_of(grammar.table, plan)
        chains = (unary_maxima if precision is Precision.BEST else unary_sums)(grammar, plan)[0]
        chains = chains._replace(factor=in_precision(chains.factor, precision))
        self.arrays = SpanGrammar(
            plan.phrasal,
            plan.nodes,
            plan.size,
            plan.has_root,
            spread_out(weights, binary),
            weights[roots],
            chains,
            Closure(*(each[chains.source < plan.phrasal] for each in chains)),
        )
        unary = plan.unary, plan.parents(plan.unary), plan.children(plan.unary)
        self.choices = Choices(
            binary, roots, plan.symbols.entry_codes, *unary, logs_of(weights[plan.unary])
        )

    @cached_property
    def logs(self) -> Floats:
        """The binary rules', as [parent, left, right]."""
        phrasal, _, size, *_ = self.arrays
        by_pair = logs_of(self.arrays.weights).reshape(size, size, -1)
        return by_pair.transpose(2, 0, 1)[:phrasal].copy()


@per_grammar
def weights_of(grammar: Grammar, plan: DensePlan, precision: Precision) -> SpanWeights:
    return SpanWeights(grammar, plan, precision)


def spread_out(weights: Values, rules: Ints) -> Values:
    """The weights of these rules, flat and aligned."""
    result = aligned_zeros(rules.size * weights.itemsize // 8).view(weights.dtype)
    return weights.take(rules.ravel(), out=result, mode="wrap")


def seconds(plan: DensePlan, lengths: Ints | Floats) -> Floats:
    words = lengths + 1.0
    per_word = plan.size**2 + words * plan.phrasal * (plan.phrasal / 2 + words / 6)
    return 1e-6 + 6e-11 * padded(plan.phrasal) * words * per_word


def chart_requests(phrasal: int, symbols: int, length: int, dtype: np.dtype[Any]) -> list[Request]:
    cells = length * (length + 1) // 2 * padded(symbols)
    rows = length * symbols, length * phrasal, SPANS * phrasal
    return [(size, dtype) for size in (cells, cells, *(n * padded(phrasal) for n in rows))]


@contextmanager
def chart_for(grammar: SpanGrammar, job: Job) -> Iterator[SpanChart]:
    sizes = grammar.phrasal, grammar.symbols, int(job.offsets[1])
    with borrowed(chart_requests(*sizes, grammar.weights.dtype)) as (inside, feet, *rest):
        yield SpanChart(inside, feet if len(grammar.word_closure.target) else inside, *rest)


def best_trees(grammar: SpanGrammar, choices: Choices, job: Job, spans: Spans) -> Found:
    count, size = len(job.offsets) - 1, grammar.symbols
    walk = Walk(np.empty(3 * job.offsets[1], np.int64), np.empty(size), np.empty(size, np.int64))
    per_word = 3 + 2 * min(len(choices.unary_codes), grammar.phrasal)
    codes = np.empty(per_word * len(job.tokens), np.int64)
    found = Found(np.zeros(count), codes, np.zeros(count, np.int64))
    with chart_for(grammar, job) as chart:
        kernel(dense_best_trees, "best")(grammar, choices, job, spans, chart, walk, found)
    return found
