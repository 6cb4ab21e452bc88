"""The best path through the automaton (Viterbi), and the tree that it stands for."""

import math
from typing import NamedTuple

from pcfgkit.analysis.closure import LOG_ROUNDING
from pcfgkit.engines.job import Job
from pcfgkit.engines.linear.arrays import Machine
from pcfgkit.engines.sparse.backtrace import WORD, Found
from pcfgkit.model.arrays import Bools, Floats, Indices, Ints
from pcfgkit.simd.jit import step


class Paths(NamedTuple):
    """What goes with a `Machine` whose weights are logs."""

    order: Indices  # The edges, in groups that depend only on themselves and on earlier groups.
    group_start: Indices
    cycle_size: Indices  # Per group, how many nodes its cycles join, or 0 if it has none.
    entry_rule: Ints  # Each is a rule or `WORD` for none.
    arc_rule: Ints
    edge_rule: Ints
    is_late: Bools  # Per node, whether its edges choose the rule of the tag that was just read.
    arity: Ints  # Per rule.


class Trail(NamedTuple):
    rows: Floats  # The last two.
    links: Indices  # Per row and node, the best edge, or the number of edges plus the best arc.
    path: Ints  # One tree's rules and words, in the order that they are met.
    stack: Ints


def best_paths(machine: Machine, paths: Paths, job: Job, trail: Trail, found: Found) -> bool:
    """Returns False if `found.rules` is too short. `path` must be as long, and `stack` twice."""
    count = 0
    for sentence in range(len(found.log_probs)):
        words = job.tokens[job.offsets[sentence] : job.offsets[sentence + 1]]
        found.log_probs[sentence] = _fill(machine, paths, words, trail, job.stop)
        if found.log_probs[sentence] > -math.inf:
            size = _walk(machine, paths, words, trail)
            if count + size > len(found.rules):
                return False
            if machine.reads_forwards:
                _unmirror(paths, trail, found.rules[count : count + size])
            else:
                for at in range(size):
                    found.rules[count + at] = trail.path[at]
            count += size
        found.ends[sentence] = count
    return True


@step
def _word_before(machine: Machine, words: Ints, row: int) -> int:
    word: int = words[row - 1 if machine.reads_forwards else len(words) - row]
    return word


@step
def _fill(machine: Machine, paths: Paths, words: Ints, trail: Trail, stop: Bools) -> float:
    nodes, lexicon, arcs = machine.nodes, machine.lexicon, machine.arcs
    logs, before = trail.rows[:nodes], trail.rows[nodes:]
    for row in range(len(words) + 1):
        if stop[0]:
            return -math.inf
        logs, before, links = before, logs, trail.links[row * nodes :]
        logs[:] = -math.inf
        if row == 0:
            logs[0] = 0
        else:
            word = _word_before(machine, words, row)
            for entry in range(lexicon.start[word], lexicon.start[word + 1]):
                symbol = lexicon.symbol[entry]
                for arc in range(machine.arc_start[symbol], machine.arc_start[symbol + 1]):
                    log = before[arcs.source[arc]] + arcs.weight[arc] + lexicon.weight[entry]
                    if log > logs[arcs.target[arc]]:
                        logs[arcs.target[arc]] = log
                        links[arcs.target[arc]] = len(paths.order) + arc
        _relax(machine, paths, logs, links)
    best: float = logs[machine.root]
    return best


@step
def _relax(machine: Machine, paths: Paths, logs: Floats, links: Indices) -> None:
    """Only a real gain counts on a cycle, so that the best edges form none."""
    edges = machine.edges
    for group in range(len(paths.cycle_size)):
        for _ in range(paths.cycle_size[group] + 1):
            changed = False
            for at in range(paths.group_start[group], paths.group_start[group + 1]):
                edge = paths.order[at]
                target, log = edges.target[edge], logs[edges.source[edge]] + edges.weight[edge]
                if log > logs[target]:
                    margin = LOG_ROUNDING + 2.3e-16 * abs(log) * paths.cycle_size[group]
                    if not paths.cycle_size[group] or log > logs[target] + margin:
                        logs[target], links[target], changed = log, edge, True
            if not changed:
                break


@step
def _walk(machine: Machine, paths: Paths, words: Ints, trail: Trail) -> int:
    """Write the best path and return its size, which is past the room if it does not fit."""
    path, lexicon, edge_count = trail.path, machine.lexicon, len(paths.order)
    row, node, size = len(words), machine.root, 0
    while row or node:
        if size + 3 > len(path):
            return len(path) + 1
        link = trail.links[row * machine.nodes + node]
        if link < edge_count:
            path[size] = paths.edge_rule[link]
            if paths.is_late[node]:
                path[size - 2], path[size - 1], path[size] = path[size], path[size - 2], WORD
            node, size = machine.edges.source[link], size + 1
            continue
        arc, word = link - edge_count, _word_before(machine, words, row)
        for entry in range(lexicon.start[word], lexicon.start[word + 1]):
            symbol = lexicon.symbol[entry]
            if machine.arc_start[symbol] <= arc < machine.arc_start[symbol + 1]:
                for rule in (paths.arc_rule[arc], paths.entry_rule[entry]):
                    path[size] = rule
                    size += rule != WORD
        path[size] = WORD
        row, node, size = row - 1, machine.arcs.source[arc], size + 1
    return size


@step
def _unmirror(paths: Paths, trail: Trail, rules: Ints) -> None:
    """Order a tree's nodes left to right, given them right to left; parents first in both."""
    stack, depth = trail.stack, 0
    for at in range(len(rules)):
        rule = trail.path[at]
        stack[2 * depth], stack[2 * depth + 1] = rule, 0 if rule == WORD else paths.arity[rule]
        depth += 1
        while depth and not stack[2 * depth - 1]:
            # Before a finished node come its ancestors, and all that is still to be met.
            depth -= 1
            rules[depth + len(rules) - 1 - at] = stack[2 * depth]
            if depth:
                stack[2 * depth - 1] -= 1
