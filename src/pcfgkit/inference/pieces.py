"""The largest spans of a sentence that some symbol derives."""

import math
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.batch import Batch
from pcfgkit.engines.charts import prepare
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.precision import Range
from pcfgkit.engines.sparse.plan import chart_view, filled
from pcfgkit.inference.prefixes import tokens_of
from pcfgkit.model.arrays import Bools, Floats
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import treebank_label
from pcfgkit.runtime.threads import run_alone
from pcfgkit.simd.wide import to_log

WINDOW = 100
"""Pieces are sought among this many words, since the work grows as their cube."""


class Piece(NamedTuple):
    """`words[start:end]`, and the symbols that derive it: the start symbol, then by weight."""

    start: int
    end: int
    symbols: tuple[str, ...]


def largest_pieces(grammar: Grammar, words: tuple[str, ...], around: int) -> tuple[Piece, ...]:
    """The longest derived span, then the longest that does not overlap it, and so on; in order."""
    first = max(min(around - WINDOW // 2, len(words) - WINDOW), 0)
    logs = _log_insides(grammar, words[first : first + WINDOW])
    labels = list(map(treebank_label, grammar.nonterminals))
    logs[:, [label is None for label in labels]] = -math.inf
    ends, starts = np.nonzero(np.tril((logs > -math.inf).any(axis=1), -1))
    order = np.argsort(starts - ends, kind="stable")
    is_taken, pieces = [False] * WINDOW, []
    for start, end in zip(starts[order].tolist(), ends[order].tolist(), strict=True):
        if not any(is_taken[start:end]):
            is_taken[start:end] = [True] * (end - start)
            symbols = np.flatnonzero(logs[end, :, start] > -math.inf)
            ranks = np.lexsort((-logs[end, symbols, start], symbols != grammar.start_index))
            names = tuple(filter(None, dict.fromkeys(labels[each] for each in symbols[ranks])))
            pieces.append(Piece(first + start, first + end, names))
    return tuple(sorted(pieces))


def _log_insides(grammar: Grammar, words: tuple[str, ...]) -> Floats:
    """As [end, nonterminal, start]. `chart` is far slower, as its outside pass can skip nothing."""
    layout, length = Compiled.of(grammar).unpruned, len(words)
    batch = Batch(tokens_of(grammar, words), np.array([0, length]), np.ones(1))
    arrays, symbols = layout.arrays(Range.WIDE), layout.symbols
    is_set = np.tri(length + 1, dtype=bool)[:, None]

    def work(stop: Bools) -> Floats:
        job, report = prepare(symbols, batch, np.zeros_like(batch.tokens), Range.WIDE, False, stop)
        with filled(arrays, job, report) as (_, rows):
            inside = chart_view(arrays, rows.inside, length)[:, symbols.of_nonterminal]
        return to_log(np.where(is_set, inside, np.zeros(1, inside.dtype)))

    return run_alone(work, float(layout.seconds(batch.lengths)[0]))
