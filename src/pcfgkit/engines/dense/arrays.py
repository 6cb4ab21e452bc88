"""The dense layout's grammar and working memory.

Symbols are numbered tags first, which only ever cover one word, and then phrasal symbols.
"""

from itertools import accumulate
from typing import NamedTuple

from pcfgkit.model.arrays import Floats, Ints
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
    """Binary rules' weights, or their gradient. Each last axis is padded to whole vectors."""

    phrasal: Floats  # [Y, Z, A]
    # [sibling, A, tag]. The siblings are every symbol to a tag's right, then the phrasal
    # symbols to its left.
    tagged: Floats
    root: Floats  # The weight with which the start symbol rewrites as each symbol.


class DenseGrammar(NamedTuple):
    tags: int
    phrasal: int
    narrowest: int  # The fewest words that a phrasal symbol covers: 1 or 2.
    slab: int  # How many left children's P are held at once.
    rules: Rules


class Work(NamedTuple):
    """The chart's rows are separated by zeros, which shifted vectors run into."""

    first: int  # The batch's first sentence in the job.
    batch: int
    length: int
    pitch: int
    inside: Floats
    outside: Floats
    siblings: Floats  # [vector of columns, sibling, A, lane]: the rules summed over a word's tags.
    pairs: Floats  # [pair of symbols, column of the strip]
    transposed: Floats  # [column of the strip, symbol]
    tail: Floats  # Likewise, for less than a vector of columns.


@step
def row_at(grammar: DenseGrammar, work: Work, width: int) -> int:
    """Where the first phrasal symbol's row for this width starts. The tags precede width 1."""
    return LANES + (grammar.tags + (width - 1) * grammar.phrasal) * work.pitch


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


def work_requests(
    grammar: DenseGrammar, sentences: int, length: int, outside: bool
) -> list[Request]:
    """The arrays of `Work`, for any batch of this many sentences, none longer than this."""
    tags, phrasal = grammar.tags, grammar.phrasal
    columns = min(sentences * length, max(4 * _COLUMNS, length), _COLUMNS + LANES * length)
    chart = LANES + (tags + length * phrasal) * pitch_for(columns)
    siblings = (tags + 2 * phrasal) * phrasal * padded(columns, LANES) if tags else 0
    pairs = slab_for(phrasal) * phrasal * STRIP * LANES
    tail = padded(max(tags, phrasal), LANES) * LANES
    return [(size, PLAIN) for size in (chart, chart * outside, siblings, pairs, STRIP * tail, tail)]


def binary_sizes(tags: int, phrasal: int) -> tuple[int, int]:
    """The lengths of `Rules.phrasal` and `Rules.tagged`."""
    return phrasal**2 * padded(phrasal, LANES), (tags + 2 * phrasal) * phrasal * padded(tags, LANES)


def split_rules(flat: Floats, sizes: list[int]) -> Rules:
    first, second, third = accumulate(sizes)
    return Rules(flat[:first], flat[first:second], flat[second:third])
