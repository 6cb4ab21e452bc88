"""One sentence's expected nodes, from the pruned float64 pass wherever that is exact."""

import math
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.batch import Batch
from pcfgkit.engines.charts import run_passes
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.exact import evaluate
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.precision import Range, in_range
from pcfgkit.engines.sparse.plan import SparseLayout, chart_view, filled
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.simd.packs import Values
from pcfgkit.simd.wide import times, to_float, to_log


class Posteriors(NamedTuple):
    starts: Ints
    ends: Ints
    nodes: Floats  # Per span and phrasal symbol, the expected number of nodes.
    leaves: Floats  # Per lexicon entry of each word in turn, the chance that it emits the word.
    inside: Values  # Like `nodes`, and times the scales of the span's words.
    scales: Values

    def log_inside(self, spans: Ints, symbols: Ints) -> Floats:
        inside, scales = (
            to_log(in_range(each, Range.WIDE))
            for each in (self.inside[spans, symbols], self.scales)
        )
        before = np.append(0, scales.cumsum())
        return np.asarray(inside - before[self.ends[spans]] + before[self.starts[spans]])


class _Recording(SparseLayout):
    """A layout that keeps the posteriors of its last outside pass."""

    posteriors: Posteriors

    def __init__(self, layout: SparseLayout) -> None:
        vars(self).update(vars(layout))

    def run(self, job: Job, report: Report, range_: Range) -> Values:
        grammar, length = self.arrays(range_), len(job.tokens)
        with filled(grammar, job, report) as (gradient, work):
            if job.outside and range_ is not Range.ROUND_UP:
                ends, starts = np.nonzero(np.tri(length + 1, k=-1, dtype=bool))
                inside, outside = (
                    chart_view(grammar, rows, length)[ends, :, starts]
                    for rows in (work.inside, work.outside)
                )
                with np.errstate(all="ignore"):  # Rows that are out of range are not used.
                    if range_ is Range.WIDE:
                        found = to_float(times(inside, outside)), to_float(report.leaf_counts)
                    else:
                        found = np.where(inside > 0, inside * outside, 0.0), report.leaf_counts
                self.posteriors = Posteriors(starts, ends, *found, inside, job.scales)
            return gradient


def posteriors(compiled: Compiled, sentence: Batch, stop: Bools) -> Posteriors | None:
    """None if the sentence has no tree."""
    layout = _Recording(compiled.sparse)
    shard = evaluate(compiled, layout, sentence, True, stop)
    if stop[0] or shard.log_probs[0] == -math.inf:
        return None
    was_redone = shard.gradient is None
    if was_redone or not np.isfinite(layout.posteriors.nodes).all():
        run_passes(layout, sentence, np.zeros_like(sentence.tokens), Range.WIDE, True, stop)
    return None if stop[0] else layout.posteriors
