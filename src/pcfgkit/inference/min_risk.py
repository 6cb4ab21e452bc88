"""The tree with the most expected correct brackets (minimum Bayes risk)."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.batch import Batch, encode
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.precision import Range, in_range
from pcfgkit.engines.sparse.backtrace import WORD
from pcfgkit.engines.sparse.plan import SparseLayout
from pcfgkit.engines.symbols import Symbols
from pcfgkit.errors import UsageError
from pcfgkit.inference.decoding.dense_posteriors import Expected, expected_nodes
from pcfgkit.inference.decoding.each import for_each_sentence, one_at_a_time
from pcfgkit.inference.decoding.labels import Labels
from pcfgkit.inference.scores import Progress
from pcfgkit.inference.trees import make_tree
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of, ranges, row_of_each
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tree import Tree

_Nodes = list[tuple[int, int]]
"""As `make_tree` takes them."""

# A posterior is exact to about this, so a smaller gain may be only rounding.
_ROUNDING = 1e-11


class Bracketing(NamedTuple):
    tree: Tree
    expected_correct: float
    """The sum of the posteriors of the tree's brackets, apart from the root and the tags."""


def min_risk_parse(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    bracket_cost: float = 0.5,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Bracketing | None]:
    """Per sentence, the tree with the most expected correct brackets less a cost for each bracket.

    A cost of 0.5 gives the fewest expected errors, and a lower one trades precision for recall.
    Each word gets its likeliest tag. The grammar need not derive the tree. None if it derives none.
    """
    if not 0 <= bracket_cost <= 1:
        raise UsageError(f"the bracket cost is {bracket_cost}; use a number from 0 to 1")
    corpus, compiled = Corpus.of(sentences), Compiled.of(grammar)
    layout = compiled.sparse
    shown = Labels.of(grammar, layout.symbols)
    stacked = _stacker(layout, shown)

    def of_one(sentence: Batch, stop: Bools) -> tuple[_Nodes, float] | None:
        found = expected_nodes(compiled, sentence, stop)
        return found and _decode(
            layout.symbols, shown, sentence.tokens, found, bracket_cost, stacked
        )

    encoded = encode(grammar.table, corpus)
    results = for_each_sentence(one_at_a_time(of_one), layout, encoded, True, threads, progress)
    return [
        result and Bracketing(make_tree(grammar, result[0], words), result[1])
        for words, result in zip(corpus, results, strict=True)
    ]


def _decode(
    symbols: Symbols,
    shown: Labels,
    tokens: Ints,
    found: Expected,
    cost: float,
    stacked: Callable[[tuple[int, ...]], list[int]],
) -> tuple[_Nodes, float]:
    length, names = len(tokens), shown.nonterminals
    starts, ends, nodes, leaves = found
    if not length:
        return [(int(names[0]), 0)], 0.0
    chances = np.zeros((length + 1, length + 1, shown.phrasal))
    chances[starts, ends] = shown.summed(nodes)
    # A node right above a word is a tag, whatever else its symbol can do.
    counts = symbols.entry_count[tokens]
    word = row_of_each(counts)
    emitter = symbols.entry_symbol[ranges(symbols.entry_start[tokens], counts)]
    emitter = emitter.clip(max=len(symbols.nonterminal_of))
    tag, own = shown.of_symbol[emitter], (emitter < symbols.phrasal) | shown.is_part[emitter]
    np.subtract.at(chances, (word[own], word[own] + 1, tag[own]), leaves[own])
    same_tag = np.unique(word * (len(names) + 1) + tag, return_inverse=True)[1]
    tag_chances = np.bincount(same_tag, leaves)[same_tag]
    tags = tag[np.lexsort((-tag_chances, word))[offsets_of(counts)[:-1]]].tolist()
    root_is_tag = length == 1 and tags[0] == 0 and chances[0, 1, 0] < 0.5
    chances[0, length, 0] -= 1
    chances = chances.clip(0, 1)
    chosen = chances > cost + _ROUNDING
    middles = best_middles(((chances - cost) * chosen).sum(axis=2))

    has_bracket = np.asarray(chosen.any(axis=2))
    labels, sizes, correct = [int(names[0])], [0], 0.0

    def add(label: int, parent: int) -> int:
        sizes[parent] += 1
        labels.append(label)
        sizes.append(0)
        return len(labels) - 1

    pending = [(0, length, 0)]
    while pending:
        start, end, parent = pending.pop()
        if has_bracket[start, end]:
            for symbol in stacked(tuple(chosen[start, end].nonzero()[0].tolist())):
                parent = add(int(names[symbol]), parent)
                correct += float(chances[start, end, symbol])
        if end > start + 1:
            middle = start + int(middles[end - start, start])
            pending += [(middle, end, parent), (start, middle, parent)]
            continue
        if tags[start] < len(names) and not (root_is_tag and parent == 0):
            parent = add(int(names[tags[start]]), parent)
        add(WORD, parent)
    return list(zip(labels, sizes, strict=True)), correct


def best_middles(gains: Floats) -> Ints:
    """CKY over each span's gain. Per [width, start], the width of the best left part."""
    size = len(gains)
    by_start, by_end = np.zeros((2, size, size))
    middles = np.zeros((size, size), np.int64)
    by_start[1, :-1] = by_end[1, 1:] = gains.diagonal(1)
    for width in range(2, size):
        count = size - width
        parts = by_start[1:width, :count] + by_end[width - 1 : 0 : -1, width:]
        middles[width, :count] = parts.argmax(axis=0) + 1
        by_start[width, :count] = by_end[width, width:] = parts.max(axis=0) + gains.diagonal(width)
    return middles


def _stacker(layout: SparseLayout, shown: Labels) -> Callable[[tuple[int, ...]], list[int]]:
    """Orders the labels of one span: A goes above B if the chain A ⇒ B outweighs B ⇒ A."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    plan, size = layout.plan, shown.phrasal
    pairs = plan.splits.pair[plan.unary]
    edges = (
        shown.of_symbol[plan.splits.pair_parent[pairs]],
        shown.of_symbol[plan.splits.pair_last[pairs]],
    )
    weights = in_range(layout.split_weights[plan.unary], Range.ROUND_UP)
    graph = coo_array((weights, edges), shape=(size, size)).tocsr()
    graph.eliminate_zeros()
    graph.data = 1e-6 - np.log(graph.data.clip(max=1))

    @cache
    def stacked(labels: tuple[int, ...]) -> list[int]:
        if len(labels) == 1:
            return list(labels)
        costs = dijkstra(graph, indices=labels)[:, labels]
        return [labels[at] for at in np.argsort((costs > costs.T).sum(axis=1), kind="stable")]

    return stacked
