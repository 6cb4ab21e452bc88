"""A left- or right-linear grammar as the arrays of `kernels.linear.prefixes`."""

import numpy as np

from pcfgkit.analysis.closure import close
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.linear.arrays import Task, Work
from pcfgkit.engines.linear.plan import AutomatonLayout, LinearPlan
from pcfgkit.engines.linear.prefix_passes import linear_prefixes
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import is_infinite, times, wide, wide_sum_by

MOST_NODES = 2000
"""Eliminating n nodes that all lead to each other takes n³ steps."""


class LinearForwardLayout:
    """It cannot be used unless `is_finite`."""

    def __init__(self, plan: LinearPlan, grammar: Grammar) -> None:
        self.layout = layout = AutomatonLayout(plan, grammar, lambda: Compiled.of(grammar).sparse)
        automaton, symbols = plan.automaton, plan.symbols
        entries, arcs, edges = layout.plan.parts(wide(layout.weights))
        emitted = wide_sum_by(symbols.entry_symbol, entries, symbols.count)
        steps = UnarySteps(
            np.append(automaton.arc_source, automaton.edge_source),
            np.append(automaton.arc_target, automaton.edge_target),
            automaton.nodes,
        )
        closed = steps.close(np.append(times(arcs, emitted[automaton.arc_symbol]), edges))
        self._onward = wide(1.0 * (np.arange(automaton.nodes) == automaton.root))
        kernel(close, "wide")(closed.closure, self._onward)
        self.flushes_weights = layout.flushes_weights or any_flushed(self._onward)
        self.is_finite = not is_infinite(self._onward[:1]).any()

    def seconds(self, lengths: Ints) -> Floats:
        return 4 * self.layout.seconds(lengths)

    def job_size(self, wanted: int, length: int) -> int:
        return wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        return bytes_for(self.layout.plan.requests(1, length, False, self._onward))

    def run(self, task: Task, precision: Precision) -> tuple[Values, bool]:
        """Wide weights, per sentence of each prefix and then the whole, and the underflow flag."""
        size, is_wide = len(task.tokens) + len(task.repeats), precision is Precision.WIDE
        values, exponents = np.zeros(size, task.repeats.dtype), np.zeros(size)
        run = kernel(linear_prefixes, "wide" if is_wide else "plain")
        machine, onward = self.layout.machine(precision), in_precision(self._onward, precision)
        with borrowed(self.layout.plan.requests(1, 0, False, values)) as memory:
            underflowed = run(machine, onward, task, Work(*memory), values, exponents)
        return values if is_wide else wide(values, exponents), underflowed
