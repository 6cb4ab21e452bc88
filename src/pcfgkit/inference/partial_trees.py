"""The best tree of a sentence that is not over yet."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import cast

import numpy as np

from pcfgkit.engines.base import WORD, Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.inference.marked import unfinished
from pcfgkit.inference.prefixes import log_mass
from pcfgkit.inference.trees import Parse, trees_of
from pcfgkit.model.arrays import Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.markov import node_label, shown_labels
from pcfgkit.model.tagged import words_alone
from pcfgkit.model.tree import Tree

MORE = Tree("…")
"""The last child of a node that is still open."""


@takes_grammar
def partial_parse(
    grammar: Grammar,
    prefixes: Iterable[Sentence],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Parse | None]:
    """Each prefix's heaviest tree as far as its last word, or None if no sentence begins so.

    A node that can take more children ends with the child `(…)`. The `log_prob` is that of all the
    finite trees that begin with this derivation.
    """
    corpus = words_alone(prefixes)
    words = list(corpus)

    def read(result: Result, _: Batch, places: Ints) -> list[Parse | None]:
        trees = _trees_of(grammar, result.trees, map(words.__getitem__, places.tolist()))
        both = zip(trees, result.log_probs.tolist(), strict=True)
        return [None if tree is None else Parse(tree, log) for tree, log in both]

    cut, encoded = unfinished(grammar).grammar, encode(grammar.table, corpus)
    found = for_each(cut, encoded, Query(Want.BEST_TREE), read, threads, progress)
    return [each if own else _unbegun(grammar) for each, own in zip(found, words, strict=True)]


def growing_trees(
    grammar: Grammar, corpus: Corpus, threads: int | None, progress: Progress | None
) -> list[Tree | None]:
    """The best partial tree before, between and after each sentence's words, from one chart."""
    sentences, first = list(corpus), _unbegun(grammar)

    def read(result: Result, _: Batch, places: Ints) -> list[list[Tree | None]]:
        return [*map(grown, result.trees, map(sentences.__getitem__, places.tolist()))]

    def grown(codes: Ints, words: Sequence[str]) -> list[Tree | None]:
        # Each tree ends with its last word. One more, with no codes, spares the empty sentence.
        ends = np.append(0, np.flatnonzero(codes == WORD) + 1)
        ends = ends.take(np.arange(len(words) + 2).cumsum(), mode="clip").tolist()
        each = [codes[start:end] for start, end in pairwise(ends)]
        trees = _trees_of(grammar, each, (words[: end + 1] for end in range(len(each))))
        return [first.tree if first else None, *trees[:-1]]

    cut, encoded = unfinished(grammar).grammar, encode(grammar.table, corpus, keep_all=True)
    query = Query(Want.BEST_TREE, every_prefix=True)
    found = for_each(cut, encoded, query, read, threads, progress, "sparse")
    return [tree for trees in found for tree in trees or ()]


def _unbegun(grammar: Grammar) -> Parse | None:
    log = log_mass(grammar)
    return Parse(Tree(node_label(grammar.start), [MORE]), log) if log > -math.inf else None


def _trees_of(
    grammar: Grammar, codes: Sequence[Ints], prefixes: Iterable[Sequence[str]]
) -> list[Tree | None]:
    """From the codes of the `unfinished` grammar, whose added rules lead to the last word."""
    cut, is_open = unfinished(grammar)
    labels, parents = shown_labels(cut.table), cut.table.parents

    def open_nodes(own: Ints) -> list[bool]:
        flags: list[bool] = []
        for rule in own[own >= len(grammar.table)].tolist():
            if not flags or labels[parents[rule]] is not None:  # A part speaks for its node.
                flags.append(False)
            flags[-1] |= bool(is_open[rule])
        return flags

    both = zip(trees_of(cut, codes, prefixes), codes, strict=True)
    return [tree and _opened(tree, open_nodes(own)) for tree, own in both]


def _opened(tree: Tree, is_open: list[bool]) -> Tree:
    """`is_open` says which of the nodes on the way down to the last word are."""
    path = [tree]
    while len(path) < len(is_open):
        path.append(cast(Tree, path[-1].children[-1]))
    last = path[-1].children[-1]
    for node, goes_on in zip(reversed(path), reversed(is_open), strict=True):
        last = tree = Tree(node.label, (*node.children[:-1], last, *[MORE] * goes_on))
    return tree
