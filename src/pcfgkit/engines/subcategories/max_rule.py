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
    scores = edge_scores(posteriors)
    totals, choices = np.zeros(root + 1), np.empty(root + 1, np.int64)
    while True:
        totals[len(leaves) :] = -np.inf
        kernel(best_edges, "plain")(edges, scores, totals, choices)
        if totals[root] == -np.inf:
            return None
        chosen, pending = [], [root]
        while pending:
            chosen.append(choices[pending.pop()])
            _, _, left, right = edges[chosen[-1]].item()
            pending += [item for item in (right, left) if item >= len(leaves)]
        codes, log_prob, first_dead = weigh_tree(members, forest, chosen)
        if log_prob > -math.inf:
            return codes, log_prob
        scores[first_dead] = -np.inf


def edge_scores(posteriors: Floats) -> Floats:
    return np.where(posteriors.max(axis=0) > 0, np.log(posteriors + _TINY).sum(axis=0), -np.inf)


def weigh_tree(
    members: list[BlockGrammar], forest: Forest, chosen: list[int]
) -> tuple[Ints, float, int]:
    """The codes of the tree of these edges, parents first, and its log weight.

    If it has none, the third value is the first edge at which every member has none.
    """
    edges, upwards = forest.edges[chosen], sorted(chosen)
    lexical = np.flatnonzero(edges["right"] == UNIT)
    words = WORD - edges["left"][lexical].astype(int)
    codes = np.insert(edges["rule"].astype(int), lexical + 1, words)
    tree = forest._replace(edges=forest.edges[upwards])
    log_prob, first_dead = -math.inf, 0
    for member in members:
        with passes(member, tree) as done:
            log_prob = np.logaddexp(log_prob, done.log_probs[0])
            is_dead = done.work.powers[tree.edges["parent"]] == DEAD
            first_dead = max(first_dead, int(is_dead.argmax()))
    return codes, float(log_prob), upwards[first_dead]
