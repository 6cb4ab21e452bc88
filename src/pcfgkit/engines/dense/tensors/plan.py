"""Where each matrix lies in a job's one array of working memory, and products of them."""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from pcfgkit.engines.dense.arrays import in_lanes
from pcfgkit.simd.jit import step
from pcfgkit.simd.packs import Values
from pcfgkit.simd.products import BLOCK_COLUMNS, even_part, lanes_of, scalar_product

STRIP = 30
"""The most spans whose P is held at once."""

_PANEL = 400  # Vectors of a product's right matrix that stay in the first-level cache.
_GROUP = 30  # Vectors of a tag's rules that lie together.

Rows = tuple[int, int]
"""A matrix's offset, and the step to its next row."""


class Plan(NamedTuple):
    """A, Y and Z are phrasal symbols, T is a tag, and X is either, with the phrasal ones first.

    Each last axis is filled out to whole vectors with zeros.
    """

    size: int
    tags: int
    cell: int  # The length of a last axis of phrasal symbols,
    word: int  # and of tags.
    group: int  # How many parents' `tag_first` lie together.
    chart_step: int
    pairs_step: int
    first_step: int
    last_step: int
    # Offsets.
    phrasal: int  # [A, Y, Z]
    phrasal_turned: int  # [Y, Z, A]
    phrasal_gradient: int  # [A, Y, Z]
    tag_first: int  # [group, T, A, X] for A → T X
    tag_last: int  # [A, Y, T] for A → Y T
    words: int  # [token, T]
    words_outside: int  # [token, T]
    lane_sums: int  # [token, T, lane], which add to that.
    as_first: int  # [token, A, X]: `tag_first` summed over the token's tags; later its adjoint.
    as_last: int  # [token, A, Y], likewise.
    turned: int  # [word of one sentence, X and then Y, A]: those two, transposed.
    inside: int  # [start, width, A]
    outside: int
    pairs: int  # [span of the strip, Y, Z]
    parents: int  # [span of the strip, A]
    spare: int  # Room for [X, X].
    end: int


@lru_cache(maxsize=256)
def plan_for(size: int, tags: int, tokens: int, longest: int, lanes: int) -> Plan:
    cell, word = in_lanes(size, lanes), in_lanes(tags, lanes)
    either = cell + word
    group = min(max(_GROUP * lanes // either, 1), size)
    # An odd number of vectors, so that rows fall in different cache sets.
    steps = [(longest + 1) * cell, size * cell, size * either, size * cell]
    chart, pairs, first, last = (each | lanes for each in steps)
    lengths = [size * pairs, pairs * cell, size * pairs]
    lengths += [(size + -size % group) * tags * either, size * size * word]
    lengths += [tokens * each for each in (word, word, tags * lanes, first, last)]
    lengths += [longest * (either + cell) * cell, longest * chart, longest * chart]
    lengths += [STRIP * pairs, STRIP * cell, either**2]
    offsets = accumulate(lengths, initial=0)
    return Plan(size, tags, cell, word, group, chart, pairs, first, last, *offsets)


@step
def product(
    memory: Values,
    c: Rows,
    a: tuple[int, int, int],
    b: Rows,
    shape: tuple[int, int, int],
    keep: bool,
) -> None:
    """C = A·B, plus C if `keep`. A has a column step too. `shape` is (rows, columns, depth)."""
    (rows, columns, depth), lanes, column = shape, lanes_of(memory), 0
    while column < columns:
        vectors, done = even_part((columns - column) // lanes, BLOCK_COLUMNS), 0
        while True:
            part = even_part(depth - done, _PANEL // BLOCK_COLUMNS * (1 if vectors > 2 else 2))
            scalar_product(
                (memory, c[0] + column, c[1], lanes),
                (memory, a[0] + done * a[2], a[1], a[2]),
                (memory, b[0] + done * b[1] + column, b[1], lanes),
                rows, vectors, part, keep or done > 0,
            )  # fmt: skip
            done += part
            if done == depth:
                break
        column += vectors * lanes


@step
def clear(memory: Values, at: int, length: int) -> None:
    values = memory[at : at + length]
    for place in range(len(values)):
        values[place] = 0


@step
def scale(memory: Values, at: int, length: int, factor: float) -> None:
    values, narrow = memory[at : at + length], memory.dtype.type(factor)
    for place in range(len(values)):
        values[place] *= narrow
