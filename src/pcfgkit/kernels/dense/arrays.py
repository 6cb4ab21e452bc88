"""The dense layout's grammar and working memory.

Symbols are numbered tags first, which only ever cover one word, and then phrasal symbols.
"""

from itertools import accumulate
from typing import NamedTuple

from pcfgkit.kernels.arithmetic import PLAIN
from pcfgkit.kernels.batch import Lexicon, aligned
from pcfgkit.kernels.dense.product import BLOCK_COLUMNS, BLOCK_ROWS
from pcfgkit.kernels.host import LANES
from pcfgkit.kernels.jit import step
from pcfgkit.model.arrays import Floats

STRIP = BLOCK_COLUMNS * (1 if LANES == 8 else 3)
"""The most vectors of columns that are worked on at once."""

_SLAB_BYTES = 1 << 18  # Keeps a slab of P in the second-level cache.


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
    rules: Rules
    lexicon: Lexicon


class Work(NamedTuple):
    """The chart's rows are separated by zeros, which shifted vectors run into."""

    batch: int
    length: int
    pitch: int
    slab: int  # How many left children's P are held at once.
    inside: Floats
    outside: Floats
    siblings: Floats  # [vector of columns, sibling, A, lane]: the rules summed over a word's tags.
    pairs: Floats  # [pair of symbols, column of the strip]
    transposed: Floats  # [column of the strip, symbol]


@step
def in_lanes(count: int) -> int:
    """`count` rounded up to whole vectors."""
    return (count + LANES - 1) & -LANES


@step
def row_at(grammar: DenseGrammar, work: Work, width: int) -> int:
    """Where the first phrasal symbol's row for this width starts. The tags precede width 1."""
    return LANES + (grammar.tags + (width - 1) * grammar.phrasal) * work.pitch


def _plan(grammar: DenseGrammar, batch: int, length: int) -> tuple[int, int, list[int]]:
    tags, phrasal, strip = grammar.tags, grammar.phrasal, STRIP * LANES
    # An odd number of cache lines, so that rows fall in different cache sets.
    pitch = 8 * ((batch * length + 2 * LANES + 7) // 8 | 1)
    slab = max(1, _SLAB_BYTES // (8 * phrasal * strip * BLOCK_ROWS)) * BLOCK_ROWS
    chart = LANES + (tags + max(length, 1) * phrasal) * pitch
    siblings = (tags + 2 * phrasal) * phrasal * in_lanes(batch * length) if tags else 0
    return (
        pitch,
        slab,
        [chart, siblings, slab * phrasal * strip, in_lanes(max(tags, phrasal)) * strip],
    )


def work_bytes(grammar: DenseGrammar, batch: int, length: int, outside: bool) -> int:
    sizes = _plan(grammar, batch, length)[2]
    return 8 * (sum(sizes) + outside * sizes[0])


def allocate(grammar: DenseGrammar, batch: int, length: int, outside: bool) -> Work:
    pitch, slab, (chart, *rest) = _plan(grammar, batch, length)
    return Work(
        batch,
        length,
        pitch,
        slab,
        *(aligned(size, PLAIN) for size in (chart, chart * outside, *rest)),
    )


def split_rules(flat: Floats, sizes: list[int]) -> Rules:
    first, second, third = accumulate(sizes)
    return Rules(flat[:first], flat[first:second], flat[second:third])
