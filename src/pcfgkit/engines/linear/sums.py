"""A grammar's weights for the sums of `passes`, and those sums as a `Result`."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from pcfgkit.analysis.closure import Closure, close
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.engines.base import NEED_OUTSIDE, Cost, Gradient, Query, Result, Want
from pcfgkit.engines.charts import prefix_result
from pcfgkit.engines.job import Report
from pcfgkit.engines.leaves import entries_of
from pcfgkit.engines.linear.passes import (
    Counts,
    Network,
    Prefixes,
    Rows,
    Runs,
    States,
    batched_passes,
    single_passes,
)
from pcfgkit.engines.linear.plan import LinearPlan, job_of
from pcfgkit.engines.precision import Precision, any_flushed, floats_of, in_precision, scaled_logs
from pcfgkit.engines.sparse.sums import sums_of as sparse_sums_of
from pcfgkit.model.arrays import Bools, Floats, Indices, indices
from pcfgkit.model.batch import Batch
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.simd.arithmetic import PLAIN
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import TILE, Values
from pcfgkit.simd.wide import is_infinite, times, wide, wide_sum_by

DRIFT = 4e-14
_MOST_BATCHED_BYTES = 120 << 20
# A tile costs about as much as this many single lanes.
_FEWEST_LANES = 3
# Unary chains that magnify a value by this much may be a divergent cycle, rounded.
_SUSPECT_GAIN_BITS = 40
_ONE_LANE = Want.ENTROPY | Want.PREFIXES


class LinearSums:
    """Refuses a grammar whose sums diverge."""

    def __init__(self, grammar: Grammar, plan: LinearPlan) -> None:
        self._grammar, self._plan, automaton = grammar, plan, plan.automaton
        self._weights = weights = np.append(grammar.weights, 1.0)
        self._arcs, self._edges = weights[automaton.arc_rule], weights[automaton.edge_rule]
        steps, transposed_steps = plan.steps
        closed = steps.close(edges := wide(self._edges))
        if closed.diverges.any() or closed.gain_bits > _SUSPECT_GAIN_BITS:
            sparse_sums_of(grammar, False)  # Which refuses the cycles that a tree can use.
            self._edges[closed.diverges[automaton.edge_target]] = 0
            closed = steps.close(edges := wide(self._edges))
        closures = closed.closure, transposed_steps.close(edges).closure
        self._runs = [*map(runs_of, closures)]
        self._flushes_weights = any(map(any_flushed, (weights, *(c.factor for c in closures))))
        self._ones = np.ones(len(weights))
        self._networks: dict[Precision, Network] = {}

    def network(self, precision: Precision) -> Network:
        if precision not in self._networks:
            arcs, edges = (in_precision(each, precision) for each in (self._arcs, self._edges))
            closures = (
                Runs(start, steps._replace(factor=in_precision(steps.factor, precision)))
                for start, steps in self._runs
            )
            self._networks[precision] = self._plan.network(arcs, edges, *closures)
        return self._networks[precision]

    @cached_property
    def _onward(self) -> Values:
        automaton, symbols = self._plan.automaton, self._plan.symbols
        entries = wide(entries_of(self._grammar, symbols).weight)
        emitted = wide_sum_by(symbols.entry_symbol, entries, symbols.count)[automaton.arc_symbol]
        steps = UnarySteps(
            np.append(automaton.arc_source, automaton.edge_source),
            np.append(automaton.arc_target, automaton.edge_target),
            automaton.nodes,
        )
        closed = steps.close(np.append(times(wide(self._arcs), emitted), wide(self._edges)))
        onward = wide(1.0 * (np.arange(automaton.nodes) == automaton.root))
        kernel(close, "wide")(closed.closure, onward)
        return onward

    def _lanes(self, length: int, query: Query) -> int:
        fits = 8 * TILE * self._plan.automaton.nodes * (length + 1) <= _MOST_BATCHED_BYTES
        return TILE if fits and not query.want & _ONE_LANE else 1

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        if Want.PREFIXES in query.want and is_infinite(self._onward[:1]).any():
            return None
        plan, outside = self._plan, bool(query.want & NEED_OUTSIDE)
        token_seconds = plan.token_seconds * (4 if query.want & _ONE_LANE else 1)

        def memory(start: int, end: int) -> int:
            part, length = (
                batch.part(start, end),
                int(batch.offsets[start + 1] - batch.offsets[start]),
            )
            lanes = self._lanes(length, query) if end - start >= _FEWEST_LANES else 1
            return bytes_for(plan.rows(part, length, lanes, outside, PLAIN)[1])

        def job_size(wanted: int, length: int) -> int:
            wanted = max(wanted, fewest_sentences(self._weights, token_seconds, length))
            return wanted + -wanted % self._lanes(length, query)

        return Cost(token_seconds * (batch.lengths + 1.0), memory, job_size)

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        plan, want, outside = self._plan, query.want, bool(query.want & NEED_OUTSIDE)
        leaves = plan.leaves(self._grammar, batch, Want.LEAF_POSTERIORS in want)
        entries, weights, slots = leaves.entries, self._weights, plan.entry_rule
        job, report = job_of(
            leaves.tokens, batch, entries.lexicon(precision), precision, outside, stop
        )
        none, size, rules = job.scales, len(batch.tokens), len(weights)
        if entries.edge is not None:  # Each has a slot of its own, past the rules'.
            slots = indices(rules + np.arange(len(entries.rule)))
        slot_count = rules + len(slots) * (entries.edge is not None)
        counts, prefixes = Counts(slots, none, none), Prefixes(none, none, np.zeros(0))
        if Want.ENTROPY in want:
            own = entries.weight if entries.edge is not None else none
            logs = np.concatenate(
                [in_precision(each, Precision.BEST)["log"] for each in (weights, own)]
            )
            parts = np.nan_to_num(logs, neginf=0)[:, None] * [1, -1]
            sums = np.zeros(2 * len(batch.repeats), none.dtype)
            counts = Counts(slots, sums, in_precision(parts.clip(min=0).ravel(), precision))
        elif outside:
            counts = Counts(slots, np.zeros(slot_count, none.dtype), none)
        elif Want.PREFIXES in want:
            onward = in_precision(self._onward, precision)
            prefixes = Prefixes(onward, np.zeros(size, none.dtype), np.zeros(size))
        states = states_for(plan.states[0] * (Want.STATES in want), plan.states[1], size, none)

        longest = batch.offsets[1::TILE] - batch.offsets[:-1:TILE]
        lanes = self._lanes(int(longest[0]), query) if size >= _FEWEST_LANES * longest.sum() else 1
        shape, requests = plan.rows(batch, int(longest[0]), lanes, outside, none.dtype)
        with borrowed(requests) as memory:
            arguments = self.network(precision), job, Rows(*shape, *memory), report, counts, states
            if lanes == 1:
                kernel(single_passes, precision.variant)(*arguments, prefixes)
            else:
                kernel(batched_passes, precision.variant)(*arguments)

        flushes = self._flushes_weights or entries.flushes_weights
        result, values = result_of(report, states, batch, flushes), floats_of(counts.values)
        if Want.PREFIXES in want:
            logs = np.insert(scaled_logs(*prefixes[1:]), batch.offsets[1:], result.log_probs)
            underflowed = result.underflowed | any_flushed(self._onward)
            return replace(prefix_result(logs, batch.offsets, underflowed), drift=DRIFT)
        if Want.ENTROPY in want:
            with np.errstate(all="ignore"):
                entropies = result.log_probs - (values[::2] - values[1::2])
            result.entropies = np.where(result.log_probs == -np.inf, 0, entropies).tolist()
        elif outside:  # Counts are a gradient whose weights are 1.
            more = entries.rule[: slot_count - rules].clip(max=rules - 1)
            ones = np.ones(slot_count) if len(more) else self._ones
            result.gradient = Gradient(
                values, ones, lambda own: (np.append(np.arange(rules), more), own)
            )
        if Want.LEAF_POSTERIORS in want:
            records = np.split(
                leaves.posteriors(values[rules:]), entries.start[batch.offsets[1:-1]]
            )
            result.leaves = [own[own["chance"] != 0] for own in records]
        return result


sums_of = per_grammar(LinearSums)


def runs_of(closure: Closure) -> Runs:
    target, source, _ = closure
    begins = np.ones(len(target) + 1, bool)
    begins[1:-1] = (target[1:] != target[:-1]) | (target[1:] == source[1:])
    return Runs(indices(np.flatnonzero(begins)), closure)


def fewest_sentences(weights: Floats, token_seconds: float, length: int) -> int:
    """Enough for a job to outweigh clearing and adding a count for each weight."""
    return int(4e-9 * len(weights) / (token_seconds * (length + 1)))


def states_for(count: int, of_arc: Indices, tokens: int, like: Values) -> States:
    return States(count, of_arc, np.zeros(tokens * count, like.dtype))


def result_of(report: Report, states: States, batch: Batch, flushes_weights: bool) -> Result:
    result = Result(scaled_logs(report.totals, report.exponents), drift=DRIFT)
    result.underflowed = flushes_weights or bool(report.underflowed[0])
    if states.width:
        rows = floats_of(states.values).reshape(-1, states.width)
        result.states = [rows[start:end] for start, end in pairwise(batch.offsets.tolist())]
    return result
