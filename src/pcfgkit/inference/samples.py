"""Trees drawn from a sentence's posterior."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from pcfgkit.engines.base import Forest, Query, Result, Want, check_size
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.errors import UsageError
from pcfgkit.inference.trees import Parse, tree_of
from pcfgkit.model.arrays import Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar

Seed = int | Sequence[int]


@takes_grammar
def sample_parses(
    grammar: Grammar, words: Sentence, count: int = 1, *, seed: Seed = 0
) -> list[Parse]:
    """Independent trees of the sentence, each with chance weight/Z; none if it has no tree."""
    return sample_lists(grammar, [words], count, [seed], threads=1)[0]


@takes_grammar
def sample_lists(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    count: int,
    seeds: Sequence[Seed],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[list[Parse]]:
    """`sample_parses` for each sentence, with its own seed."""
    if count < 0 or any(np.min(seed) < 0 for seed in seeds):
        raise UsageError(f"count is {count} and seed is {seeds[0]}; use 0 or more for both")
    corpus = Corpus.of(sentences)
    encoded, lists = encode(grammar.table, corpus), [list[Parse]() for _ in corpus]
    copies = defaultdict[int, list[int]](list)
    for at, place in enumerate(encoded.place.tolist()):
        copies[place].append(at)

    def read(result: Result, _: Batch, places: Ints) -> list[None]:
        log, words = float(result.log_probs[0]), corpus.sentences[places[0]]
        # Repeats of a sentence share its forest, but not its draws.
        for at in copies[encoded.place[places[0]]]:
            drawn = _draws(result.forests[0], count if log > -math.inf else 0, seeds[at])
            lists[at] = [Parse(tree_of(grammar, codes, words), log + own) for codes, own in drawn]
        return [None]

    for_each(grammar, encoded, Query(Want.SUMMED_FOREST), read, threads, progress)
    return lists


def _draws(forest: Forest, count: int, seed: Seed) -> list[tuple[list[int], float]]:
    """Each tree's codes, and the log of its chance."""
    random, drawn = np.random.default_rng(seed).random, []

    @cache
    def running_totals(item: Hashable) -> list[float]:
        logs = forest.options(item).logs
        return list(accumulate(math.exp(log - logs[0]) for log in logs))

    @cache
    def taken(item: Hashable, rank: int) -> tuple[tuple[int, ...], tuple[Hashable, ...], float]:
        logs, step = forest.options(item)
        return *step(rank), logs[rank] - logs[0] - math.log(running_totals(item)[-1])

    for _ in range(count):
        codes: list[int] = []
        pending, log_chance = [forest.root], 0.0
        while pending:
            totals = running_totals(item := pending.pop())
            more, items, log = taken(
                item, bisect(totals, random() * totals[-1], hi=len(totals) - 1)
            )
            codes += more
            pending += reversed(items)
            log_chance += log
            check_size(len(codes))
        drawn.append((codes, log_chance))
    return drawn
