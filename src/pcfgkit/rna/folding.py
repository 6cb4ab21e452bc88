"""Structures by maximum expected accuracy, and their scores against references."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pcfgkit.compile.compiled import Compiled
from pcfgkit.errors import UsageError
from pcfgkit.inference.decoding.each import for_each_sentence, one_at_a_time
from pcfgkit.inference.decoding.posteriors import posteriors
from pcfgkit.inference.encoding import Batch, encode
from pcfgkit.inference.scores import Progress
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rna import Pairs, Rna, dot_bracket
from pcfgkit.rna.corpus import records_of, rna_corpus
from pcfgkit.rna.grammars import Reading


class Fold(NamedTuple):
    structure: str
    """In dot-bracket form."""
    pairs: Pairs
    candidates: Ints
    """Shape (k, 2): each pair (i, j), from 0, whose probability reaches the cutoff."""
    probabilities: Floats
    """Those pairs' probabilities, over all the sequence's structures."""


class PairScores(NamedTuple):
    """Exact pairs, pooled over the sequences that have a reference. Shares are in percent."""

    sensitivity: float
    ppv: float
    f1: float
    correct: int
    reference: int
    predicted: int
    sequences: int


def fold(
    grammar: Grammar,
    sequences: Iterable[Rna | str],
    *,
    gamma: float = 2.0,
    cutoff: float = 1e-3,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[Fold | None]:
    """Each sequence's structure, or None if the grammar gives it none.

    It has the greatest sum of 2·gamma·P(pair) over its pairs and P(unpaired) over its other bases.
    `cutoff` only limits the pair probabilities that are kept.
    """
    if not (0 <= gamma < math.inf and 0 <= cutoff <= 1):
        raise UsageError(f"gamma is {gamma} and cutoff {cutoff}; use gamma ≥ 0 and 0 ≤ cutoff ≤ 1")
    reading = Reading.of(grammar, False)
    compiled = Compiled.of(reading.grammar(grammar))
    columns = np.sort(compiled.sparse.symbols.of_nonterminal[reading.pair_symbols])

    def decode(batch: Batch, stop: Bools) -> Fold | None:
        found, length = posteriors(compiled, batch, stop), len(batch.tokens)
        if found is None:
            return None
        chances = np.zeros((length, length))
        chances[found.starts, found.ends - 1] = found.nodes[:, columns].sum(axis=1).clip(max=1)
        pairs, kept = _most_accurate(chances, gamma), (chances >= cutoff) & (chances > 0)
        return Fold(dot_bracket(pairs, length), pairs, np.argwhere(kept), chances[kept])

    corpus = rna_corpus(sequences, structures=False)
    encoded = encode(compiled.grammar.table, corpus)
    each = one_at_a_time(decode)
    return for_each_sentence(each, compiled.sparse, encoded, True, threads, progress)


def _most_accurate(chances: Floats, gamma: float) -> Pairs:
    """Only a pair that beats leaving its two bases unpaired can help, and few do."""
    length, unpaired = len(chances), (1 - chances.sum(axis=0) - chances.sum(axis=1)).clip(min=0)
    gains = 2 * gamma * chances - unpaired[:, None] - unpaired
    # best[i, j] is the greatest gain within bases[i:j], where base i pairs with partner[i, j].
    best, partner = np.zeros((length + 1, length + 1)), np.zeros((length, length + 1), np.int32)
    for left in range(length - 1, -1, -1):
        best[left] = best[left + 1]
        for right in np.flatnonzero((gains[left] > 0) & (chances[left] > 0)).tolist():
            after = slice(right + 1, None)
            paired = gains[left, right] + best[left + 1, right] + best[right + 1, after]
            partner[left, after][paired > best[left, after]] = right
            np.maximum(best[left, after], paired, out=best[left, after])
    pairs, ends = [], [length]
    for left in range(length):
        if left == ends[-1]:
            ends.pop()
        elif right := int(partner[left, ends[-1]]):
            pairs.append((left, right))
            ends.append(right)
    return tuple(pairs)


def pair_scores(
    references: Iterable[Rna], folds: Sequence[Fold | None], *, pseudoknots: bool = False
) -> PairScores:
    """Sensitivity and PPV. The references' pseudoknots count only if asked for."""
    records = records_of(references)
    if len(records) != len(folds):
        raise UsageError(f"got {len(folds)} folds for {len(records)} references; give one each")
    both = [
        ({*known.pairs, *known.pseudoknots * pseudoknots}, set(found.pairs if found else ()))
        for known, found in zip(records, folds, strict=True)
        if known.pairs is not None
    ]
    correct = sum(len(known & found) for known, found in both)
    reference, predicted = (sum(len(each[side]) for each in both) for side in (0, 1))
    sensitivity, ppv, f1 = (
        100 * correct / max(total, 1)
        for total in (reference, predicted, (reference + predicted) / 2)
    )
    return PairScores(sensitivity, ppv, f1, correct, reference, predicted, len(both))
