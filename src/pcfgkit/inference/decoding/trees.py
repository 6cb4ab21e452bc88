"""Where every decoder's result becomes a `Tree`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.kernels.sparse.backtrace import WORD
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import is_markovized, unmarkovize
from pcfgkit.model.tree import Tree


class Parse(NamedTuple):
    tree: Tree
    log_prob: float
    """The natural log of the product of the weights of the tree's rules."""


def make_tree(grammar: Grammar, nodes: Iterable[tuple[int, int]], words: Sequence[str]) -> Tree:
    """The tree of these (nonterminal, number of children), parents first.

    A nonterminal of `WORD` stands for the next of the caller's own words. Markovisation is undone.
    """
    names, leaves = grammar.nonterminals, iter(words)
    tree = Tree.from_preorder(
        [next(leaves) if label == WORD else (names[label], size) for label, size in nodes]
    )
    return unmarkovize(tree) if is_markovized(grammar.table) else tree


def tree_of_rules(grammar: Grammar, rules: ArrayLike, words: Sequence[str]) -> Tree:
    """The tree of these rules and `WORD`s, parents first."""
    table, rules = grammar.table, np.asarray(rules)
    labels = np.where(rules == WORD, WORD, table.parents[rules]).tolist()
    return make_tree(grammar, zip(labels, table.lengths[rules].tolist(), strict=True), words)
