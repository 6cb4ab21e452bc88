"""The best trees of a left- or right-linear grammar, in linear time."""

from collections.abc import Callable

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.graphs import components
from pcfgkit.analysis.usage import usage
from pcfgkit.engines.job import Job
from pcfgkit.engines.linear.best_passes import Paths, Trail, best_paths
from pcfgkit.engines.linear.plan import LinearPlan, runs_of
from pcfgkit.engines.sparse.backtrace import WORD, Found
from pcfgkit.engines.sparse.best import BestLayout, best_job, check_size, log_weights
from pcfgkit.model.arrays import Floats, Ints, indices
from pcfgkit.model.grammar import Grammar
from pcfgkit.simd.jit import kernel

LONGEST_CHARTED = 15
"""A chart costs little on a sentence this short, and breaks its ties as `k_best` does."""
_MOST_CHARTED_RULES = 2000


def _paths_of(plan: LinearPlan) -> Paths:
    automaton, table = plan.automaton, plan.symbols.table
    component = components(automaton.edge_target, automaton.edge_source, automaton.nodes)
    above = component[automaton.edge_target]
    is_cyclic = above == component[automaton.edge_source]
    order = np.lexsort((is_cyclic, above))
    # The edges that are on no cycle need one round between them.
    group = np.where(is_cyclic, above, -1)[order]
    starts = np.flatnonzero(np.diff(group, prepend=-2))
    sizes = np.append(np.bincount(component), 0)[group[starts]]
    is_late = np.zeros(automaton.nodes, bool)
    is_late[automaton.late_nodes] = True
    rules = plan.parts(np.where(plan.rules < len(table), plan.rules, WORD))
    group_start = indices(np.append(starts, len(order)))
    return Paths(indices(order), group_start, indices(sizes), *rules, is_late, table.lengths)


class LinearBestLayout:
    def __init__(self, plan: LinearPlan, grammar: Grammar, chart: Callable[[], BestLayout]) -> None:
        logs, paths, self._chart = log_weights(grammar), _paths_of(plan), chart
        self._longest_charted = LONGEST_CHARTED if len(logs) <= _MOST_CHARTED_RULES else -1
        if paths.cycle_size.any():
            chart()  # Which refuses the cycles that gain weight.
            logs[~usage(grammar).used[grammar.table.parents]] = -np.inf
        unused = runs_of(Closure(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0)))
        self._machine = plan.machine(np.append(logs, 0.0)[plan.rules], unused, unused)
        self._paths, self._token_seconds = paths, 4 * plan.token_seconds

    def seconds(self, lengths: Ints) -> Floats:
        return self._token_seconds * (lengths + 1.0)

    def job_size(self, wanted: int, length: int) -> int:
        return wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        return (length + 1) * (4 * self._machine.nodes + 160 * sentences)

    def best_trees(self, job: Job) -> Found:
        count = int(np.count_nonzero(np.diff(job.offsets) > self._longest_charted))
        if not count:
            return self._chart().best_trees(job)
        long = self._best_paths(job._replace(offsets=job.offsets[: count + 1]))
        if count + 1 == len(job.offsets):
            return long
        border, size = job.offsets[count], long.ends[-1]
        short = self._chart().best_trees(
            best_job(job.tokens[border:], job.offsets[count:] - border, job.stop)
        )
        return Found(
            np.append(long.log_probs, short.log_probs),
            np.append(long.rules[:size], short.rules),
            np.append(long.ends, size + short.ends),
        )

    def _best_paths(self, job: Job) -> Found:
        length, count, nodes = int(job.offsets[1]), len(job.offsets) - 1, self._machine.nodes
        rows, links = np.empty(2 * nodes), np.empty((length + 1) * nodes, np.uint32)
        room = 4 * (len(job.tokens) + count) + 64
        while True:
            trail = Trail(rows, links, np.empty(room, np.int64), np.empty(2 * room, np.int64))
            found = Found(np.zeros(count), np.empty(room, np.int64), np.zeros(count, np.int64))
            if kernel(best_paths, "linear")(self._machine, self._paths, job, trail, found):
                return found
            check_size(room // (len(job.tokens) + count))
            room *= 4
