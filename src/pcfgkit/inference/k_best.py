"""A sentence's trees from the heaviest down, each found only when it is asked for.

This is Lawler's method. A tree is a sequence of choices, and the rest of the trees fall into sets
by the first choice at which they leave it. A set's best tree makes the best choices after that.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import count, islice
from typing import Any, TypeVar

from pcfgkit.engines.base import Forest, Query, Result, Want, check_size
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.errors import LimitError, UsageError
from pcfgkit.inference.trees import Parse, tree_of
from pcfgkit.model.arrays import Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.markov import is_markovized

_MOST_REPEATS = 10_000
_Answer = TypeVar("_Answer")

_List = tuple[Any, "_List"] | None
"""Linked, so that the sets share the choices that they have in common."""


@takes_grammar
def k_best(grammar: Grammar, words: Sentence, k: int | None = None) -> Iterator[Parse]:
    """The sentence's `k` heaviest trees in order, or all of them, which may never end."""
    return for_each_forest(grammar, [words], Want.BEST_FOREST, _lister(grammar, k), 1)[0] or iter(
        ()
    )


@takes_grammar
def k_best_lists(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    k: int,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[list[Parse]]:
    """`k_best` for each sentence, as a list."""
    lister = _lister(grammar, k)
    found = for_each_forest(
        grammar, sentences, Want.BEST_FOREST, lambda *own: [*lister(*own)], threads, progress
    )
    return [each or [] for each in found]


def for_each_forest(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    want: Want,
    read: Callable[[Forest, float, tuple[str, ...]], _Answer],
    threads: int | None,
    progress: Progress | None = None,
) -> list[_Answer | None]:
    """`read(forest, log weight, words)` for each sentence that has a tree."""
    corpus = Corpus.of(sentences)

    def read_one(result: Result, _: Batch, places: Ints) -> list[_Answer | None]:
        log, words = float(result.log_probs[0]), corpus.sentences[places[0]]
        return [read(result.forests[0], log, words) if log > -math.inf else None]

    return for_each(
        grammar, encode(grammar.table, corpus), Query(want), read_one, threads, progress
    )


def _lister(
    grammar: Grammar, k: int | None
) -> Callable[[Forest, float, tuple[str, ...]], Iterator[Parse]]:
    if k is not None and k < 0:
        raise UsageError(f"k is {k}; use 0 or more, or None for every tree")

    def listed(forest: Forest, best: float, words: tuple[str, ...]) -> Iterator[Parse]:
        found = _derivations(forest)
        parses = (Parse(tree_of(grammar, codes, words), best - loss) for codes, loss in found)
        return islice(_distinct(parses) if is_markovized(grammar.table) else parses, k)

    return listed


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
    """Each tree's codes, and how far its log weight is below the best one's."""
    arrival = count()
    sets: list[tuple[float, int, float, _List, _List, int]] = [
        (0.0, next(arrival), 0.0, None, (forest.root, None), 0)
    ]
    while sets:
        loss, _, loss_before, done, pending, rank = heapq.heappop(sets)
        size = 0
        while pending:
            item, rest = pending
            options, best = forest.options(item), forest.best(item)
            if rank + 1 < len(options.logs):
                lost = options.logs[best] - options.logs[rank + (rank >= best)]
                other = max(loss_before + lost, loss), next(arrival), loss_before
                heapq.heappush(sets, (*other, done, pending, rank + 1))
            step = options.step(rank - (rank <= best) if rank else best)
            done, pending = (step.codes, done), rest
            for child in reversed(step.items):
                pending = child, pending
            loss_before, rank, size = loss, 0, size + len(step.codes)
            check_size(size)
        backwards = []
        while done:
            rules, done = done
            backwards += reversed(rules)
        yield backwards[::-1], loss
