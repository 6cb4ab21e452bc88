"""Trees drawn from a sentence's posterior."""

import math
from bisect import bisect
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.sparse.backtrace import WORD
from pcfgkit.engines.sparse.best import check_size
from pcfgkit.engines.sparse.forest import Item
from pcfgkit.errors import UsageError
from pcfgkit.inference.decoding.forests import summed_forest
from pcfgkit.inference.trees import Parse, tree_of_rules
from pcfgkit.model.corpus import Sentence, words_of
from pcfgkit.model.grammar import Grammar


def sample_parses(
    grammar: Grammar, words: Sentence, count: int = 1, *, seed: int | Sequence[int] = 0
) -> list[Parse]:
    """Independent trees of the sentence, each with chance weight/Z; none if it has no tree."""
    if count < 0 or np.min(seed) < 0:
        raise UsageError(f"count is {count} and seed is {seed}; use 0 or more for both")
    words, random = words_of(words), np.random.default_rng(seed).random
    forest = summed_forest(Compiled.of(grammar), words)
    if forest is None:
        return []

    @cache
    def running_totals(item: Item) -> list[float]:
        logs = forest.options(item).logs
        return list(accumulate(math.exp(log - logs[0]) for log in logs))

    step_of = cache(lambda item, rank: forest.options(item).step(rank))
    parses = []
    for _ in range(count):
        rules: list[int] = []
        pending = [forest.root]
        while pending:
            totals = running_totals(item := pending.pop())
            step = step_of(item, bisect(totals, random() * totals[-1], hi=len(totals) - 1))
            rules += step.rules
            pending += reversed(step.items)
            check_size(len(rules))
        log = math.fsum(forest.rule_logs[[rule for rule in rules if rule != WORD]].tolist())
        parses.append(Parse(tree_of_rules(grammar, rules, words), log))
    return parses
