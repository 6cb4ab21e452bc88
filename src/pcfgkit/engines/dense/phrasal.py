"""Rules with two phrasal children, for one width: β_A = Σ_YZ w(A → Y Z) · P_YZ, and the adjoint."""

from pcfgkit.engines.dense.arrays import STRIP, DenseGrammar, Work, row_at
from pcfgkit.engines.dense.strips import add_gradient, add_tail, apply_rules, cut_strip, transpose
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.products import even_part, lanewise_product, scalar_product
from pcfgkit.simd.vectors import padded


@step
def apply_phrasal(
    grammar: DenseGrammar, work: Work, width: int, outside: bool, gradient: Floats
) -> None:
    """Add to the inside weights of this width, or pass its outside weights down.

    Both directions form P in the same strips and slabs, which costs less than storing it.
    """
    size, pitch, narrowest = grammar.phrasal, work.pitch, grammar.narrowest
    inside, adjoint, pairs, rules = work.inside, work.outside, work.pairs, grammar.rules.phrasal
    splits, parents = width + 1 - 2 * narrowest, padded(size, LANES)
    # From one split to the next, the left child grows and the right one shrinks and moves.
    left_step, right_step = size * pitch, work.batch - size * pitch
    columns = (work.length - width + 1) * work.batch
    column, end = 0, padded(columns, LANES)
    while column < end and splits > 0:
        vectors = even_part((end - column) // LANES, STRIP)
        strip, parent = vectors * LANES, row_at(grammar, work, width) + column
        right = row_at(grammar, work, width - narrowest) + column + narrowest * work.batch
        cut = cut_strip(work, min(strip, columns - column), size)
        if outside:
            transpose(work, adjoint, parent, size, min(strip, columns - column))
        for first in range(0, size, grammar.slab):
            slab, at = min(grammar.slab, size - first), first * size * parents
            left = row_at(grammar, work, narrowest) + first * pitch + column
            for lane in range(0, strip, LANES):
                lanewise_product(
                    (pairs, lane, size * strip, strip),
                    (inside, left + lane, pitch, left_step),
                    (inside, right + lane, right_step, pitch),
                    slab, size, splits, False,
                )  # fmt: skip
            if not outside:
                apply_rules(work, inside, parent, rules, at, slab * size, strip, cut, first > 0)
                continue
            add_gradient(work, gradient, at, slab * size, parents, strip, columns - column)
            scalar_product(
                (pairs, 0, strip, LANES),
                (rules, at, parents, 1),
                (adjoint, parent, pitch, LANES),
                slab * size, vectors, size, False,
            )  # fmt: skip
            for lane in range(0, strip, LANES):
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
        if not outside:
            add_tail(work, inside, parent, cut)
        column += strip
