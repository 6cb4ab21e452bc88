"""A sentence's trees from the heaviest down, each found only when it is asked for.

This is Lawler's method. A tree is a sequence of choices, and the rest of the trees fall into sets
by the first choice at which they leave it. A set's best tree makes the best choices after that.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count, islice
from typing import Any, TypeVar

from pcfgkit.engines.base import Forest, Query, Result, Want, check_size
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.engines.subcategories.levels import Levels, has_subcategories, levels_of
from pcfgkit.engines.subcategories.max_rule import weigh_tree
from pcfgkit.engines.subcategories.pruning import Weighed
from pcfgkit.engines.subcategories.ranking import MaxRuleForest
from pcfgkit.errors import LimitError, UsageError
from pcfgkit.inference.parse import PRUNE, for_each_pruned, max_rule_parse, parse, unsplit_parse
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
    """The sentence's `k` best trees in order, or all of them, which may never end.

    The order is that by which `parse` chooses: by weight or, with subcategories, by the product of
    the rules' posteriors, among the trees that pruning leaves.
    """
    return _rankings(grammar, [words], k, iter, 1, None)[0] or iter(())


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
    return [each or [] for each in _rankings(grammar, sentences, k, list, threads, progress)]


def _rankings(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    k: int | None,
    take: Callable[[Iterator[Parse]], _Answer],
    threads: int | None,
    progress: Progress | None,
) -> list[_Answer | None]:
    """`take` runs on the workers, for each sentence that has a tree."""
    if k is not None and k < 0:
        raise UsageError(f"k is {k}; use 0 or more, or None for every tree")
    if k == 1:  # This needs no forest, so the quickest engine can take it.
        trees = parse(grammar, sentences, threads=threads, progress=progress)
        return [None if best is None else take(iter([best])) for best in trees]

    def by_weight(own: Iterable[Sentence], progress: Progress | None = None) -> list[Any]:
        corpus = Corpus.of(own)

        def read(result: Result, _: Batch, places: Ints) -> list[_Answer | None]:
            best, words = float(result.log_probs[0]), corpus.sentences[places[0]]
            if best == -math.inf:
                return [None]
            found = _derivations(result.forests[0])
            parses = (Parse(tree_of(grammar, codes, words), best - loss) for codes, loss in found)
            return [take(islice(_distinct(parses) if is_markovized(grammar.table) else parses, k))]

        encoded = encode(grammar.table, corpus)
        return for_each(grammar, encoded, Query(Want.BEST_FOREST), read, threads, progress)

    def by_max_rule(forests: Iterator[Weighed], words: tuple[str, ...]) -> _Answer | None:
        parses = _distinct(_max_rule_parses(levels_of(grammar), forests, words))
        best = next(parses, None)
        return best and take(islice(chain([best], parses), k))

    if not has_subcategories(grammar):
        return by_weight(sentences, progress)
    return for_each_pruned(
        by_max_rule, by_weight, grammar, sentences, PRUNE, True, threads, progress
    )


def _max_rule_parses(
    levels: Levels, forests: Iterator[Weighed], words: tuple[str, ...]
) -> Iterator[Parse | None]:
    """Each forest's trees in turn, led by the one that `parse` takes from it."""
    for left in forests:
        if best := max_rule_parse(levels, left, words):
            yield best
            for edges, _ in _derivations(MaxRuleForest(left.forest, left.posteriors)):
                codes, log, _ = weigh_tree(levels.finer[-1], left.forest, edges)
                yield unsplit_parse(levels, codes, log, words)


def _distinct(parses: Iterator[Parse | None]) -> Iterator[Parse]:
    """Each tree's first derivation. Undoing Markovisation gives many of them the same tree."""
    seen, repeats = set(), 0
    for each in parses:
        repeats += 1
        if each and each.tree not in seen:
            seen.add(each.tree)
            repeats = 0
            yield each
        elif repeats == _MOST_REPEATS:
            raise LimitError(
                f"after tree {len(seen):,}, {repeats:,} derivations in a row gave no new one; "
                "ask for fewer trees, drop any span weights if the grammar is from refine, or use "
                "a grammar without Markovisation (extract --plain)"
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
