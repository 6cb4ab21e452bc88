"""A grammar whose symbols are subcategories, as a block of weights for each rule of categories."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pcfgkit.engines.subcategories.arrays import BLOCK, DEAD, BlockGrammar, Forest, Work
from pcfgkit.engines.subcategories.passes import block_passes
from pcfgkit.errors import LimitError
from pcfgkit.model.arrays import Floats, Ints, offsets_of, ranges, row_of_each
from pcfgkit.model.table import RuleTable
from pcfgkit.runtime.scratch import borrowed
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values, padded

MOST_WEIGHTS = 250_000_000

Triples = Sequence[Ints]
"""Parents, left children and right children. A unary rule has no left child, and a word is none."""


def triples_of(table: RuleTable) -> Triples:
    """For rules of one or two children. A missing child is `len(table.nonterminals)`."""
    missing = len(table.nonterminals)
    first, last = table.children[table.offsets[:-1]], table.children[table.offsets[1:] - 1]
    left = np.where(table.lengths == 2, first, missing)
    return table.parents, left, np.where(last >= 0, last, missing)


class Blocks:
    """Where the weights go, given the rules of categories and each category's size."""

    def __init__(self, rules: Triples, sizes: Ints) -> None:
        self.rules, sizes = rules, np.append(sizes, 1)
        self.first = offsets_of(sizes)
        """Each category's first subcategory. One more category stands for a missing child."""
        self._within = ranges(np.zeros_like(sizes), sizes)
        parents, lefts, self._rights = (sizes[each] for each in rules)
        self._rows = np.array([*map(padded, sizes.tolist())])[rules[0]]
        self.at = offsets_of(lefts * self._rights * self._rows)
        if self.at[-1] > MOST_WEIGHTS:
            raise LimitError(
                f"these subcategories need {self.at[-1]:,} weights, and the limit is "
                f"{MOST_WEIGHTS:,}; use fewer cycles of splitting"
            )
        fields = self.at[:-1], parents, lefts, self._rights
        self._records = np.asarray(np.rec.fromarrays(fields, BLOCK)).view(BLOCK)

    def slots(self, rule: Ints, subcategories: Triples) -> Ints:
        """Where the weights of these rules are, for these subcategories."""
        parent, left, right = (self._within[each] for each in subcategories)
        row = left * self._rights[rule] + right
        return np.asarray(self.at[rule] + row * self._rows[rule] + parent)

    def entries(self, slots: Ints) -> tuple[Ints, Triples]:
        """The rule at each of these sorted slots, and its subcategories."""
        rule = row_of_each(np.diff(slots.searchsorted(self.at)))
        row, parent = np.divmod(slots - self.at[rule], self._rows[rule])
        within = parent, *np.divmod(row, self._rights[rule])
        return rule, [self.first[c][rule] + w for c, w in zip(self.rules, within, strict=True)]

    def grammar(self, weights: Values) -> BlockGrammar:
        return BlockGrammar(self._records, weights, int(self._rows.max()), _twos(weights.dtype))


@cache
def _twos(dtype: np.dtype[Any]) -> Values:
    most = np.finfo(dtype).maxexp - 1
    return np.append(0, np.ldexp(1.0, np.arange(-most, most + 1))).astype(dtype)


class Passes(NamedTuple):
    log_probs: Floats
    posteriors: Values
    work: Work


@contextmanager
def passes(
    grammar: BlockGrammar, forest: Forest, gradient: Values | None = None
) -> Iterator[Passes]:
    """Run `block_passes`. The work's memory lasts only for the block."""
    dtype, items = grammar.weights.dtype, int(forest.roots.max()) + 1
    rows = items * grammar.pitch, dtype
    with borrowed([rows, rows, (items, np.dtype(np.int32))]) as memory:
        log_probs, posteriors = np.empty(len(forest.roots)), np.empty(len(forest.edges), dtype)
        work, gradient = Work(*memory), np.empty(0, dtype) if gradient is None else gradient
        count, work.powers[:] = len(forest.leaves), DEAD
        leaves = slice(0, count * grammar.pitch, grammar.pitch)
        work.inside[leaves], work.powers[:count] = np.frexp(forest.leaves)
        work.outside[leaves] = 0
        kernel(block_passes, dtype.name)(grammar, forest, work, log_probs, posteriors, gradient)
        yield Passes(log_probs, posteriors, work)
