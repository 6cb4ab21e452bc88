"""The best trees of a dense grammar."""

import numpy as np

from pcfgkit.engines.dense.by_span.backtrace import Choices, table_best_trees
from pcfgkit.engines.dense.by_span.cells import Cells
from pcfgkit.engines.dense.by_span.plan import TablePlan
from pcfgkit.engines.job import Job
from pcfgkit.engines.sparse.backtrace import Found
from pcfgkit.engines.sparse.best import log_weights
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import kernel


class TableBestLayout:
    def __init__(self, plan: TablePlan, grammar: Grammar) -> None:
        self._plan = plan
        self._table = plan.table(np.append(log_weights(grammar), (-np.inf, 0.0)).view(BEST))

    def seconds(self, lengths: Ints) -> Floats:
        return self._plan.seconds(lengths)

    def job_size(self, wanted: int, length: int) -> int:
        return wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        return bytes_for(self._plan.requests(length, self._table.weights))

    def best_trees(self, job: Job) -> Found:
        plan, count, length = self._plan, len(job.offsets) - 1, int(job.offsets[1])
        stack, rules = np.empty(3 * length, np.int64), np.empty(3 * len(job.tokens), np.int64)
        choices = Choices(plan.rules.ravel(), plan.root_rules, plan.entry_rules, stack)
        found = Found(np.zeros(count), rules, np.zeros(count, np.int64))
        with borrowed(plan.requests(length, self._table.weights)) as memory:
            kernel(table_best_trees, "best")(self._table, choices, job, Cells(*memory), found)
        return found
