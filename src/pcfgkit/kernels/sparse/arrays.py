"""The sparse layout's grammar and working memory.

Symbols below `phrasal` get chart rows. The rest are tags, which only ever cover one word.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.kernels.batch import Indices, Lexicon, aligned
from pcfgkit.kernels.closure import Closure
from pcfgkit.kernels.packs import TILE, Values
from pcfgkit.model.arrays import Ints

GUARD = 8
"""Room after each trie row, which a read or write shifted by one position runs into."""

# A row of F: its offset, how many leading zeros can be skipped, and its A and Y.
_LIVE_PAIR = np.dtype([("row", "i8"), ("skip", "i8"), ("parent", "u4"), ("last", "u4")], align=True)


class Trie(NamedTuple):
    """The strings γ. Node 0 is the empty string, and a child puts one symbol before its parent.

    A `lookahead` has bit s % 64 set if symbol s, emitting the next word, could begin a Y.
    """

    child_start: Indices
    symbol: Indices
    lookahead: Ints  # Over the rules at a node and below it.
    rule_start: Indices
    rule_pair: Indices
    rule_weight: Values


class Pairs(NamedTuple):
    parent: Indices
    last: Indices
    lookahead: Ints


class SparseGrammar(NamedTuple):
    phrasal: int  # The start symbol is 0.
    symbols: int
    trie: Trie
    pairs: Pairs
    closure: Closure
    empty: Values  # Per phrasal symbol, its weight of deriving nothing.
    lexicon: Lexicon
    prune: bool  # Skip items with no inside weight; their outside weights are then wrong.


class Weights(NamedTuple):
    """One pass's rows: inside weights, or their adjoints in the same places."""

    chart: Values  # β_X(i, j) is at (j · phrasal + X) · pitch + i.
    tags: Values  # β_X(i, i + 1) is at (X − phrasal) · pitch + i.
    pairs: Values  # The live rows of F, packed column by column.
    nodes: Values  # The live trie rows of the current column.


class Work(NamedTuple):
    inside: Weights
    outside: Weights
    pending: Values  # The current column's rows before unary closure.
    cell: Values  # One span's weight per phrasal symbol.
    ends: Ints  # Per symbol, bit j % 64 is set if it has weight on a span that ends at j.
    next_word: Ints  # Per position, the bits of the symbols that emit its word.
    pair_row: Ints  # Per column and pair, the row's offset or -1.
    live_pairs: NDArray[
        Any
    ]  # Per column: pairs with a phrasal Y from the front, tags from the back.
    live_counts: Ints  # Per column, how many of each.
    queue: Indices  # The trie node of each row in `nodes`.
    first_child: Ints  # Where each row's live children start in the queue.
    positions: Indices


def row_pitch(length: int) -> int:
    return (length + TILE) & -TILE


def _row_sizes(grammar: SparseGrammar, length: int) -> tuple[int, int, int, int]:
    pitch = row_pitch(length)
    return (
        (length + 1) * grammar.phrasal * pitch,
        (grammar.symbols - grammar.phrasal) * pitch,
        len(grammar.pairs.parent) * length * (pitch + TILE) // 2,
        len(grammar.trie.symbol) * (pitch + GUARD),
    )


def work_bytes(grammar: SparseGrammar, length: int, outside: bool) -> int:
    """The most memory that a sentence of this length can touch."""
    rows = sum(_row_sizes(grammar, length)) * grammar.empty.itemsize
    return rows * (1 + outside) + 32 * len(grammar.pairs.parent) * length


def allocate(grammar: SparseGrammar, length: int, outside: bool) -> Work:
    dtype: np.dtype[Any] = grammar.empty.dtype
    inside = Weights(*(aligned(size, dtype) for size in _row_sizes(grammar, length)))
    slots = length * len(grammar.pairs.parent)
    nodes = len(grammar.trie.symbol) + 1
    return Work(
        inside=inside,
        outside=Weights(*(aligned(len(rows), dtype) for rows in inside)) if outside else inside,
        pending=aligned(grammar.phrasal * row_pitch(length), dtype),
        cell=aligned(grammar.phrasal, dtype),
        ends=np.empty(grammar.symbols, np.int64),
        next_word=np.empty(length, np.int64),
        pair_row=np.empty(slots, np.int64),
        live_pairs=np.empty(slots, _LIVE_PAIR),
        live_counts=np.empty(2 * length, np.int64),
        queue=np.empty(nodes, np.uint32),
        first_child=np.empty(nodes, np.int64),
        positions=np.empty(row_pitch(length), np.uint32),
    )
