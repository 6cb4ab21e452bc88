"""The tree whose rules have the greatest product of posteriors (Petrov and Klein 2007)."""

import math

import numpy as np

from pcfgkit.engines.base import WORD
from pcfgkit.engines.subcategories.arrays import DEAD, UNIT, BlockGrammar, Forest
from pcfgkit.engines.subcategories.blocks import passes
from pcfgkit.engines.subcategories.forest import best_edges
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.jit import kernel

_TINY = np.finfo(float).smallest_normal


def max_rule_tree(
    members: list[BlockGrammar], forest: Forest, posteriors: Floats
) -> tuple[Ints, float] | None:
    """The tree's codes, as `WORD` says, and its log weight over all subcategories.

    `posteriors` is [member, edge], and the members' multiply (Petrov 2010). Rules that are each
    likely may have no subcategories in common, and then the upper one is passed over.
    """
    edges, [root], leaves = forest
    scores = np.log(posteriors + _TINY).sum(axis=0)
    scores[posteriors.max(axis=0) == 0] = -np.inf
    totals, choices = np.zeros(root + 1), np.empty(root + 1, np.int64)
    while True:
        totals[len(leaves) :] = -np.inf
        kernel(best_edges, "plain")(edges, scores, totals, choices)
        if totals[root] == -np.inf:
            return None
        chosen, rules, pending = [], [], [root]
        while pending:
            chosen.append(choices[pending.pop()])
            _, rule, left, right = edges[chosen[-1]].item()
            rules += [rule, WORD - left] if right == UNIT else [rule]
            pending += [item for item in (right, left) if item >= len(leaves)]
        chosen.sort()
        log_prob, first_dead = _weigh(members, forest._replace(edges=edges[chosen]))
        if log_prob > -math.inf:
            return np.array(rules), log_prob
        scores[chosen[first_dead]] = -np.inf


def _weigh(members: list[BlockGrammar], tree: Forest) -> tuple[float, int]:
    """The tree's log weight and, if it has none, the first edge at which every member has none."""
    log_prob, first_dead = -math.inf, 0
    for member in members:
        with passes(member, tree) as done:
            log_prob = np.logaddexp(log_prob, done.log_probs[0])
            is_dead = done.work.powers[tree.edges["parent"]] == DEAD
            first_dead = max(first_dead, int(is_dead.argmax()))
    return float(log_prob), first_dead
