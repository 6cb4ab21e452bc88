"""Structures by maximum expected accuracy, and their scores against references."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.rewriting import rewritten
from pcfgkit.model.rna import Pairs, Rna, dot_bracket
from pcfgkit.rna.corpus import records_of, rna_corpus
from pcfgkit.rna.grammars import with_pair_symbols, words_by_code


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


@takes_grammar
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
    words_by_code(grammar.table)  # Refuses a grammar of other words.
    rewriting, is_pair = with_pair_symbols(grammar.table, grammar.start_index)

    def read(result: Result, *_: object) -> Iterator[Fold | None]:
        for log, spans in zip(result.log_probs.tolist(), result.spans, strict=True):
            chances = spans.posteriors[:-1, 1:, 0]  # Of base i pairing with base j > i.
            pairs, kept = (
                _most_accurate(chances, gamma),
                _places(chances >= max(cutoff, math.ulp(0))),
            )
            found = np.column_stack(kept), chances[kept].clip(max=1)
            yield Fold(dot_bracket(pairs, len(chances)), pairs, *found) if log > -math.inf else None

    encoded = encode(grammar.table, rna_corpus(sequences, structures=False))
    query = Query(Want.SPAN_POSTERIORS, np.where(is_pair, 0, -1), 1)
    return for_each(rewritten(grammar, rewriting), encoded, query, read, threads, progress)


def _places(flags: Bools) -> tuple[Ints, Ints]:
    """As `np.nonzero`, which is far slower on a matrix."""
    return np.divmod(np.flatnonzero(flags), len(flags))


def _most_accurate(chances: Floats, gamma: float) -> Pairs:
    """Only a pair that beats leaving its two bases unpaired can help, and few do."""
    unpaired = (1 - chances.sum(axis=0) - chances.sum(axis=1)).clip(min=0)
    with np.errstate(all="ignore"):
        lefts, rights = _places(chances > unpaired / (2 * gamma))
    gains = 2 * gamma * chances[lefts, rights] - unpaired[lefts] - unpaired[rights]
    lefts, rights, gains = lefts[gains > 0], rights[gains > 0], gains[gains > 0]
    # best[k, j] is the greatest gain within the bases from openers[k] to just before j.
    openers, row_of = np.unique(lefts, return_inverse=True)
    best = np.zeros((len(openers) + 1, len(chances) + 1))
    later, firsts = openers.searchsorted(rights, "right"), offsets_of(np.bincount(row_of))
    for row in reversed(range(len(openers))):
        best[row] = best[row + 1]
        for at in range(firsts[row], firsts[row + 1]):
            gains[at] += best[row + 1, rights[at]]
            ends = slice(rights[at] + 1, None)
            np.maximum(best[row, ends], gains[at] + best[later[at], ends], out=best[row, ends])
    pairs, pending = [], [(0, len(chances))]
    while pending:
        row, end = pending.pop()
        if not best[row, end]:
            continue
        if best[row, end] == best[row + 1, end]:
            pending.append((row + 1, end))
            continue
        at = firsts[row]
        while gains[at] + best[later[at], end] != best[row, end]:
            at += 1
        pairs.append((int(lefts[at]), int(rights[at])))
        pending += (later[at], end), (row + 1, rights[at])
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
