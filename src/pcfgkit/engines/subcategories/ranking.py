"""A pruned forest as a graph of choices, in which a tree weighs the product of its posteriors."""

from functools import cache

import numpy as np

from pcfgkit.engines.base import Options, Step, ranked
from pcfgkit.engines.subcategories.arrays import Forest
from pcfgkit.engines.subcategories.forest import best_edges
from pcfgkit.engines.subcategories.max_rule import edge_scores
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.jit import kernel


class MaxRuleForest:
    """A `base.Forest` whose codes are the edges' numbers."""

    def __init__(self, forest: Forest, posteriors: Floats) -> None:
        edges, scores, self.root = forest.edges, edge_scores(posteriors), int(forest.roots[0])
        leaves = len(forest.leaves)
        totals = np.where(np.arange(self.root + 1) < leaves, 0, -np.inf)
        kernel(best_edges, "plain")(edges, scores, totals, np.empty(self.root + 1, np.int64))
        logs = scores + totals[edges["left"]] + totals[edges["right"]]
        firsts = edges["parent"].searchsorted(np.arange(self.root + 2))

        @cache
        def options(item: int) -> Options:
            first, end = firsts[item : item + 2].tolist()

            def step(option: int) -> Step:
                children = edges[first + option].item()[2:]
                return Step((first + option,), tuple(each for each in children if each >= leaves))

            own = ranked(logs[first:end], step)
            return own._replace(step=cache(own.step))

        self._options = options

    def options(self, item: int) -> Options:
        return self._options(item)

    def best(self, item: int) -> int:
        return 0
