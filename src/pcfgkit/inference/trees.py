"""Where every decoder's result becomes a `Tree`."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.engines.base import WORD
from pcfgkit.model.arrays import Ints
from pcfgkit.model.batch import Annotated
from pcfgkit.model.derived import per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import node_label, shown_labels
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tree import Tree, collector_paused


class Parse(NamedTuple):
    tree: Tree
    log_prob: float
    """The natural log of the product of the weights of the tree's rules."""


def make_tree(grammar: Grammar, nodes: Iterable[tuple[int, int]], words: Sequence[str]) -> Tree:
    """The tree of these (nonterminal, number of children), parents first.

    A nonterminal of `WORD` stands for the next of the caller's own words. Markovisation is undone.
    """
    labels, unread = shown_labels(grammar.table), list(words)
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


@per_table
def _nodes_by_code(table: RuleTable) -> tuple[Ints, Ints]:
    """The nonterminal and the number of children of each code of a tree. The last is a word's."""
    tags = np.arange(len(table.nonterminals))
    return np.r_[table.parents, tags, WORD], np.r_[table.lengths, np.ones_like(tags), 0]


def trees_of(
    grammar: Grammar, codes: Sequence[Ints], sentences: Iterable[Sequence[str]]
) -> list[Tree | None]:
    """The trees that an engine wrote as `WORD` says, with None for no codes."""
    every = np.concatenate(codes).clip(min=WORD)
    symbols, sizes = (each[every].tolist() for each in _nodes_by_code(grammar.table))
    trees: list[Tree | None] = []
    with collector_paused():
        for own, end, words in zip(codes, accumulate(map(len, codes)), sentences, strict=True):
            if isinstance(words, Annotated):
                words = words.words_on((-2 - own[own < WORD]).tolist())
            nodes = zip(symbols[end - len(own) : end], sizes[end - len(own) : end], strict=True)
            trees.append(make_tree(grammar, nodes, words) if len(own) else None)
    return trees


def tree_of(grammar: Grammar, codes: ArrayLike, words: Sequence[str]) -> Tree:
    [tree] = trees_of(grammar, [np.asarray(codes)], [words])
    assert tree is not None
    return tree
