"""A grammar's weights for the batched kernel, and its gradient back as counts."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.engines.base import Uses
from pcfgkit.engines.charts import no_spans
from pcfgkit.engines.dense import arrays
from pcfgkit.engines.dense.arrays import Chart, Rules, Sums, split_rules
from pcfgkit.engines.dense.passes import dense_passes
from pcfgkit.engines.dense.plan import DensePlan, unary_sums
from pcfgkit.engines.job import Job, Report, Spans
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.model.arrays import Floats, Ints, indices
from pcfgkit.model.derived import per_grammar, per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable
from pcfgkit.runtime.scratch import aligned_zeros, borrowed, bytes_for
from pcfgkit.simd.arithmetic import PLAIN
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import padded

_TINY = 1e-100
_NOTHING = np.zeros(0)
_NO_RULES = Rules(_NOTHING, _NOTHING, _NOTHING, _NOTHING)


class _Slots:
    """Where each rule's weight goes in `Rules`, laid end to end."""

    def __init__(self, plan: DensePlan) -> None:
        size, tags = plan.phrasal, plan.tags
        self.sizes = [*arrays.binary_sizes(tags, size), plan.size, len(plan.unary)]
        self.renumbered = new = np.append(np.arange(size) + tags, np.arange(tags))
        parent = plan.parents(plan.binary)
        left, right = (new[plan.children(plan.binary, place)] for place in (0, 1))
        sibling, tag = np.where(left < tags, right, size + left), np.where(left < tags, left, right)
        binary = np.where(
            (left >= tags) & (right >= tags),
            ((left - tags) * size + right - tags) * padded(size, LANES) + parent,
            self.sizes[0] + (sibling * size + parent) * padded(tags, LANES) + tag,
        )
        roots = sum(self.sizes[:2]) + new[plan.children(plan.roots)]
        unary = sum(self.sizes[:3]) + np.arange(len(plan.unary))
        self.rules = np.concatenate([plan.binary, plan.roots, plan.unary])
        self.slots = np.concatenate([binary, roots, unary])
        self.unary = new[plan.parents(plan.unary)], new[plan.children(plan.unary)]
        emits = np.any(plan.symbols.entry_symbol < plan.symbols.phrasal)
        self.narrowest = 1 if emits or np.any(self.unary[1] < tags) else 2
        self.place, self.is_node = (
            np.append([-1], new)[1 - plan.has_root :],
            np.argsort(new) < plan.nodes,
        )


@per_table
def _slots_of(_: RuleTable, plan: DensePlan) -> _Slots:
    return _Slots(plan)


class DenseSums:
    """A `ChartKernel`, for a grammar whose unary chains converge. It has no wide precision."""

    def __init__(self, plan: DensePlan, grammar: Grammar) -> None:
        self.symbols, self._slots = plan.symbols, _slots_of(grammar.table, plan)
        slots, (closure, _, self.gain_bits) = self._slots, unary_sums(grammar, plan)
        self._weights, self._factors = grammar.weights[slots.rules], closure.factor
        self.flushes_weights = any_flushed(self._weights) or any_flushed(closure.factor)
        self._flat = flat = aligned_zeros(sum(slots.sizes))
        flat[slots.slots] = self._weights
        # A tiny weight's gradient can be too large to add up, so each job then gives counts.
        self._gives_counts = bool(self._weights.min() < _TINY)
        self.gradient_weights = np.ones_like(flat) if self._gives_counts else flat
        rules = split_rules(flat, slots.sizes)
        if not plan.has_root:
            rules.root[plan.tags] = 1
        self.largest_bits = math.log2(flat.max(initial=1))
        target, source = (indices(slots.renumbered[each]) for each in closure[:2])
        self._arrays = arrays.DenseGrammar(
            plan.tags,
            plan.phrasal,
            slots.narrowest,
            arrays.slab_for(plan.phrasal),
            slots.place,
            slots.is_node,
            rules,
            *slots.unary,
            Closure(target, source, _NOTHING),
        )

    @cached_property
    def _w_ln_w(self) -> Rules:
        flat = aligned_zeros(len(self.gradient_weights))
        flat[self._slots.slots] = self._weights * np.log(self._weights + (self._weights == 0))
        return split_rules(flat, self._slots.sizes)

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        requests = arrays.chart_requests(self._arrays, sentences, length, outside)
        return bytes_for(requests) + self.gradient_weights.nbytes * outside

    def passes(
        self,
        job: Job,
        spans: Spans,
        report: Report,
        precision: Precision,
        has_gradient: bool = True,
        expected_logs: Floats = _NOTHING,
    ) -> Floats:
        """Also adds to `expected_logs`, if it has a place for each sentence."""
        gradient = aligned_zeros(len(self.gradient_weights)) if has_gradient else _NOTHING
        sums = Sums(
            split_rules(gradient, self._slots.sizes) if has_gradient else _NO_RULES,
            self._w_ln_w if len(expected_logs) else _NO_RULES,
            expected_logs,
        )
        with self._filled(job, spans, report, precision, sums), np.errstate(all="ignore"):
            return gradient * self._flat if has_gradient and self._gives_counts else gradient

    def peaks(self, job: Job, report: Report) -> list[float]:
        spans, sums = no_spans(PLAIN), Sums(_NO_RULES, _NO_RULES, _NOTHING)
        with self._filled(job, spans, report, Precision.FLUSH, sums) as chart:
            first, size = arrays.row_at(self._arrays, chart, 1), self._arrays.phrasal * chart.pitch
            return list(chart.inside[first:][: chart.length * size].reshape(-1, size).max(axis=1))

    @contextmanager
    def _filled(
        self, job: Job, spans: Spans, report: Report, precision: Precision, sums: Sums
    ) -> Iterator[Chart]:
        grammar, length = self._arrays, int(job.offsets[1])
        if len(self._factors):
            factor = in_precision(self._factors, precision)
            grammar = grammar._replace(closure=grammar.closure._replace(factor=factor))
        requests = arrays.chart_requests(grammar, len(report.totals), length, job.outside)
        with borrowed(requests) as memory:
            chart = Chart(0, 1, length, arrays.pitch_for(length), *memory)
            kernel(dense_passes, "plain")(grammar, job, spans, chart, report, sums)
            yield chart

    def uses(self, gradient: Floats) -> Uses:
        values = gradient[self._slots.slots]
        return self._slots.rules, values if self._gives_counts else values * self._weights


@per_grammar
def sums_of(grammar: Grammar, plan: DensePlan) -> DenseSums:
    return DenseSums(plan, grammar)


def seconds(plan: DensePlan, lengths: Ints | Floats) -> Floats:
    (per_span, per_word), words = arrays.binary_sizes(plan.tags, plan.phrasal), lengths + 1.0
    return 1e-6 + 3e-11 * words * (per_word + words * (per_span / 2 + words * plan.phrasal**2 / 6))


def job_size(wanted: int, length: int) -> int:
    return padded(wanted, LANES) if arrays.most_sentences(max(length, 1)) >= LANES else wanted
