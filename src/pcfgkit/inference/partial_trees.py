"""The best tree of a sentence that is not over yet."""

import math
from collections.abc import Iterable
from typing import cast

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.inference.marked import unfinished
from pcfgkit.inference.prefixes import log_mass, refuse_annotated
from pcfgkit.inference.trees import Parse, trees_of
from pcfgkit.model.arrays import Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.markov import node_label, shown_labels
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
    corpus = Corpus.of(prefixes)
    refuse_annotated(corpus)
    cut, is_open = unfinished(grammar)
    words, size = list(corpus), len(grammar.table)
    labels, parents = shown_labels(cut.table), cut.table.parents

    def path(codes: Ints) -> list[bool]:
        """Whether each node above the last word is open. A hidden part speaks for its node."""
        flags: list[bool] = []
        for rule in codes[codes >= size].tolist():
            if not flags or labels[parents[rule]] is not None:
                flags.append(False)
            flags[-1] |= bool(is_open[rule])
        return flags

    def read(result: Result, _: Batch, places: Ints) -> list[Parse | None]:
        trees = trees_of(cut, result.trees, map(words.__getitem__, places.tolist()))
        found = zip(trees, result.trees, result.log_probs.tolist(), strict=True)
        return [tree and Parse(_opened(tree, path(codes)), log) for tree, codes, log in found]

    mass = log_mass(grammar)
    begun = Parse(Tree(node_label(grammar.start), [MORE]), mass) if mass > -math.inf else None
    found = for_each(
        cut, encode(grammar.table, corpus), Query(Want.BEST_TREE), read, threads, progress
    )
    return [each if own else begun for each, own in zip(found, words, strict=True)]


def _opened(tree: Tree, is_open: list[bool]) -> Tree:
    """`is_open` says which of the nodes on the way down to the last word are."""
    path = [tree]
    while len(path) < len(is_open):
        path.append(cast(Tree, path[-1].children[-1]))
    last = path[-1].children[-1]
    for node, goes_on in zip(reversed(path), reversed(is_open), strict=True):
        last = tree = Tree(node.label, (*node.children[:-1], last, *[MORE] * goes_on))
    return tree
