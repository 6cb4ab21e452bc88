"""The prefixes of a dense grammar."""

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.masses import masses
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.dense.by_span.cells import Cells, Table
from pcfgkit.engines.dense.by_span.plan import ZERO, TablePlan, spread_out
from pcfgkit.engines.dense.by_span.prefix_passes import Ahead, table_prefixes
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import Request, bytes_for
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values, padded
from pcfgkit.simd.wide import times, wide, wide_sum_by


class TableForwardLayout:
    """For a grammar of finite mass. It cannot be used unless `is_finite`."""

    def __init__(self, plan: TablePlan, grammar: Grammar) -> None:
        self._plan, self.compiled = plan, Compiled.of(grammar)
        self.chart, size = self.compiled.dense, plan.size
        self._weights = np.append(grammar.weights, (0.0, 1.0))
        mass = wide(np.ones(size))
        own = masses(grammar)[plan.symbols.nonterminal_of[int(plan.has_root) :]]
        mass[: len(own)] = own
        # A symbol with no trees begins no prefix, and its left corners need not converge.
        weights = wide(grammar.weights[plan.binary] * (mass["mantissa"][plan.left] > 0))
        pairs = plan.left * plan.phrasal + plan.parent
        corners = wide_sum_by(pairs, times(weights, mass[plan.right]), size * plan.phrasal)
        closed = UnarySteps(*np.divmod(np.arange(len(corners)), plan.phrasal), size).close(corners)
        self._corners, self.is_finite = closed.closure, not closed.diverges.any()
        self.flushes_weights = any_flushed(self._weights) or any_flushed(self._corners.factor)
        self._arrays: dict[Precision, tuple[Table, Values, Closure]] = {}
        self._in_precision(Precision.FLUSH)  # Before the threads, which would each make them.

    def _in_precision(self, precision: Precision) -> tuple[Table, Values, Closure]:
        if precision not in self._arrays:
            plan, weights = self._plan, in_precision(self._weights, precision)
            by_parent = np.full((plan.phrasal, plan.size, padded(plan.size)), ZERO)
            by_parent[plan.parent, plan.left, plan.right] = plan.binary
            corners = self._corners._replace(factor=in_precision(self._corners.factor, precision))
            self._arrays[precision] = plan.table(weights), spread_out(weights, by_parent), corners
        return self._arrays[precision]

    def seconds(self, lengths: Ints) -> Floats:
        return self._plan.seconds(lengths)

    def job_size(self, wanted: int, length: int) -> int:
        return wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        return bytes_for(self.requests(length, Precision.FLUSH))

    def requests(self, length: int, precision: Precision) -> list[Request]:
        """The room in `Ahead`, and then the arrays of `Cells`."""
        like, pitch = self._in_precision(precision)[1], padded(self._plan.size)
        rows = [(count * pitch, like.dtype) for count in (1, length * self._plan.size)]
        return [*rows, *self._plan.requests(length, like)]

    def prefixes(
        self, precision: Precision, memory: list[Values], job: Job, report: Report
    ) -> Values:
        (table, by_parent, corners), prefixes = (
            self._in_precision(precision),
            np.zeros_like(job.scales),
        )
        ahead, cells = Ahead(by_parent, corners, *memory[:2]), Cells(*memory[2:])
        run = kernel(table_prefixes, "wide" if precision is Precision.WIDE else "plain")
        run(table, ahead, job, cells, report, prefixes)
        return prefixes
