"""A small grammar's long sentences through the tiled kernel, and the rest through the sparse."""

import copy
from functools import partial

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.fixed_points import products
from pcfgkit.engines.base import PROBE_GROWTH
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.precision import Range, any_flushed, in_range
from pcfgkit.engines.sparse.plan import SparseLayout
from pcfgkit.engines.tiled.arrays import TiledGrammar, Watch, Work, work_requests
from pcfgkit.engines.tiled.passes import tiled_passes
from pcfgkit.engines.tiled.plan import TiledPlan
from pcfgkit.model.arrays import Floats, Ints, indices, sum_by
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.runtime.stages import crew_size, run_together
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.packs import Values
from pcfgkit.simd.wide import wide

_WORDS_PER_THREAD = 400

_UNWATCHED = Watch(np.empty(0, np.int64), np.empty((0, 0)))


class TiledLayout:
    """See `Layout`. Its gradient is the sparse layout's, so that the two kernels' results add."""

    def __init__(self, plan: TiledPlan, sparse: SparseLayout) -> None:
        self.plan, self.sparse, self.symbols = plan, sparse, sparse.symbols
        self.gain_bits, self.largest_bits = sparse.gain_bits, sparse.largest_bits
        self.gradient_weights = sparse.gradient_weights
        ones, sources = wide(np.ones(len(plan.program.terms))), sparse.wide_weights()[plan.sources]
        self._term_weights = products(ones, plan.source_term, sources)
        self.flushes_weights = sparse.flushes_weights or any_flushed(self._term_weights)
        self._grammars: dict[Range, TiledGrammar] = {}
        self._watch, self._shortest = _UNWATCHED, plan.shortest

    def watching(self, symbols: Ints, spans: Floats) -> "TiledLayout":
        """A twin for one sentence, which adds these symbols' posteriors to `spans[start, end]`."""
        twin = copy.copy(self)
        twin._watch, twin._shortest = Watch(symbols, spans), 1
        return twin

    def seconds(self, lengths: Ints) -> Floats:
        per_span = self.plan.steps / 10 + len(self.plan.program.products) * lengths / 150
        tiled = 1e-9 * lengths * (lengths + 100.0) * per_span
        return np.where(lengths < self._shortest, self.sparse.seconds(lengths), tiled)

    def job_size(self, wanted: int, length: int) -> int:
        return wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        if length < self._shortest:
            return self.sparse.memory(sentences, length, outside)
        peaks = 8 * (length // PROBE_GROWTH) ** 2  # The larger, if the grammar has no products.
        return max(bytes_for(work_requests(self.plan.program, length, outside, 1)), peaks)

    def run(self, job: Job, report: Report, range_: Range) -> Values:
        if job.offsets[1] < self._shortest:
            return self.sparse.run(job, report, range_)
        count = int(np.count_nonzero(np.diff(job.offsets) >= self._shortest))
        watch = self._watch if range_ is Range.FLUSH else _UNWATCHED
        gradient = self._run(*_sentences(job, report, 0, count), range_, watch)
        if count < len(job.repeats):
            gradient += self.sparse.run(*_sentences(job, report, count, len(job.repeats)), range_)
        return gradient

    def peaks(self, job: Job, report: Report) -> list[float]:
        length = len(job.tokens)
        if length < self._shortest:
            return self.sparse.peaks(job, report)
        by_width = np.zeros((length + 1, length + 2))  # Each row starts one further on.
        spans = by_width.ravel()[: (length + 1) ** 2].reshape(length + 1, -1)
        self._run(job, report, Range.FLUSH, Watch(np.arange(self.symbols.phrasal), spans))
        peaks: list[float] = by_width.max(axis=0)[1:-1].tolist()
        return peaks

    def rule_counts(self, gradient: Values) -> Floats:
        return self.sparse.rule_counts(gradient)

    def _grammar(self, range_: Range) -> TiledGrammar:
        if range_ not in self._grammars:
            shared, weights = self.sparse.arrays(range_), in_range(self._term_weights, range_)
            early, late = (
                Closure(indices(targets), indices(sources), weights[terms])
                for targets, sources, terms in (self.plan.early_links.T, self.plan.late_links.T)
            )
            steps = Closure(*map(np.concatenate, zip(early, shared.closure, late, strict=True)))
            self._grammars[range_] = TiledGrammar(self.plan.program, weights, steps, shared.lexicon)
        return self._grammars[range_]

    def _run(self, job: Job, report: Report, range_: Range, watch: Watch) -> Floats:
        plan, grammar, length = self.plan, self._grammar(range_), int(job.offsets[1])
        threads = max(min(crew_size(), length // _WORDS_PER_THREAD), 1)
        requests = work_requests(plan.program, length, job.outside, threads)
        require_memory(bytes_for(requests), length)
        gradient = np.zeros(len(grammar.weights))
        with borrowed(requests) as memory:
            arguments = grammar, job, Work(*memory), report, gradient, watch, threads
            run_together(partial(kernel(tiled_passes, "plain"), *arguments), threads)
        # A term's count is also a count of each weight that it is a product of.
        with np.errstate(all="ignore"):
            uses, own = (gradient * grammar.weights)[plan.source_term], self.gradient_weights
            return sum_by(plan.sources, uses, len(own)) / np.where(own > 0, own, 1)


def _sentences(job: Job, report: Report, start: int, end: int) -> tuple[Job, Report]:
    """Some of a job's sentences, with a view of their part of the report."""
    own = slice(start, end)
    return (
        job._replace(offsets=job.offsets[start : end + 1], repeats=job.repeats[own]),
        report._replace(totals=report.totals[own], underflowed=report.underflowed[own]),
    )
