"""Rules for what the export leaves to the parser: new words, and new tags of rare words."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pcfgkit.model.arrays import Floats, Ints, sum_by
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.smoothing import (
    CLASS_WEIGHT,
    LEAST_CLASS_SHARE,
    MOST_USES_TO_SMOOTH,
    WIDER_CLASS_WEIGHT,
    large_classes,
)
from pcfgkit.model.unknown import classes_of

_UNREACHED = 1e-15
_LEAST_GUESSED_SHARE = 0.03


def guessed_words(
    grammar: Grammar, uses: Floats, labels: Ints
) -> Iterator[tuple[str, Ints, Floats]]:
    """Each class and rare word, the symbols that gain a rule for it, and those rules' weights.

    The words with the fewest expected uses stand for those never seen.
    """
    from scipy.sparse import csr_array

    table = grammar.table
    rules = table.rule_of_child[table.children < 0]
    words, tags = ~table.children[table.children < 0], table.parents[rules]
    shape = len(table.words), len(uses)
    counts = csr_array((grammar.weights[rules] * uses[tags], (words, tags)), shape)
    totals: Floats = counts.sum(axis=1)
    # A tenth of any treebank's words are as rare as can be, so this is one use in its trees.
    once = np.quantile(totals[totals >= totals.max() * _UNREACHED], 0.1, method="lower")
    counts, totals, uses = counts / once, totals / once, uses / once

    def likely(shares: Floats, least: float) -> Floats:
        by_label = sum_by(labels, shares, 0)
        return np.where(by_label[labels] >= min(least, by_label.max()), shares, 0)

    rare = np.flatnonzero(totals < MOST_USES_TO_SMOOTH + 0.5).tolist()
    chains = {word: classes_of(table.words[word]) for word in rare}
    rarest = {word: chain for word, chain in chains.items() if totals[word] < 1.5}
    shares: dict[str, Floats] = {}
    for name, wider, members in large_classes(rarest):
        mixed = counts[members].sum(axis=0) + WIDER_CLASS_WEIGHT * shares.get(wider, 0)
        shares[name] = mixed / mixed.sum()
    narrowest = defaultdict[str, list[int]](list)
    for word, chain in chains.items():
        narrowest[next(name for name in chain if name in shares)].append(word)
    for name, share in shares.items():
        size = max(int(np.sum(totals[narrowest[name]] < 1.5)), 1)
        weights = likely(share, LEAST_CLASS_SHARE) * size / uses
        yield name, np.flatnonzero(weights), weights[weights > 0]
        guess = likely(share, _LEAST_GUESSED_SHARE) / uses
        symbols = np.flatnonzero(guess)
        for word in narrowest[name]:
            seen = counts.indices[counts.indptr[word] : counts.indptr[word + 1]]
            new = symbols[(labels[symbols, None] != labels[seen]).all(axis=1)]
            pull = CLASS_WEIGHT * totals[word] / (totals[word] + CLASS_WEIGHT)
            yield table.words[word], new, guess[new] * pull
