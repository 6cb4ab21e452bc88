"""The engine for a small grammar's long sentences. It leaves short ones to the sparse kernel."""

from functools import partial

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.fixed_points import products
from pcfgkit.engines.base import NEED_OUTSIDE, Cost, Query, Result, Want
from pcfgkit.engines.charts import PROBE_GROWTH, chart_sums, entropies_by_counts, inside_sums
from pcfgkit.engines.job import Job, Report, Spans
from pcfgkit.engines.leaves import leaves_of
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.engines.sparse.engine import SparseEngine
from pcfgkit.engines.sparse.sums import SparseSums, sums_of
from pcfgkit.engines.tiled.arrays import Scratch, TiledGrammar, scratch_requests
from pcfgkit.engines.tiled.passes import tiled_passes
from pcfgkit.engines.tiled.plan import TiledPlan, plan_of
from pcfgkit.model.arrays import Bools, Floats, indices, sum_by
from pcfgkit.model.batch import Batch
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.runtime.threads import run_together, threads_at_hand
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import wide

_WORDS_PER_THREAD = 400
_ANSWERS = Want.RULE_COUNTS | Want.LEAF_POSTERIORS | Want.SPAN_POSTERIORS | Want.ENTROPY


class TiledEngine:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        if query.want not in _ANSWERS or batch.brackets or batch.spans or batch.has_wide_edges:
            return None
        if not (tiled := _sums_of(self._grammar)):
            return None
        plan, lengths = tiled.plan, batch.lengths
        is_long = lengths >= plan.shortest
        if not (query.insist or is_long.any()):
            return None
        sparse, outside = SparseEngine(self._grammar).cost(batch, query), query.want & NEED_OUTSIDE
        assert sparse
        per_span = plan.steps / 10 + len(plan.program.products) * lengths / 150

        def memory(start: int, end: int) -> int:
            if not is_long[start]:
                return sparse.memory(start, end)
            length = int(lengths[start])
            peaks = 8 * (length // PROBE_GROWTH) ** 2  # The larger, if there are no products.
            return max(bytes_for(scratch_requests(plan.program, length, bool(outside), 1)), peaks)

        seconds = np.where(is_long, 1e-9 * lengths * (lengths + 100.0) * per_span, sparse.seconds)
        return Cost(seconds, memory, is_wide=False)

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        grammar, tiled = self._grammar, _sums_of(self._grammar)
        assert tiled
        if Want.ENTROPY in query.want:
            return entropies_by_counts(self, grammar, batch, precision, stop)
        leaves = leaves_of(grammar, tiled.symbols, batch)
        return chart_sums(grammar, tiled, leaves, batch, query, precision, stop)


class TiledSums:
    """A `ChartKernel`. Its gradient is the sparse kernel's, so that their results add."""

    def __init__(self, plan: TiledPlan, sparse: SparseSums) -> None:
        self.plan, self._sparse, self.symbols, self.uses = plan, sparse, sparse.symbols, sparse.uses
        self.gain_bits, self.largest_bits = sparse.gain_bits, sparse.largest_bits
        self.gradient_weights = sparse.gradient_weights
        ones, sources = wide(np.ones(len(plan.program.terms))), sparse.wide_weights()[plan.sources]
        self._term_weights = products(ones, plan.source_term, sources)
        self.flushes_weights = sparse.flushes_weights or any_flushed(self._term_weights)
        self._grammars: dict[Precision, TiledGrammar] = {}

    def passes(self, job: Job, spans: Spans, report: Report, precision: Precision) -> Values:
        count = int(np.count_nonzero(np.diff(job.offsets) >= self.plan.shortest))
        if not count:
            return self._sparse.passes(job, spans, report, precision)
        gradient = self._tiled(*_sentences(job, spans, report, slice(count)), precision)
        if count < len(job.repeats):
            short = _sentences(job, spans, report, slice(count, None))
            gradient += self._sparse.passes(*short, precision)
        return gradient

    def peaks(self, job: Job, report: Report) -> list[float]:
        side = len(job.tokens) + 1
        by_width = np.zeros((side, side + 1))  # Each row starts one further on.
        sums = by_width.ravel()[: side**2].reshape(side, side)
        spans = inside_sums(sums, np.zeros(self.symbols.count, np.int64))
        self.passes(job, spans, report, Precision.FLUSH)
        peaks: list[float] = by_width.max(axis=0)[1:-1].tolist()
        return peaks

    def _grammar(self, precision: Precision) -> TiledGrammar:
        if precision not in self._grammars:
            weights = in_precision(self._term_weights, precision)
            early, late = (
                Closure(indices(targets), indices(sources), weights[terms])
                for targets, sources, terms in (self.plan.early_links.T, self.plan.late_links.T)
            )
            parts = zip(early, self._sparse.arrays(precision).closure, late, strict=True)
            steps = Closure(*map(np.concatenate, parts))
            phrasal = self.symbols.phrasal
            self._grammars[precision] = TiledGrammar(self.plan.program, phrasal, weights, steps)
        return self._grammars[precision]

    def _tiled(self, job: Job, spans: Spans, report: Report, precision: Precision) -> Floats:
        plan, grammar, length = self.plan, self._grammar(precision), int(job.offsets[1])
        threads = max(min(threads_at_hand(), length // _WORDS_PER_THREAD), 1)
        requests = scratch_requests(plan.program, length, job.outside, threads)
        if threads > 1:  # The job was checked for one.
            require_memory(bytes_for(requests), length)
        gradient = np.zeros(len(grammar.weights))
        with borrowed(requests) as memory:
            arguments = grammar, job, Scratch(*memory), spans, report, gradient, threads
            run_together(partial(kernel(tiled_passes, "plain"), *arguments), threads)
        # A term's count is also a count of each weight that it is a product of.
        with np.errstate(all="ignore"):
            uses, own = (gradient * grammar.weights)[plan.source_term], self.gradient_weights
            return sum_by(plan.sources, uses, len(own)) / np.where(own > 0, own, 1)


@per_grammar
def _sums_of(grammar: Grammar) -> TiledSums | None:
    plan = plan_of(grammar.table, grammar.start_index)
    return TiledSums(plan, sums_of(grammar, False)) if plan else None


def _sentences(job: Job, spans: Spans, report: Report, own: slice) -> tuple[Job, Spans, Report]:
    """Some of a job's sentences, with views of their parts of its results."""
    repeats = job.repeats[own]
    return (
        job._replace(offsets=job.offsets[own.start :][: len(repeats) + 1], repeats=repeats),
        spans._replace(first=spans.first[own], side=spans.side[own]),
        Report(report.totals[own], report.exponents[own], report.underflowed[own], *report[3:]),
    )
