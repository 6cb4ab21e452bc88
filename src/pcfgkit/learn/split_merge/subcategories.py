"""Each category's subcategories with their rules' counts, and how they are split and merged."""

from __future__ import annotations

from itertools import chain, product

import numpy as np

from pcfgkit.engines.subcategories.blocks import Blocks, triples_of
from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.model.arrays import Bools, Floats, offsets_of
from pcfgkit.runtime.scratch import aligned_zeros
from pcfgkit.simd.vectors import Values, padded

# The most by which a split changes a count, as a part of it, so that the halves can drift apart.
_NOISE = 0.3


def zero_rows(count: int, blocks: Blocks) -> Values:
    """Aligned float32 rows, each with a place for every weight."""
    return aligned_zeros(count * blocks.at[-1] // 2).view(np.float32).reshape(count, -1)


class Subcategories:
    """`paths[category]` names them by the side taken at each split."""

    def __init__(self, backbone: Backbone, paths: list[list[str]]) -> None:
        self._backbone, self.paths, table = backbone, paths, backbone.grammar.table
        self.blocks = Blocks(triples_of(table), np.array([*map(len, paths)]))
        self.counts = zero_rows(1, self.blocks)[0]
        self._ends = self.blocks.at[table.parents.searchsorted(range(len(paths) + 1))].tolist()

    @staticmethod
    def unsplit(backbone: Backbone) -> Subcategories:
        model = Subcategories(backbone, [[""] for _ in backbone.categories])
        model.counts[model.blocks.at[:-1]] = backbone.uses
        return model

    def of_parent(self, values: Values, category: int) -> Values:
        """A view of the values of a category's rules, with a column for each subcategory."""
        size = len(self.paths[category])
        rows = values[self._ends[category] : self._ends[category + 1]]
        return rows.reshape(-1, padded(size))[:, :size]

    @property
    def counts_by_parent(self) -> list[Values]:
        return [self.of_parent(self.counts, category) for category in range(len(self.paths))]

    @property
    def uses(self) -> Floats:
        """The expected count of each subcategory."""
        return np.concatenate([counts.sum(axis=0, dtype=float) for counts in self.counts_by_parent])

    def split(self, rng: np.random.Generator) -> Subcategories:
        """Every subcategory but the root as two, which share its counts about equally."""
        halves = [[path + side for path in paths for side in "01"] for paths in self.paths[1:]]
        split = Subcategories(self._backbone, [self.paths[0], *halves])
        copies = np.full(self.blocks.first[-1], 2)
        copies[[0, -1]] = 1  # The root, and the missing child.
        slots, first_copy = np.flatnonzero(self.counts), offsets_of(copies)
        rule, symbols = self.blocks.entries(slots)
        shares = self.counts[slots] / 8
        for sides in product((0, 1), repeat=3):
            pairs = zip(symbols, sides, strict=True)
            new = [first_copy[old] + side % copies[old] for old, side in pairs]
            noise = rng.uniform(1 - _NOISE, 1 + _NOISE, len(shares))
            split.counts[split.blocks.slots(rule, new)] += shares * noise
        return split

    def merged(self, is_undone: Bools) -> Subcategories:
        """With the last split undone for these pairs, counted from the first after the root."""
        paths, firsts = np.array([*chain(*self.paths)], object), 1 + 2 * np.flatnonzero(is_undone)
        paths[firsts] = [path[:-1] for path in paths[firsts]]
        is_kept = np.ones(len(paths) + 1, bool)
        is_kept[firsts + 1] = False
        starts = self.blocks.first[1:-2]
        parts = zip(np.split(paths, starts), np.split(is_kept[:-1], starts), strict=True)
        merged = Subcategories(self._backbone, [list(each[kept]) for each, kept in parts])
        slots, target = np.flatnonzero(self.counts), np.cumsum(is_kept) - 1
        rule, symbols = self.blocks.entries(slots)
        new_slots = merged.blocks.slots(rule, [target[each] for each in symbols])
        np.add.at(merged.counts, new_slots, self.counts[slots])
        return merged
