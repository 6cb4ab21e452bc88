"""Where every decoder's result becomes a `Tree`."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.engines.sparse.backtrace import WORD
from pcfgkit.model.arrays import Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import node_label, treebank_label
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tree import Tree


class Parse(NamedTuple):
    tree: Tree
    log_prob: float
    """The natural log of the product of the weights of the tree's rules."""


def make_tree(grammar: Grammar, nodes: Iterable[tuple[int, int]], words: Sequence[str]) -> Tree:
    """The tree of these (nonterminal, number of children), parents first.

    A nonterminal of `WORD` stands for the next of the caller's own words. Markovisation is undone.
    """
    labels, unread = _shown_labels(grammar.table), list(words)
    values: list[Tree | str] = []  # From right to left.
    starts: list[int] = []  # Of each node that awaits its parent; a part has several values.
    (root, _), *below = nodes
    for symbol, size in reversed(below):
        if size > 1:
            del starts[1 - size :]
        elif not size:
            starts.append(len(values))
        if symbol == WORD:
            values.append(unread.pop())
        elif (label := labels[symbol]) is None:
            continue
        elif (first := starts[-1]) == len(values) - 1 and isinstance(word := values[first], str):
            values[first] = _tag(label, word)
        else:
            values[first:] = [Tree(label, values[first:][::-1])]
    return Tree(node_label(grammar.nonterminals[root]), reversed(values))


@lru_cache(maxsize=2**14)
def _tag(label: str, word: str) -> Tree:
    """Half of all nodes are tags, and most of those repeat, so trees share them."""
    return Tree(label, [word])


def _shown_labels(table: RuleTable) -> list[str | None]:
    if treebank_label not in table.plans:
        table.plans[treebank_label] = list(map(treebank_label, table.nonterminals))
    labels: list[str | None] = table.plans[treebank_label]
    return labels


def tree_of_rules(grammar: Grammar, rules: ArrayLike, words: Sequence[str]) -> Tree:
    """The tree of these rules and `WORD`s, parents first."""
    return make_tree(grammar, nodes_of(grammar.table, np.asarray(rules)), words)


def nodes_of(table: RuleTable, rules: Ints) -> list[tuple[int, int]]:
    """Rules and `WORD`s as `make_tree` takes them."""
    is_word = rules == WORD
    symbols, sizes = np.where(is_word, WORD, table.parents[rules]), table.lengths[rules] * ~is_word
    return list(zip(symbols.tolist(), sizes.tolist(), strict=True))
