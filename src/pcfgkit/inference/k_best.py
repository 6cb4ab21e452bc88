"""A sentence's trees from the heaviest down, each found only when it is asked for.

This is Lawler's method. A tree is a sequence of choices, and the rest of the trees fall into sets
by the first choice at which they leave it. A set's best tree makes the best choices after that.
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.sparse.best import check_size
from pcfgkit.engines.sparse.forest import Forest, Item, Kind
from pcfgkit.errors import LimitError, UsageError
from pcfgkit.inference.decoding.forests import best_forest
from pcfgkit.inference.trees import Parse, tree_of_rules
from pcfgkit.model.corpus import Sentence, words_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import is_markovized

_MOST_REPEATS = 10_000

_List = tuple[Any, "_List"] | None
"""Linked, so that the sets share the choices that they have in common."""


def k_best(grammar: Grammar, words: Sentence, k: int | None = None) -> Iterator[Parse]:
    """The sentence's `k` heaviest trees in order, or all of them, which may never end."""
    if k is not None and k < 0:
        raise UsageError(f"k is {k}; use 0 or more, or None for every tree")
    words = words_of(words)
    forest = best_forest(Compiled.of(grammar), words)
    found = _derivations(forest) if forest else ()
    parses = (Parse(tree_of_rules(grammar, rules, words), log) for rules, log in found)
    return islice(_distinct(parses) if is_markovized(grammar.table) else parses, k)


def _distinct(parses: Iterator[Parse]) -> Iterator[Parse]:
    """Each tree's first derivation. Undoing Markovisation gives many of them the same tree."""
    seen, repeats = set(), 0
    for parse in parses:
        repeats += 1
        if parse.tree not in seen:
            seen.add(parse.tree)
            repeats = 0
            yield parse
        elif repeats == _MOST_REPEATS:
            raise LimitError(
                f"after tree {len(seen):,}, {repeats:,} derivations in a row gave no new one; "
                "ask for fewer trees, or use a grammar without Markovisation (extract --plain)"
            )


def _derivations(forest: Forest) -> Iterator[tuple[list[int], float]]:
    policy, arrival = _Policy(forest), count()
    sets: list[tuple[float, int, float, _List, _List, int]] = [
        (0.0, next(arrival), 0.0, None, (forest.root, None), 0)
    ]
    while sets:
        loss, _, loss_before, done, pending, rank = heapq.heappop(sets)
        size = 0
        while pending:
            item, rest = pending
            options, best = forest.options(item), policy.best(item)
            if rank + 1 < len(options.logs):
                lost = options.logs[best] - options.logs[rank + (rank >= best)]
                other = max(loss_before + lost, loss), next(arrival), loss_before
                heapq.heappush(sets, (*other, done, pending, rank + 1))
            step = options.step(rank - (rank <= best) if rank else best)
            done, pending = (step.rules, done), rest
            for child in reversed(step.items):
                pending = child, pending
            loss_before, rank, size = loss, 0, size + len(step.rules)
            check_size(size)
        backwards = []
        while done:
            rules, done = done
            backwards += reversed(rules)
        yield backwards[::-1], forest.log_weight - loss


class _Policy:
    """A best option per item, such that following them ends even where a cycle costs nothing."""

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._best: dict[Item, int] = {}

    def best(self, item: Item) -> int:
        if item.kind is not Kind.SYMBOL:
            return 0
        if item not in self._best:
            (self._choose_chain if item.start < item.end else self._choose_empty)(item)
        return self._best[item]

    def _choose_empty(self, item: Item) -> None:
        step, rule = self._forest.options(item).step, self._forest.choices.empty_rule[item.number]
        self._best[item] = next(rank for rank in count() if step(rank).rules[0] == rule)

    def _choose_chain(self, top: Item) -> None:
        """Dijkstra's search down unary chains, until a step adds words or meets a chosen chain."""
        arrival, seen = count(), set()
        queue: list[tuple[float, bool, int, Item, _List]] = [(0.0, True, next(arrival), top, None)]
        while True:
            loss, goes_on, _, item, chain = heapq.heappop(queue)
            if not goes_on or item in self._best:
                break
            if item in seen:
                continue
            seen.add(item)
            options = self._forest.options(item)
            least = math.inf
            for rank, log in enumerate(options.logs):
                if (lost := loss + options.logs[0] - log) > least:
                    break
                below = self._forest.same_span(options.step(rank))
                entry = lost, bool(below), next(arrival), below or item, ((item, rank), chain)
                heapq.heappush(queue, entry)
                least = least if below else lost
        while chain:
            (item, rank), chain = chain
            self._best[item] = rank
