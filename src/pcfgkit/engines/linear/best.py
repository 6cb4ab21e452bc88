"""The best path through the automaton (Viterbi), and the tree that it stands for."""

import math
from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.graphs import components
from pcfgkit.analysis.usage import usage
from pcfgkit.engines.base import WORD, Cost, Query, Result, check_size, joined
from pcfgkit.engines.job import Found, Job, Report, entry_width
from pcfgkit.engines.linear.passes import (
    Network,
    Rows,
    Runs,
    Trail,
    inside_pass,
    length_of,
    position_at,
)
from pcfgkit.engines.linear.plan import LinearPlan, job_of
from pcfgkit.engines.precision import Precision
from pcfgkit.engines.sparse.best import best_of as sparse_best_of
from pcfgkit.engines.sparse.best import log_weights
from pcfgkit.engines.sparse.engine import SparseEngine
from pcfgkit.model.arrays import Bools, Ints, indices
from pcfgkit.model.batch import Batch
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import borrowed
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import kernel, step
from pcfgkit.simd.vectors import zero_of

LONGEST_CHARTED = 15
"""A chart costs little on a sentence this short, and breaks its ties as `k_best` does."""
_MOST_CHARTED_RULES = 2000


class Walk(NamedTuple):
    """What it takes to turn a path into a tree's codes."""

    is_late: Bools  # Per node, whether its edges choose the rule of the tag that was just read.
    arity: Ints  # Per rule.
    entry_code: Ints  # As `Leaves.entry_codes` for edges, or else each entry's rule.
    has_edges: bool  # Whether a wide entry is one word, and not a string of them.
    path: Ints  # One tree's codes, in the order that they are met.
    stack: Ints


