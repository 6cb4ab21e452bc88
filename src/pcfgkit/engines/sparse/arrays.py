"""The sparse layout's grammar and working memory.

Symbols below `phrasal` get chart rows. The rest are tags, which only ever cover one word.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.analysis.closure import Closure
from pcfgkit.engines.job import Job, Spans
from pcfgkit.model.arrays import Indices, Ints
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import Request, borrowed, bytes_for
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import TILE, Values

GUARD = 8
"""Room after each trie row, which a read or write shifted by one position runs into."""

NO_ROW = -(1 << 62)

# A row of F: where its stored part starts, the zeros before that, its A and Y, and whether
# it can have weight on a span of words.
_LIVE_PAIR = np.dtype(
    [
        ("row", "i8"),
        ("skip", "u4"),
        ("parent", "u4"),
        ("last", "u4"),
        ("pair", "u4"),
        ("spans", "?"),
    ],
    align=True,
)


class Trie(NamedTuple):
    """The strings γ. Node 0 is the empty string, and a child puts one symbol before its parent.

    A `lookahead` has the bit of each symbol that, emitting the next word, could begin a Y.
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
    unary: Indices  # Sorted: the pairs whose only rule is A → Y, with a phrasal Y.
    unary_place: Ints  # Each pair's place among those, or -1.
    word_bit: Ints  # Per symbol, its bit in a lookahead if it emits words.


class SparseGrammar(NamedTuple):
    phrasal: int  # The start symbol is 0.
    symbols: int
    trie: Trie
    pairs: Pairs
    closure: Closure
    empty: Values  # Per phrasal symbol, its weight of deriving nothing.
    prune: bool  # Skip items with no inside weight; their outside weights are then wrong.


class Parts(NamedTuple):
    """The charts of a job, which `job.offsets` cuts. A sentence is one, and each bracket another.

    A bracket's widest cell is closed under unary chains only up to the symbols that meet it. Their
    weights then move to the lexicon, as the entries of one token of the part around it.
    """

    first: Ints  # Each sentence's first part. Its root is its last.
    token: Ints  # Per part, the token that it becomes, or -1 for a root.
    source: Indices  # Per entry of such a token, the symbol whose weight it takes.
    closures: Closure
    closure_span: Ints  # Per part, where its widest cell's steps start and end among those.
    borders: Ints  # Per token, its start and end in the sentence. Empty if nothing is a bracket.
    gate: Ints  # Per phrasal symbol, the span label whose weight its one unary rule has, or -1.
    gate_steps: Ints  # The closure's steps for those rules.


class SpanRules(NamedTuple):
    """What makes one chart's cells differ from each other."""

    stops_at: int  # The end of the widest cell if it takes `closure`, or else -1.
    closure: Closure
    gate: Ints
    gate_steps: Ints
    weights: Values  # As [start, end, span label].
    side: int
    labels: int


class Weights(NamedTuple):
    """One pass's rows: inside weights, or their adjoints in the same places."""

    chart: Values  # β_X(i, j) is at (j · phrasal + X) · pitch + i.
    tags: Values  # β_X(i, i + 1) is at (X − phrasal) · pitch + i.
    pairs: Values  # The live rows of F, packed column by column; their adjoints for one column.
    nodes: Values  # The live trie rows of the current column.


class Work(NamedTuple):
    inside: Weights
    outside: Weights
    pending: Values  # The current column's rows before unary closure.
    cell: Values  # One span's weight per phrasal symbol; the outside pass holds both α and β.
    ends: Ints  # Per symbol, bit j % 64 is set if it has weight on a span that ends at j.
    next_word: Ints  # Per position, the bits of the symbols that emit its word.
    # Per column and pair: where the row would start, or NO_ROW, and how many leading zeros are cut.
    pair_row: Ints
    pair_skip: Indices
    # Per column, the pairs with a phrasal Y from the front and those with a tag from the back.
    live_pairs: NDArray[Any]
    live_counts: Ints  # Per column, how many of each.
    queue: Indices  # The trie node of each row in `nodes`.
    first_child: Ints  # Where each row's live children start in the queue.
    positions: Indices
    unary_sums: Values  # Per unary pair and start m, Σ_j α_A(m, j) · β_Y(m, j) so far.
    reach: Ints  # Per phrasal symbol, the furthest end of its spans from the current column.


@step
def place_of(
    grammar: SparseGrammar, rows: Weights, symbol: int, start: int, end: int, pitch: int
) -> tuple[Values, int]:
    if symbol < grammar.phrasal:
        return rows.chart, (end * grammar.phrasal + symbol) * pitch + start
    return rows.tags, (symbol - grammar.phrasal) * pitch + start


@step
def span_rules(parts: Parts, spans: Spans, sentence: int, part: int, length: int) -> SpanRules:
    own, every = slice(0, 0), parts.closures
    if parts.token[part] >= 0:
        own = slice(parts.closure_span[part, 0], parts.closure_span[part, 1])
    first, side = (spans.first[sentence], spans.side[sentence]) if spans.labels else (0, 0)
    return SpanRules(
        length if parts.token[part] >= 0 else -1,
        Closure(every.target[own], every.source[own], every.factor[own]),
        parts.gate,
        parts.gate_steps,
        spans.weights[first * spans.labels :],
        side,
        spans.labels,
    )


@step
def gate_at(rules: SpanRules, symbol: int, start: int, end: int) -> int:
    """Where a gate's weight on a span is."""
    at: int = (start * rules.side + end) * rules.labels + rules.gate[symbol]
    return at


@step
def row_pitch(length: int) -> int:
    return (length + TILE) & -TILE


def work_requests(grammar: SparseGrammar, length: int, outside: bool) -> list[Request]:
    """Room for the worst sentence of this length. Most of it is never touched."""
    pitch, pairs, nodes = row_pitch(length), len(grammar.pairs.parent), len(grammar.trie.symbol)
    rows = [
        (length + 1) * grammar.phrasal * pitch,
        (grammar.symbols - grammar.phrasal) * pitch,
        pairs * length * (pitch + TILE) // 2,
        nodes * (pitch + GUARD),
    ]
    value, integer, index = grammar.empty.dtype, np.dtype(np.int64), np.dtype(np.uint32)
    adjoints = [*rows[:2], pairs * pitch, rows[3]]
    return [
        *((size, value) for size in rows),
        *((size * outside, value) for size in adjoints),
        (grammar.phrasal * pitch, value),
        (2 * grammar.phrasal, value),
        (grammar.symbols, integer),
        (length, integer),
        (length * pairs, integer),
        (length * pairs, index),
        (length * pairs, _LIVE_PAIR),
        (2 * length, integer),
        (nodes + 1, index),
        (nodes + 1, integer),
        (pitch, index),
        (len(grammar.pairs.unary) * pitch * outside, value),
        (grammar.phrasal, integer),
    ]


def work_from(arrays: list[NDArray[Any]]) -> Work:
    return Work(Weights(*arrays[:4]), Weights(*arrays[4:8]), *arrays[8:])


@contextmanager
def work_for(grammar: SparseGrammar, job: Job) -> Iterator[Work]:
    """Borrowed memory for any of the job's charts."""
    length = int(np.diff(job.offsets).max())
    requests = work_requests(grammar, length, job.outside)
    require_memory(bytes_for(requests), length)
    with borrowed(requests) as memory:
        yield work_from(memory)
