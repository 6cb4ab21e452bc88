"""The largest spans of a sentence that some symbol derives."""

import math
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Query, Want
from pcfgkit.engines.executor import for_each
from pcfgkit.model.arrays import Floats
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import treebank_label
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
    encoded, size = encode(grammar.table, [words], keep_all=True), len(grammar.nonterminals)
    query = Query(Want.SPAN_INSIDES, np.arange(size), size, wide=True)
    [spans] = for_each(grammar, encoded, query, lambda result, *_: result.spans, 1)
    assert spans is not None
    return to_log(spans.inside).transpose(1, 2, 0)