class LinearBest:
    def __init__(self, grammar: Grammar, plan: LinearPlan) -> None:
        self._grammar, self._plan, automaton = grammar, plan, plan.automaton
        component = components(automaton.edge_target, automaton.edge_source, automaton.nodes)
        above = component[automaton.edge_target]
        is_cyclic = above == component[automaton.edge_source]
        order = np.lexsort((is_cyclic, above))
        # The edges that are on no cycle need one round between them.
        group = np.where(is_cyclic, above, -1)[order]
        starts = np.flatnonzero(np.diff(group, prepend=-2))
        sizes = np.append(np.bincount(component), 0)[group[starts]]
        self._groups = indices(order), indices(np.append(starts, len(order))), indices(sizes)
        self._is_late = np.isin(np.arange(automaton.nodes), automaton.late_nodes)
        logs = np.append(log_weights(grammar), 0.0)
        if sizes.any():
            sparse_best_of(grammar, False)  # Which refuses the cycles that gain weight.
            logs[:-1][~usage(grammar).used[grammar.table.parents]] = -np.inf
        arcs, edges = (
            logs[rules].view(BEST) for rules in (automaton.arc_rule, automaton.edge_rule)
        )
        none = indices(order[:0])
        self._network = plan.network(arcs, edges, *[Runs(none, Closure(none, none, edges))] * 2)

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        sides, nodes = batch.lengths + 1, self._network.nodes
        return Cost(
            sides.astype(np.float64) * (4 * self._plan.token_seconds),
            lambda start, end: int(sides[start]) * (4 * nodes + 160 * (end - start)),
        )

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        grammar, count = self._grammar, len(batch.repeats)
        long = count
        if len(grammar.table) <= _MOST_CHARTED_RULES:
            long = int(np.count_nonzero(batch.lengths > LONGEST_CHARTED))
        parts = [(np.arange(long), self._best(batch.part(0, long), stop))] if long else []
        if long < count:
            short = SparseEngine(grammar).run(batch.part(long, count), query, precision, stop)
            parts.append((np.arange(long, count), short))
        return parts[0][1] if len(parts) == 1 or stop[0] else joined(parts)

    def _best(self, batch: Batch, stop: Bools) -> Result:
        plan, network, length = self._plan, self._network, int(batch.offsets[1])
        leaves, count = plan.leaves(self._grammar, batch), len(batch.repeats)
        lexicon, has_edges = leaves.entries.lexicon(Precision.BEST), batch.edges is not None
        job, report = job_of(leaves.tokens, batch, lexicon, Precision.BEST, False, stop)
        trail = Trail(*self._groups, np.empty((length + 1) * network.nodes, np.uint32))
        codes = leaves.entry_codes() if has_edges else leaves.entries.rule
        shape, requests = plan.rows(batch, length, 1, False, BEST)
        room, run = 4 * (len(job.tokens) + count) + 64, kernel(best_paths, "best")
        with borrowed(requests) as memory:
            while True:
                path, stack, written = (np.empty(room * n, np.int64) for n in (1, 2, 1))
                walk = Walk(
                    self._is_late, plan.symbols.table.lengths, codes, has_edges, path, stack
                )
                found = Found(report.totals["log"], written, np.zeros(count, np.int64))
                if run(network, job, Rows(*shape, *memory), report, trail, walk, *found[1:]):
                    return leaves.trees(found, stop)
                check_size(room // (len(job.tokens) + count))
                room *= 4


best_of = per_grammar(LinearBest)


def best_paths(
    network: Network,
    job: Job,
    rows: Rows,
    report: Report,
    trail: Trail,
    walk: Walk,
    codes: Ints,
    ends: Ints,
) -> bool:
    """Returns False if `codes` is too short. `walk.path` must be as long, and `stack` twice."""
    count = 0
    for sentence in range(len(ends)):
        inside_pass(zero_of(rows.inside), network, job, rows, report, sentence, None, trail)
        if report.totals[sentence].log > -math.inf and not job.stop[0]:
            size = _follow(network, job, sentence, trail, walk)
            if count + size > len(codes):
                return False
            if network.reads_forwards:
                _unmirror(walk, codes[count : count + size])
            else:
                for at in range(size):
                    codes[count + at] = walk.path[at]
            count += size
        ends[sentence] = count
    return True


@step
def _follow(network: Network, job: Job, sentence: int, trail: Trail, walk: Walk) -> int:
    """Write the best path and return its size, which is past the room if it does not fit."""
    path, lexicon, edges, arcs = walk.path, job.lexicon, network.edges, network.arcs
    row, node, size = length_of(job, sentence), network.root, 0
    while row or node:
        if size + 2 + max(row, 1) > len(path):
            return len(path) + 1
        link = trail.links[row * network.nodes + node] + 0
        if link < len(edges.target):
            path[size] = edges.rule[link]
            if walk.is_late[node]:
                path[size - 2], path[size - 1], path[size] = path[size], path[size - 2], WORD
            node, size = edges.source[link], size + 1
            continue
        token = job.tokens[position_at(network.reads_forwards, job, sentence, row - 1)]
        entry, link = lexicon.start[token] + 0, link - len(edges.target)
        while True:
            arc = network.arc_start[lexicon.symbol[entry]] + link
            link = arc - network.arc_start[lexicon.symbol[entry] + 1]
            if link < 0:
                break
            entry += 1
        path[size] = arcs.rule[arc]
        size += path[size] != network.no_rule
        path[size] = walk.entry_code[entry]
        size += walk.has_edges or path[size] != network.no_rule
        for _ in range(1 if walk.has_edges else entry_width(lexicon, entry)):
            path[size], size = WORD, size + 1
        row, node = row - entry_width(lexicon, entry), arcs.source[arc]
    return size


@step
def _unmirror(walk: Walk, codes: Ints) -> None:
    """Order a tree's nodes left to right, given them right to left; parents first in both."""
    stack, depth = walk.stack, 0
    for at in range(len(codes)):
        code = stack[2 * depth] = walk.path[at]
        stack[2 * depth + 1] = walk.arity[code] if 0 <= code < len(walk.arity) else code != WORD
        depth += 1
        while depth and not stack[2 * depth - 1]:
            # Before a finished node come its ancestors, and all that is still to be met.
            depth -= 1
            codes[depth + len(codes) - 1 - at] = stack[2 * depth]
            if depth:
                stack[2 * depth - 1] -= 1
