"""Random trees from a grammar."""

import logging
import math
import random
from bisect import bisect
from collections.abc import Iterator
from functools import cache
from itertools import islice, starmap

import numpy as np

from pcfgkit.analysis.fixed_points import products
from pcfgkit.analysis.masses import finite_masses
from pcfgkit.errors import GrammarError, LimitError, UsageError
from pcfgkit.model.arrays import grouped
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.markov import is_markovized, unmarkovize
from pcfgkit.model.tree import Tree
from pcfgkit.model.unknown import is_class
from pcfgkit.simd.wide import over, to_float, wide

MAX_NODES = 100_000
# One sample is given up once its rejected draws pass both of these.
_MOST_WASTED_NODES, _MOST_REDRAWS = 3_000_000, 20

_log = logging.getLogger("pcfgkit")


class _Chooser:
    """Picks rules given that the tree is finite: by their weight times their children's masses.

    Such a process ends with probability 1, however much the grammar itself tends to grow.
    """

    def __init__(self, grammar: Grammar, seed: int) -> None:
        table, mass = grammar.table, finite_masses(grammar, "samples")
        if not mass["mantissa"][grammar.start_index]:
            raise GrammarError(
                f"the start symbol {grammar.start!r} has no finite tree to sample; "
                "add rules that end in words, or choose another start symbol"
            )
        inner = table.children >= 0
        weights = products(
            wide(grammar.weights), table.rule_of_child[inner], mass[table.children[inner]]
        )
        self._rules = np.flatnonzero(weights["mantissa"] * mass["mantissa"][table.parents])
        parents = table.parents[self._rules]
        self._chances = to_float(over(weights[self._rules], mass[parents]))
        self._order, self._offsets = grouped(parents, len(mass))
        self._table, self._start, self._random = table, grammar.start_index, random.Random(seed)
        self._options, self._children = cache(self._list_options), cache(self._list_children)

    def _list_options(self, symbol: int) -> tuple[list[int], list[float]]:
        own = self._order[self._offsets[symbol] : self._offsets[symbol + 1]]
        running = np.cumsum(self._chances[own])
        return self._rules[own].tolist(), (running / running[-1]).tolist()

    def _list_children(self, rule: int) -> list[int]:
        """Last child first, ready for a stack."""
        start, end = self._table.offsets[rule : rule + 2]
        return [int(code) for code in self._table.children[start:end][::-1]]

    def draw(self, max_nodes: int, max_words: float) -> tuple[Tree | None, int]:
        """A tree, or None if it passes a limit, and how many nodes were drawn."""
        pending, words, chance = [self._start], 0, self._random.random
        drawn: list[tuple[int, int]] = []
        while pending:
            code, children = pending.pop(), []
            if code < 0:
                words += 1
            else:
                rules, running = self._options(code)
                children = self._children(rules[bisect(running, chance())])
                pending += children
            drawn.append((code, len(children)))
            if len(drawn) + len(pending) > max_nodes or words > max_words:
                return None, len(drawn)
        return Tree.from_preorder(list(starmap(self._node, drawn))), len(drawn)

    def _node(self, code: int, children: int) -> str | tuple[str, int]:
        return self._table.words[~code] if code < 0 else (self._table.nonterminals[code], children)


@takes_grammar
def samples(
    grammar: Grammar,
    *,
    seed: int = 0,
    max_words: int | None = None,
    max_nodes: int = MAX_NODES,
    known_words: bool = False,
) -> Iterator[Tree]:
    """An endless stream of finite trees, each drawn in proportion to its weight.

    A tree with more than `max_words` words, or `max_nodes` nodes and words, is drawn again.
    With `known_words`, only trees with no unknown-word class are drawn.
    """
    if seed < 0 or max_nodes < 1 or (max_words or 0) < 0:
        raise UsageError(
            f"got seed {seed}, max_words {max_words} and max_nodes {max_nodes}; "
            "use at least 1 node, and nothing negative"
        )
    chooser = _Chooser(_without_classes(grammar) if known_words else grammar, seed)
    trees = _stream(chooser, max_nodes, math.inf if max_words is None else max_words)
    return map(unmarkovize, trees) if is_markovized(grammar.table) else trees


def _without_classes(grammar: Grammar) -> Grammar:
    table, weights = grammar.table, grammar.weights.copy()
    codes = [~number for number, word in enumerate(table.words) if is_class(word)]
    weights[table.rule_of_child[np.isin(table.children, codes)]] = 0
    return grammar.with_weights(weights)


def _stream(chooser: _Chooser, max_nodes: int, max_words: float) -> Iterator[Tree]:
    wasted = redraws = 0
    should_warn = max_nodes == MAX_NODES and max_words == math.inf
    while wasted < _MOST_WASTED_NODES or redraws < _MOST_REDRAWS:
        tree, nodes = chooser.draw(max_nodes, max_words)
        if tree is not None:
            wasted = redraws = 0
            yield tree
            continue
        wasted, redraws = wasted + nodes, redraws + 1
        if should_warn:
            _log.warning("trees of over %s nodes are drawn again (--max-nodes)", f"{max_nodes:,}")
            should_warn = False
    words = "" if max_words == math.inf else f" or {max_words:,} words"
    raise LimitError(
        f"{redraws:,} trees in a row had more than {max_nodes:,} nodes{words}; "
        "raise the limit (--max-nodes, --max-words), or give more weight to rules that end in words"
    )


@takes_grammar
def sample(
    grammar: Grammar,
    n: int = 1,
    *,
    seed: int = 0,
    max_words: int | None = None,
    max_nodes: int = MAX_NODES,
    known_words: bool = False,
) -> list[Tree]:
    """The first `n` of `samples`. A tree's sentence is `tree.leaves()`."""
    if n < 0:
        raise UsageError(f"n is {n}; ask for 0 or more trees")
    trees = samples(
        grammar, seed=seed, max_words=max_words, max_nodes=max_nodes, known_words=known_words
    )
    return list(islice(trees, n))
