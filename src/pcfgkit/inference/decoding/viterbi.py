"""The best tree of each sentence."""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from pcfgkit.compile.compiled import Compiled
from pcfgkit.inference.decoding.each import for_each_sentence
from pcfgkit.inference.decoding.trees import Parse, tree_of_rules
from pcfgkit.inference.encoding import Batch, Encoded, encode
from pcfgkit.inference.scores import ExpectedCounts, Progress
from pcfgkit.kernels.sparse.backtrace import WORD
from pcfgkit.model.arrays import Bools, Ints
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar


def parse(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Parse | None]:
    """Each sentence's heaviest tree (Viterbi), or None if it has no tree.

    Ties are broken the same way on every run.
    """
    corpus = Corpus.of(sentences)
    results = _best_rules(grammar, encode(grammar.table, corpus), threads, progress)
    parses = {
        words: Parse(tree_of_rules(grammar, result[0], words), result[1])
        for words, result in dict(zip(corpus, results, strict=True)).items()
        if result
    }
    return [parses.get(words) for words in corpus]


def best_counts(
    grammar: Grammar, encoded: Encoded, threads: int | None, progress: Progress | None
) -> ExpectedCounts:
    """How often each rule occurs in the best trees, and those trees' log probabilities."""
    repeats = encoded.batch.repeats
    distinct = Encoded(encoded.batch, np.arange(len(repeats)))
    counts, log_probs = np.zeros(len(grammar.table)), np.full(len(repeats) + 1, -np.inf)
    for place, result in enumerate(_best_rules(grammar, distinct, threads, progress)):
        if result:
            rules, log_probs[place] = result
            np.add.at(counts, rules[rules != WORD], repeats[place])
    return ExpectedCounts(counts, log_probs[encoded.place])


def _best_rules(
    grammar: Grammar, encoded: Encoded, threads: int | None, progress: Progress | None
) -> list[tuple[Ints, float] | None]:
    layout = Compiled.of(grammar).viterbi

    def decode(batch: Batch, stop: Bools) -> list[tuple[Ints, float] | None]:
        found = layout.best_trees(layout.job(batch.tokens, batch.offsets, stop))
        spans = pairwise([0, *found.ends.tolist()])
        return [
            (found.rules[start:end].copy(), log) if log > -math.inf else None
            for (start, end), log in zip(spans, found.log_probs.tolist(), strict=True)
        ]

    return for_each_sentence(decode, layout, encoded, False, threads, progress)
