"""A left- or right-linear grammar as the linear kernel's arrays, and its gradient as counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.engines.linear.arrays import (
    BLOCK,
    Gradient,
    Links,
    Machine,
    Results,
    Runs,
    Shares,
    Task,
    Work,
)
from pcfgkit.engines.linear.automaton import Automaton
from pcfgkit.engines.linear.passes import linear_passes, tiled_linear_passes
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import (
    Floats,
    Indices,
    Ints,
    grouped,
    indices,
    offsets_of,
    ranges,
    row_of_each,
    sum_by,
)
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import Request, aligned_zeros, borrowed, bytes_for
from pcfgkit.simd.arithmetic import PLAIN, WIDE
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import TILE, Values
from pcfgkit.simd.wide import times, to_float, wide

_MOST_TILED_BYTES = 120 << 20
# A tile costs about as much as this many single lanes.
_FEWEST_LANES = 3
# Unary chains that magnify a value by this much may be a divergent cycle, rounded.
_SUSPECT_GAIN_BITS = 40


class LinearPlan:
    """Everything that does not depend on the weights."""

    def __init__(self, symbols: Symbols, automaton: Automaton) -> None:
        self.symbols, self.automaton = symbols, automaton
        target, source = automaton.edge_target, automaton.edge_source
        self.rules = np.concatenate([symbols.entry_rule, automaton.arc_rule, automaton.edge_rule])
        """The rule of each weight: the lexicon's, then the arcs', then the edges'."""
        self._first_arc, self._first_edge = len(symbols.entry_rule), len(self.rules) - len(target)
        self._entry_symbol = indices(symbols.entry_symbol)
        arc_counts = np.bincount(automaton.arc_symbol, minlength=symbols.count)
        self._arc_start = indices(offsets_of(arc_counts))
        self._arcs = indices(automaton.arc_target), indices(automaton.arc_source)
        self._edges = indices(target), indices(source)
        arcs_per_word = arc_counts[symbols.entry_symbol].sum() / max(len(symbols.table.words), 1)
        self.token_seconds = 1e-9 * float(
            3 + 2 * arcs_per_word + (len(target) + automaton.nodes) / 8
        )

    @cached_property
    def steps(self) -> tuple[UnarySteps, UnarySteps]:
        """The edges, and the edges reversed."""
        nodes, ends = self.automaton.nodes, (self.automaton.edge_target, self.automaton.edge_source)
        return UnarySteps(*ends, nodes), UnarySteps(*ends[::-1], nodes)

    def readings(self) -> tuple[Ints, Ints, Ints]:
        """Every way to read a word, as its arc, its lexicon entry and the word."""
        symbols, arc_symbol = self.symbols, self.automaton.arc_symbol
        order, first = grouped(symbols.entry_symbol, symbols.count)
        counts = np.diff(first)[arc_symbol]
        entries = order[ranges(first[arc_symbol], counts)]
        return row_of_each(counts), entries, row_of_each(symbols.entry_count)[entries]

    def parts(self, values: Values) -> tuple[Values, Values, Values]:
        """Views of the lexicon's, the arcs' and the edges' share of values aligned with `rules`."""
        arc, edge = self._first_arc, self._first_edge
        return values[:arc], values[arc:edge], values[edge:]

    def machine(self, weights: Values, closure: Runs, transposed: Runs) -> Machine:
        entries, arcs, edges = self.parts(weights)
        return Machine(
            self.automaton.nodes,
            self.automaton.root,
            self.automaton.is_mirrored,
            self.symbols.lexicon(self._entry_symbol, entries),
            self._arc_start,
            Links(*self._arcs, arcs),
            Links(*self._edges, edges),
            closure,
            transposed,
        )

    def requests(self, lanes: int, length: int, outside: bool, like: Values) -> list[Request]:
        """The arrays of a `Work`."""
        rows, pitch, dtype = length + 1 if outside else 2, self.automaton.nodes * lanes, like.dtype
        sizes = rows * pitch, BLOCK * pitch, rows * lanes
        return [*((size, dtype) for size in sizes), (TILE, PLAIN)]

    @cached_property
    def states(self) -> tuple[Ints, Indices]:
        """The nonterminals that have a word in a rule, and each arc's place among them."""
        symbols, table, automaton = self.symbols, self.symbols.table, self.automaton
        states = np.unique(table.parents[table.rule_of_child[table.children < 0]])
        arc_state = states.searchsorted(symbols.nonterminal_of[automaton.arc_parent])
        return states, indices(arc_state)


def runs_of(closure: Closure) -> Runs:
    target, source, _ = closure
    begins = np.ones(len(target) + 1, bool)
    begins[1:-1] = (target[1:] != target[:-1]) | (target[1:] == source[1:])
    return Runs(indices(np.flatnonzero(begins)), Links(*closure))


