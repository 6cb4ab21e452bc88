"""One sentence's expected nodes, read off the dense kernel's chart."""

import math

import numpy as np

from pcfgkit.engines.batch import Batch
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.dense.plan import DenseLayout
from pcfgkit.engines.exact import evaluate
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.precision import Range
from pcfgkit.inference.decoding.posteriors import posteriors
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.simd.host import LANES
from pcfgkit.simd.packs import Values

Expected = tuple[Ints, Ints, Floats, Floats]
"""The starts, ends, nodes and leaves of `Posteriors`."""


class _Recording(DenseLayout):
    """A layout that keeps the nodes of its last outside pass."""

    found: Expected

    def __init__(self, layout: DenseLayout) -> None:
        vars(self).update(vars(layout))

    def run(self, job: Job, report: Report, range_: Range) -> Values:
        shape, length = self.plan.shape, len(job.tokens)
        with self._filled(job, report) as (gradient, work):
            if job.outside and range_ is Range.FLUSH:
                ends, starts = np.nonzero(np.tri(length + 1, k=-1, dtype=bool))
                rows = shape.tags + (ends - starts - 1) * shape.phrasal
                places = (rows[:, None] + np.arange(shape.phrasal)) * work.pitch + LANES
                places += starts[:, None]
                nodes = np.zeros((len(starts), self.symbols.phrasal))
                nodes[ends - starts == length, 0] = 1  # A root that is apart has no row.
                with np.errstate(all="ignore"):
                    nodes[:, int(shape.has_root) :] = work.inside[places] * work.outside[places]
                self.found = starts, ends, nodes, report.leaf_counts
            return gradient


def expected_nodes(compiled: Compiled, sentence: Batch, stop: Bools) -> Expected | None:
    """As `posteriors`, from the dense kernel if that is quicker and its result is exact."""
    if compiled.plans.table:
        layout = _Recording(compiled.dense)
        shard = evaluate(compiled, layout, sentence, True, stop)
        if stop[0] or shard.log_probs[0] == -math.inf:
            return None
        if shard.gradient is not None and np.isfinite(layout.found[2]).all():
            return layout.found
    found = posteriors(compiled, sentence, stop)
    return found and (found.starts, found.ends, found.nodes, found.leaves)
