"""Rules of one or two children as arrays, from which grammars of subcategories are made."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pcfgkit.model.arrays import Floats, Ints, offsets_of
from pcfgkit.model.table import RuleTable

FRAGMENTS = 1e-8
"""The chance of a tree that is only a row of fragments, which gives every sentence a parse."""


class ShortRules(NamedTuple):
    codes: Ints
    """As [parent, left, right]. The start symbol, 0, is nobody's child, so 0 is a missing one."""
    weights: Floats

    @staticmethod
    def joined(parts: Iterable["ShortRules"]) -> "ShortRules":
        """All their rules, grouped by parent."""
        codes, weights = map(np.hstack, zip(*parts, strict=True))
        return ShortRules(codes, weights).only(np.argsort(codes[0], kind="stable"))

    def only(self, rules: Ints) -> "ShortRules":
        return ShortRules(self.codes[:, rules], self.weights[rules])

    def table(self, nonterminals: Sequence[str], words: Sequence[str]) -> RuleTable:
        parents, children = self.codes[0], self.codes[1:].T
        offsets = offsets_of(np.count_nonzero(children, axis=1))
        return RuleTable(nonterminals, words, parents, offsets, children[children != 0])


def fragment_rules(uses: Floats) -> ShortRules:
    """Start → F and F → F X | X, for a new last symbol F and each X in proportion to its uses."""
    row, pieces = len(uses), np.flatnonzero(uses[1:]) + 1
    codes = [(0, 0, row), *((row, left, piece) for left in (0, row) for piece in pieces.tolist())]
    shares = uses[pieces] / (2 * uses[1:].sum())
    return ShortRules(np.transpose(codes), np.concatenate([[FRAGMENTS], shares, shares]))
