"""The batched kernel's grammar and working memory.

Symbols are numbered tags first, which only ever cover one word, and then phrasal symbols.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

from pcfgkit.analysis.closure import Closure
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.runtime.scratch import Request
from pcfgkit.simd.arithmetic import PLAIN
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.products import BLOCK_COLUMNS, BLOCK_ROWS
from pcfgkit.simd.vectors import padded

STRIP = BLOCK_COLUMNS * (1 if LANES == 8 else 3)
"""The most vectors of columns that are worked on at once."""

_SLAB_BYTES = 1 << 18  # Keeps a slab of P in the second-level cache.
_COLUMNS = 128  # Enough to fill the vectors; many more fall out of the cache.


class Rules(NamedTuple):
    """A value per rule. The binary rules' last axes are padded to whole vectors."""

    phrasal: Floats  # [Y, Z, A]
    # [sibling, A, tag]. The siblings are every symbol to a tag's right, then the phrasal
    # symbols to its left.
    tagged: Floats
    root: Floats  # The weight with which the start symbol rewrites as each symbol.
    unary: Floats


class DenseGrammar(NamedTuple):
    tags: int
    phrasal: int
    narrowest: int  # The fewest words that a phrasal symbol covers: 1 or 2.
    slab: int  # How many left children's P are held at once.
    place: Ints  # Each of `Symbols` in this numbering, or -1 for a root that is apart.
    is_node: Bools  # Per symbol. A word of a longer rule is not one.
    rules: Rules
    unary_parent: Ints
    unary_child: Ints
    closure: Closure


class Sums(NamedTuple):
    """What the outside pass adds up over the rules. What is not wanted is empty."""

    gradient: Rules  # ∂ln Z/∂w.
    w_ln_w: Rules  # These weights in place of the rules' give
    expected_logs: Floats  # each sentence's E[ln of its tree's weight].


class Chart(NamedTuple):
    """The chart's rows are separated by zeros, which shifted vectors run into."""

    first: int  # The batch's first sentence in the job.
    batch: int
    length: int
    pitch: int
    inside: Floats  # β, as [width, symbol, column]. See `row_at`.
    outside: Floats  # α times the sentence's repeats over Z, likewise.
    siblings: Floats  # [vector of columns, sibling, A, lane]: the rules summed over a word's tags.
    pairs: Floats  # [pair of symbols, column of the strip]
    transposed: Floats  # [column of the strip, symbol]
    tail: Floats  # Likewise, for less than a vector of columns.
    span_weights: Floats  # Per column, for one width.
    expected_logs: Floats  # Per column.


@step
def row_at(grammar: DenseGrammar, chart: Chart, width: int) -> int:
    """Where the first phrasal symbol's row for this width starts. The tags precede width 1."""
    return LANES + (grammar.tags + (width - 1) * grammar.phrasal) * chart.pitch


def slab_for(phrasal: int) -> int:
    return max(1, _SLAB_BYTES // (8 * phrasal * STRIP * LANES * BLOCK_ROWS)) * BLOCK_ROWS


@step
def pitch_for(columns: int) -> int:
    """An odd number of cache lines, so that rows fall in different cache sets."""
    return 8 * ((columns + 2 * LANES + 7) // 8 | 1)


@step
def most_sentences(length: int) -> int:
    return min(padded(max(_COLUMNS // length, 1), LANES), max(4 * _COLUMNS // length, 1))


@step
def batch_size(offsets: Ints, first: int) -> int:
    """How many sentences share a batch. Each costs as much as the first, which is the longest."""
    length = offsets[first + 1] - offsets[first]
    most, count = min(most_sentences(length), len(offsets) - 1 - first), 1
    while count < most:
        shortfall = length - (offsets[first + count + 1] - offsets[first + count])
        # A vector's spare lanes are cheap to fill, and a new vector is not.
        if 5 * shortfall > length + 5 or (shortfall > 0 and count % LANES == 0):
            break
        count += 1
    return count


def chart_requests(
    grammar: DenseGrammar, sentences: int, length: int, outside: bool
) -> list[Request]:
    """The arrays of `Chart`, for any batch of this many sentences, none longer than this."""
    tags, phrasal = grammar.tags, grammar.phrasal
    columns = min(sentences * length, max(4 * _COLUMNS, length), _COLUMNS + LANES * length)
    pitch = pitch_for(columns)
    chart = LANES + (tags + length * phrasal) * pitch
    siblings = (tags + 2 * phrasal) * phrasal * padded(columns, LANES) if tags else 0
    pairs = slab_for(phrasal) * phrasal * STRIP * LANES
    tail = padded(max(tags, phrasal), LANES) * LANES
    sizes = chart, chart * outside, siblings, pairs, STRIP * tail, tail, pitch, pitch
    return [(size, PLAIN) for size in sizes]


def binary_sizes(tags: int, phrasal: int) -> tuple[int, int]:
    """The lengths of `Rules.phrasal` and `Rules.tagged`."""
    return phrasal**2 * padded(phrasal, LANES), (tags + 2 * phrasal) * phrasal * padded(tags, LANES)


def split_rules(flat: Floats, sizes: list[int]) -> Rules:
    return Rules(*(flat[start:end] for start, end in pairwise(accumulate(sizes, initial=0))))
