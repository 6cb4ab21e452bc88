"""What reading-time research asks of each word, beside its surprisal."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from pcfgkit.engines.executor import Progress, share_of
from pcfgkit.errors import UsageError
from pcfgkit.inference.marked import derivative
from pcfgkit.inference.parse import parse
from pcfgkit.inference.partial_trees import growing_trees
from pcfgkit.inference.predictions import Emitters, Figure, predicted
from pcfgkit.inference.prefixes import log_mass, prefix_logs
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar

_FIGURES: dict[str, Figure] = {
    "syntactic": Emitters.syntactic,
    "lexical": Emitters.syntactic,
    "next_word_entropy": Emitters.word_entropy,
    "next_tag_entropy": Emitters.tag_entropy,
}
_ENTROPIES = "entropy", "entropy_reduction"
MEASURES = *_FIGURES, *_ENTROPIES, "partial_tree"


def checked_measures(names: Iterable[str]) -> tuple[str, ...]:
    """A string has commas between the names."""
    given = names.replace(",", " ").split() if isinstance(names, str) else list(names)
    for name in given:
        if name not in MEASURES:
            raise UsageError(f"there is no measure {name!r}; choose from {', '.join(MEASURES)}")
    return tuple(dict.fromkeys(given))


class Reading(NamedTuple):
    """Sentences, and the rows of their table: one for each typed word, and one for each end."""

    sentences: Corpus
    logs: list[Floats]
    """As `prefix_logs` gives them."""
    widths: Ints
    """Per row, its number of tokens."""
    is_end: Bools
    surprisal: Floats
    """Per row; not finite from the first impossible word on."""


def entropy_bits(grammar: Grammar, logs: Floats, derivative_logs: Floats) -> Floats:
    """The entropy of sets of trees, from their log weights in a grammar and in its `derivative`."""
    with np.errstate(all="ignore"):
        nats = np.exp(derivative_logs - logs) + (logs - log_mass(grammar))
    return np.maximum(nats, 0) / math.log(2)


def measured(
    grammar: Grammar,
    reading: Reading,
    names: Sequence[str],
    threads: int | None,
    progress: Progress | None,
) -> list[list[Any]]:
    """A column for each name, with None where the surprisal is not finite."""
    sentences, logs, widths, is_end, surprisal = reading
    figures = [*dict.fromkeys(_FIGURES[name] for name in names if name in _FIGURES)]
    passes = bool(figures), any(name in names for name in _ENTROPIES), "partial_tree" in names
    shares = [share_of(progress, end - 1, end, sum(passes)) for end in accumulate(passes)]
    columns: dict[str, Any] = {}
    # A sentence of n tokens has n + 1 positions, and its end leads to the next sentence's first.
    borders = offsets_of(widths + is_end)
    before, after = borders[:-1], borders[:-1] + widths
    if passes[0]:
        found = dict(
            zip(figures, predicted(grammar, sentences, figures, threads, shares[0]), strict=True)
        )
        if (bits := found.pop(Emitters.syntactic, None)) is not None:
            sums = np.where(widths > 0, np.add.reduceat(bits, before), 0)
            columns["syntactic"] = np.where(is_end, surprisal, sums.clip(0, surprisal))
            with np.errstate(invalid="ignore"):
                columns["lexical"] = surprisal - columns["syntactic"]
        for name, figure in _FIGURES.items():
            if figure in found:
                columns[name] = np.where(is_end, 0, found[figure][after])
    if passes[1]:
        marked = derivative(grammar)
        marked_logs = prefix_logs(marked, sentences, threads, shares[1])
        # Each sentence's last entry is for its end, where the next one's first position would be.
        both = (
            np.concatenate([[log_mass(g)], *own])
            for g, own in ((grammar, logs), (marked, marked_logs))
        )
        bits = entropy_bits(grammar, *both)
        is_first = np.isin(borders, borders[1:][is_end])
        columns["entropy"] = np.where(is_first[1:] & ~is_end, bits[0], bits[borders[1:]])
        with np.errstate(invalid="ignore"):
            drops = np.where(is_first[:-1], bits[0], bits[before]) - columns["entropy"]
        columns["entropy_reduction"] = np.maximum(drops, 0)
    if passes[2]:
        trees = np.fromiter(growing_trees(grammar, sentences, threads, shares[2]), object)[after]
        whole = parse(grammar, sentences, viterbi=True, threads=threads)
        trees[is_end] = np.fromiter((each and each.tree for each in whole), object)
        columns["partial_tree"] = trees
    none: Any = None
    return [np.where(np.isfinite(surprisal), columns[name], none).tolist() for name in names]
