"""The M-step for subcategories: from counts to smoothed weights."""

from functools import lru_cache

import numpy as np

from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.learn.split_merge.rare_words import RareWords, class_chains
from pcfgkit.learn.split_merge.subcategories import Subcategories
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.vectors import Values


class Smoother:
    def __init__(self, backbone: Backbone, shares: tuple[float, float]) -> None:
        self._phrase_share, self._tag_share = shares
        table, chains = backbone.grammar.table, class_chains(backbone)
        words = ~table.children[table.offsets[:-1]]
        self._rare_words: dict[int, RareWords] = {}
        for tag in np.unique(table.parents[words >= 0]).tolist():
            rules = np.flatnonzero((table.parents == tag) & (words >= 0))
            totals, own = backbone.grammar.weights[rules], [chains[word] for word in words[rules]]
            self._rare_words[tag] = RareWords(own, backbone.uses[rules], totals)

    def set_weights(self, model: Subcategories, weights: Values) -> Floats:
        """Returns the total that each subcategory's counts were divided by."""
        totals = []
        for category, paths in enumerate(model.paths):
            counts, share = model.of_parent(model.counts, category), self._phrase_share
            if rare := self._rare_words.get(category):
                words, phrases = rare.smoothed(counts[: rare.words]), counts[rare.words :]
                counts = np.vstack([words, phrases]) if len(phrases) else words
                share = self._phrase_share if len(phrases) else self._tag_share
            totals.append((np.ones(len(counts), np.float32) @ counts).clip(min=1e-20))
            mixing = _mixing(tuple(paths), share) / totals[-1][:, None]
            np.matmul(counts, mixing, out=model.of_parent(weights, category))
        return np.concatenate(totals, dtype=float)


@lru_cache(maxsize=1024)
def _mixing(paths: tuple[str, ...], share: float) -> Values:
    """Column a is how much of each subcategory's distribution goes into a's.

    Its cousins are the others on its side of the first split.
    """
    sides = np.array([path[:1] for path in paths])
    cousins = (sides == sides[:, None]) & ~np.eye(len(paths), dtype=bool)
    taken = share * cousins / cousins.sum(axis=0).clip(min=1)
    return np.asarray(taken + np.diag(1 - taken.sum(axis=0)), np.float32)