class LinearLayout(ABC):
    """A grammar's current weights, as a kernel that reads words in order takes them."""

    flushes_weights: bool

    def __init__(
        self, plan: LinearPlan, grammar: Grammar, rules: Ints, token_seconds: float
    ) -> None:
        """`rules` has each weight's rule, or past the last rule a place for 1 and one for 0."""
        self.plan, self._rules, self._token_seconds = plan, rules, token_seconds
        self.weights = aligned_zeros(len(rules))
        np.concatenate([grammar.weights, (1.0, 0.0)]).take(rules, out=self.weights, mode="clip")

    def seconds(self, lengths: Ints) -> Floats:
        return self._token_seconds * (lengths + 1.0)

    def job_size(self, wanted: int, length: int) -> int:
        # Each job also clears and adds a whole gradient.
        shortest = 4e-9 * len(self.weights)
        return max(wanted, int(shortest / (self._token_seconds * (length + 1))))

    @abstractmethod
    def memory(self, sentences: int, length: int, outside: bool) -> int: ...

    def run(
        self, task: Task, precision: Precision, posteriors: bool
    ) -> tuple[Results, Values, bool]:
        """The results, their gradient, and whether anything may have been flushed to 0."""
        count, dtype = len(task.repeats), task.repeats.dtype
        gradient = aligned_zeros(len(self.weights) * task.outside * dtype.itemsize // 8).view(dtype)
        width = len(self.plan.states[0]) * posteriors
        shares = Shares(width, self._emitters(), np.zeros(len(task.tokens) * width, dtype))
        results = Results(np.zeros(count, dtype), np.zeros(count), shares)
        return (
            results,
            gradient,
            self._fill(task, precision, results, gradient) or self.flushes_weights,
        )

    @abstractmethod
    def _emitters(self) -> Indices:
        """For each thing that reads a word, its place in `plan.states`."""

    @abstractmethod
    def _fill(self, task: Task, precision: Precision, results: Results, gradient: Values) -> bool:
        """Run the kernel. Returns whether anything underflowed."""

    def rule_counts(self, gradient: Values) -> Floats:
        is_wide = gradient.dtype == WIDE
        counts = (
            to_float(times(wide(self.weights), gradient)) if is_wide else self.weights * gradient
        )
        return sum_by(self._rules, counts, len(self.plan.symbols.table) + 2)[:-2]


class AutomatonLayout(LinearLayout):
    """`refuse_divergence` must raise if a tree can use a cycle whose sum is infinite."""

    def __init__(
        self, plan: LinearPlan, grammar: Grammar, refuse_divergence: Callable[[], object]
    ) -> None:
        super().__init__(plan, grammar, plan.rules, plan.token_seconds)
        steps, transposed_steps = plan.steps
        edges = plan.parts(self.weights)[2]
        closed = steps.close(wide_edges := wide(edges))
        if closed.diverges.any() or closed.gain_bits > _SUSPECT_GAIN_BITS:
            refuse_divergence()
            edges[closed.diverges[plan.automaton.edge_target]] = 0
            closed = steps.close(wide_edges := wide(edges))
        closures = closed.closure, transposed_steps.close(wide_edges).closure
        self._runs = [runs_of(closure) for closure in closures]
        self.flushes_weights = any(map(any_flushed, (self.weights, *(c.factor for c in closures))))
        self._machines: dict[Precision, Machine] = {}
        self.machine(Precision.FLUSH)  # Before the threads, which would each make it.

    def machine(self, precision: Precision) -> Machine:
        if precision not in self._machines:
            closures = (
                Runs(start, Links(target, source, in_precision(factors, precision)))
                for start, (target, source, factors) in self._runs
            )
            self._machines[precision] = self.plan.machine(
                in_precision(self.weights, precision), *closures
            )
        return self._machines[precision]

    def job_size(self, wanted: int, length: int) -> int:
        wanted = super().job_size(wanted, length)
        return -(-wanted // TILE) * TILE if self._can_tile(length) else wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        lanes = TILE if sentences >= _FEWEST_LANES and self._can_tile(length) else 1
        return bytes_for(self.plan.requests(lanes, length, outside, self.weights))

    def _can_tile(self, length: int) -> bool:
        return 8 * TILE * self.plan.automaton.nodes * (length + BLOCK) <= _MOST_TILED_BYTES

    def _emitters(self) -> Indices:
        return self.plan.states[1]

    def _fill(self, task: Task, precision: Precision, results: Results, gradient: Values) -> bool:
        longest = task.offsets[1::TILE] - task.offsets[:-1:TILE]
        length = int(longest[0])
        is_tiled = len(task.tokens) >= _FEWEST_LANES * longest.sum() and self._can_tile(length)
        passes = tiled_linear_passes if is_tiled else linear_passes
        run = kernel(passes, "wide" if precision is Precision.WIDE else "plain")
        requests = self.plan.requests(TILE if is_tiled else 1, length, task.outside, gradient)
        with borrowed(requests) as memory:
            parts = Gradient(*self.plan.parts(gradient))
            return bool(run(self.machine(precision), task, Work(*memory), results, parts))
