"""The tree with the most expected correct brackets (minimum Bayes risk)."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.base import WORD, Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.engines.precision import Precision, in_precision
from pcfgkit.engines.sparse.sums import sums_of
from pcfgkit.engines.symbols import symbols_of
from pcfgkit.errors import UsageError
from pcfgkit.inference.trees import make_tree
from pcfgkit.model.arrays import Bools, Floats, Ints, sum_by
from pcfgkit.model.batch import Annotated, Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.derived import per_table
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.markov import is_part, node_label
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tree import Tree

_Nodes = list[tuple[int, int]]
"""As `make_tree` takes them."""

# A posterior is exact to about this, so a smaller gain may be only rounding.
_ROUNDING = 1e-11


class _Labels(NamedTuple):
    """The labels that trees show. Those of phrases come first, led by the root's."""

    of_symbol: Ints
    """Per nonterminal, with a last place for no nonterminal."""
    columns: Ints
    """The same for the nonterminals that are nodes with a phrase's label, and -1 for the rest."""
    shown_by: Ints
    """Per label, a nonterminal that shows it."""
    phrasal: int


@per_table
def _labels_of(table: RuleTable, start: int) -> _Labels:
    symbols, numbers = symbols_of(table, start, False), dict[str, int]()
    names = [node_label(table.nonterminals[at]) for at in symbols.nonterminal_of.tolist()]
    in_order = np.array([numbers.setdefault(name, len(numbers)) for name in names])
    of_symbol, phrasal = in_order[symbols.of_nonterminal], in_order[: symbols.phrasal].max() + 1
    hidden = np.array([*map(is_part, table.nonterminals)])
    order = np.lexsort((hidden, of_symbol))
    shown_by = order[np.unique(of_symbol[order], return_index=True)[1]]
    columns = np.where(hidden | (of_symbol >= phrasal), -1, of_symbol)
    return _Labels(np.append(of_symbol, len(numbers)), columns, shown_by, int(phrasal))


class Bracketing(NamedTuple):
    tree: Tree
    expected_correct: float
    """The sum of the posteriors of the tree's brackets, apart from the root and the tags."""


@takes_grammar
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
    corpus, shown = Corpus.of(sentences), _labels_of(grammar.table, grammar.start_index)
    stacked = _stacker(grammar, shown)

    def read(result: Result, batch: Batch, places: Ints) -> Iterator[Bracketing | None]:
        for at, place in enumerate(places.tolist()):
            if result.log_probs[at] == -np.inf:
                yield None
                continue
            own, words = batch.part(at, at + 1), corpus.sentences[place]
            edges, chances, tags = _along_path(shown, own, result.leaves[at], result.spans[at][0])
            needed = _needed(own, chances)
            nodes, correct = _decode(shown, chances, needed, tags, bracket_cost, stacked)
            path = words.words_on(edges.tolist()) if isinstance(words, Annotated) else words
            yield Bracketing(make_tree(grammar, nodes, path), correct)

    query = Query(Want.SPAN_POSTERIORS | Want.LEAF_POSTERIORS, shown.columns, shown.phrasal)
    return for_each(grammar, encode(grammar.table, corpus), query, read, threads, progress)


def _along_path(
    shown: _Labels, sentence: Batch, leaves: NDArray[Any], chances: Floats
) -> tuple[Ints, Floats, list[int]]:
    """The likeliest edges, the chances of phrases between their ends, and their likeliest tags."""
    starts = edges = np.arange(len(sentence.tokens))
    ends = starts + 1
    if sentence.edges:
        starts, ends = sentence.edges.values["start"], sentence.edges.values["end"]
        edges = _likeliest_path(starts, ends, sum_by(leaves["edge"], leaves["chance"], len(starts)))
    # A node right above a word is a tag, whatever else its symbol can do.
    tag, edge = shown.of_symbol[leaves["symbol"]], leaves["edge"]
    own = tag < shown.phrasal
    np.subtract.at(chances, (starts[edge[own]], ends[edge[own]], tag[own]), leaves["chance"][own])
    same_tag = np.unique(edge * (len(shown.shown_by) + 1) + tag, return_inverse=True)[1]
    order = np.lexsort((-np.bincount(same_tag, leaves["chance"])[same_tag], edge))
    tags = tag[order[edge[order].searchsorted(edges)]].tolist()
    borders = np.append(0, ends[edges])
    return edges, chances[np.ix_(borders, borders)] if sentence.edges else chances, tags


def _likeliest_path(starts: Ints, ends: Ints, chances: Floats) -> Ints:
    """The edges, from first to last, that are expected to have the most positions right."""
    best: dict[int, tuple[float, list[int]]] = {0: (0.0, [])}
    for edge in np.argsort(ends, kind="stable").tolist():
        if chances[edge] > 0 and starts[edge] in best:
            gain, path = best[starts[edge]]
            gain += chances[edge] * (ends[edge] - starts[edge])
            if gain > best.get(ends[edge], (-1,))[0]:
                best[ends[edge]] = gain, [*path, edge]
    return np.array(best[ends.max()][1])


def _needed(sentence: Batch, chances: Floats) -> Bools:
    """For each bracket that must be a node, the likeliest label on its span."""
    needed = np.zeros(chances.shape, bool)
    if sentence.brackets and sentence.requires_nodes:
        starts, ends = (sentence.brackets.values[name] for name in ("start", "end"))
        labels = chances[starts, ends].argmax(axis=1)
        needed[starts, ends, labels] = True
    return needed


def _decode(
    shown: _Labels,
    chances: Floats,
    needed: Bools,
    tags: list[int],
    cost: float,
    stacked: Callable[[tuple[int, ...]], list[int]],
) -> tuple[_Nodes, float]:
    length, names = len(tags), shown.shown_by
    if not length:
        return [(int(names[0]), 0)], 0.0
    root_is_tag = length == 1 and tags[0] == 0 and chances[0, 1, 0] < 0.5
    chances[0, length, 0] -= 1
    chances = chances.clip(0, 1)
    chosen = (chances > cost + _ROUNDING) | (needed & (chances > _ROUNDING))
    middles = best_middles(((chances - cost) * chosen + length * needed).sum(axis=2))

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


def _stacker(grammar: Grammar, shown: _Labels) -> Callable[[tuple[int, ...]], list[int]]:
    """Orders the labels of one span: A goes above B if the chain A ⇒ B outweighs B ⇒ A."""

    @cache
    def costs() -> Any:
        from scipy.sparse import coo_array

        sums = sums_of(grammar, False)
        plan, label = sums.plan, shown.of_symbol[sums.symbols.nonterminal_of]
        edges = label[plan.splits.pair_parent[plan.splits.pair[plan.unary]]], label[plan.step_child]
        weights = in_precision(sums.split_weights[plan.unary], Precision.ROUND_UP)
        graph = coo_array((weights, edges), shape=(shown.phrasal, shown.phrasal)).tocsr()
        graph.eliminate_zeros()
        graph.data = 1e-6 - np.log(graph.data.clip(max=1))
        return graph

    @cache
    def stacked(labels: tuple[int, ...]) -> list[int]:
        if len(labels) == 1:
            return list(labels)
        from scipy.sparse.csgraph import dijkstra

        own = dijkstra(costs(), indices=labels)[:, labels]
        return [labels[at] for at in np.argsort((own > own.T).sum(axis=1), kind="stable")]

    return stacked
