"""Where each matrix lies in a job's one array of working memory, and products of them."""

from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from pcfgkit.simd.jit import step
from pcfgkit.simd.products import BLOCK_COLUMNS, even_part, scalar_product
from pcfgkit.simd.vectors import Values, lanes_of, padded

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
    word: int  # of tags,
    either: int  # and of both.
    group: int  # How many parents' `tag_first` lie together.
    # Steps along a first axis.
    start_step: int  # Of β and α.
    pairs_step: int  # Of P and the phrasal rules.
    first_step: int  # Of F.
    last_step: int  # Of L.
    # Offsets.
    phrasal: int  # [A, Y, Z] for A → Y Z
    phrasal_by_pair: int  # [Y, Z, A]
    phrasal_gradient: int  # [A, Y, Z]
    tag_first: int  # [group, T, A, X] for A → T X
    tag_last: int  # [A, Y, T] for A → Y T
    tag_beta: int  # [token, T]
    tag_alpha: int  # [token, T]
    lane_sums: int  # [token, T, lane], which add to that.
    as_first: int  # F [token, A, X]: `tag_first` summed over the token's tags; later its adjoint.
    as_last: int  # L [token, A, Y], likewise.
    by_child: int  # [word of one sentence, X and then Y, A]: those two, transposed.
    beta: int  # [start, width, A]
    alpha: int  # [start, width, A]
    pairs: int  # P [span of the strip, Y, Z]
    parents: int  # α [span of the strip, A]
    scratch: int  # [X, X]
    end: int


@lru_cache(maxsize=256)
def plan_for(size: int, tags: int, tokens: int, longest: int, lanes: int) -> Plan:
    cell, word = padded(size, lanes), padded(tags, lanes)
    either = cell + word
    group = min(max(_GROUP * lanes // either, 1), size)
    # Each is an odd number of vectors, so that rows fall in different cache sets.
    start_step = (longest + 1) * cell | lanes
    pairs_step = last_step = size * cell | lanes
    first_step = size * either | lanes
    lengths = {
        "phrasal": size * pairs_step,
        "phrasal_by_pair": pairs_step * cell,
        "phrasal_gradient": size * pairs_step,
        "tag_first": (size + -size % group) * tags * either,
        "tag_last": size * size * word,
        "tag_beta": tokens * word,
        "tag_alpha": tokens * word,
        "lane_sums": tokens * tags * lanes,
        "as_first": tokens * first_step,
        "as_last": tokens * last_step,
        "by_child": longest * (either + cell) * cell,
        "beta": longest * start_step,
        "alpha": longest * start_step,
        "pairs": STRIP * pairs_step,
        "parents": STRIP * cell,
        "scratch": either**2,
    }
    offsets = dict(zip([*lengths, "end"], accumulate(lengths.values(), initial=0), strict=True))
    steps = start_step, pairs_step, first_step, last_step
    return Plan(size, tags, cell, word, either, group, *steps, **offsets)


@step
def cell_at(plan: Plan, start: int, width: int) -> int:
    """From `plan.beta` or `plan.alpha`."""
    return start * plan.start_step + width * plan.cell


@step
def first_at(plan: Plan, token: int) -> int:
    return plan.as_first + token * plan.first_step


@step
def last_at(plan: Plan, token: int) -> int:
    return plan.as_last + token * plan.last_step


@step
def by_child_at(plan: Plan, word: int) -> int:
    return plan.by_child + word * (plan.either + plan.cell) * plan.cell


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
