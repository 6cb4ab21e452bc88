"""Rules with two phrasal children, for one width: β_A = Σ_YZ w(A → Y Z) · P_YZ, and the adjoint."""

from pcfgkit.kernels.dense.arrays import STRIP, DenseGrammar, Work, in_lanes, row_at
from pcfgkit.kernels.dense.product import even_part, lanes_of, lanewise_product, scalar_product
from pcfgkit.kernels.jit import step
from pcfgkit.model.arrays import Floats


@step
def apply_phrasal(
    grammar: DenseGrammar, work: Work, width: int, outside: bool, gradient: Floats
) -> None:
    """Add to the inside weights of this width, or pass its outside weights down.

    Both directions form P in the same strips and slabs, which costs less than storing it.
    """
    lanes = lanes_of(work.inside)
    size, pitch, narrowest = grammar.phrasal, work.pitch, grammar.narrowest
    inside, adjoint, pairs, rules = work.inside, work.outside, work.pairs, grammar.rules.phrasal
    splits, parents = width + 1 - 2 * narrowest, in_lanes(size, lanes)
    # From one split to the next, the left child grows and the right one shrinks and moves.
    left_step, right_step = size * pitch, work.batch - size * pitch
    columns = (work.length - width + 1) * work.batch
    column, end = 0, in_lanes(columns, lanes)
    while column < end and splits > 0:
        vectors = even_part((end - column) // lanes, STRIP)
        strip, parent = vectors * lanes, row_at(grammar, work, width) + column
        right = row_at(grammar, work, width - narrowest) + column + narrowest * work.batch
        # With a few columns left, the lanes are fuller if they hold parents.
        left_over = columns - column
        by_parent = not outside and left_over * parents < size * lanes * 3 // 4
        if outside:
            transpose(work, adjoint, parent, size, min(strip, left_over))
        for first in range(0, size, grammar.slab):
            slab, at = min(grammar.slab, size - first), first * size * parents
            left = row_at(grammar, work, narrowest) + first * pitch + column
            for lane in range(0, strip, lanes):
                lanewise_product(
                    (pairs, lane, size * strip, strip),
                    (inside, left + lane, pitch, left_step),
                    (inside, right + lane, right_step, pitch),
                    slab, size, splits, False,
                )  # fmt: skip
            if by_parent:
                scalar_product(
                    (work.transposed, 0, parents, lanes),
                    (pairs, 0, 1, strip),
                    (rules, at, parents, lanes),
                    left_over, parents // lanes, slab * size, first > 0,
                )  # fmt: skip
                continue
            if not outside:
                scalar_product(
                    (inside, parent, pitch, lanes),
                    (rules, at, 1, parents),
                    (pairs, 0, strip, lanes),
                    size, vectors, slab * size, True,
                )  # fmt: skip
                continue
            add_gradient(work, gradient, at, slab * size, parents, strip, left_over)
            scalar_product(
                (pairs, 0, strip, lanes),
                (rules, at, parents, 1),
                (adjoint, parent, pitch, lanes),
                slab * size, vectors, size, False,
            )  # fmt: skip
            for lane in range(0, strip, lanes):
                lanewise_product(
                    (adjoint, left + lane, pitch, left_step),
                    (pairs, lane, size * strip, strip),
                    (inside, right + lane, pitch, right_step),
                    slab, splits, size, True,
                )  # fmt: skip
                lanewise_product(
                    (adjoint, right + lane, pitch, right_step),
                    (pairs, lane, strip, size * strip),
                    (inside, left + lane, pitch, left_step),
                    size, splits, slab, True,
                )  # fmt: skip
        for start in range(left_over if by_parent else 0):
            for symbol in range(size):
                inside[parent + symbol * pitch + start] += work.transposed[start * parents + symbol]
        column += strip


@step
def transpose(work: Work, chart: Floats, at: int, rows: int, columns: int) -> None:
    """Copy a strip of chart rows into `work.transposed`."""
    lanes = lanes_of(work.inside)
    across = in_lanes(rows, lanes)
    for row in range(across):
        source = chart[at + row * work.pitch :]
        for column in range(columns):
            work.transposed[column * across + row] = source[column] if row < rows else 0.0


@step
def add_gradient(
    work: Work, gradient: Floats, at: int, pairs: int, across: int, strip: int, columns: int
) -> None:
    """gradient[pair, symbol] += Σ_column pairs[pair, column] · transposed[column, symbol]."""
    lanes = lanes_of(work.inside)
    scalar_product(
        (gradient, at, across, lanes),
        (work.pairs, 0, strip, 1),
        (work.transposed, 0, across, lanes),
        pairs, across // lanes, min(strip, columns), True,
    )  # fmt: skip
