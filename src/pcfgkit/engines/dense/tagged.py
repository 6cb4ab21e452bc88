"""Rules with a tag as a child.

Per word, S[Z, A] = Σ_T w(A → T Z) · β_T, and likewise with the tag on the right. A span that
starts or ends with the word then gets β_A += Σ_Z S[Z, A] · β_Z(the rest of the span).
"""

from pcfgkit.engines.dense.arrays import STRIP, DenseGrammar, Work, row_at
from pcfgkit.engines.dense.strips import add_gradient, add_tail, apply_rules, cut_strip, transpose
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.products import even_part, lanewise_product, scalar_product
from pcfgkit.simd.vectors import padded


@step
def sum_over_tags(grammar: DenseGrammar, work: Work) -> None:
    """Fill S for every word."""
    rows = (grammar.tags + 2 * grammar.phrasal) * grammar.phrasal
    column, end = 0, padded(work.length * work.batch, LANES)
    while column < end:
        vectors = even_part((end - column) // LANES, STRIP)
        scalar_product(
            (work.siblings, column * rows, LANES, rows * LANES),
            (grammar.rules.tagged, 0, padded(grammar.tags, LANES), 1),
            (work.inside, LANES + column, work.pitch, LANES),
            rows, vectors, grammar.tags, False,
        )  # fmt: skip
        column += vectors * LANES


@step
def apply_tagged(grammar: DenseGrammar, work: Work, width: int, outside: bool) -> None:
    """Add to the inside weights of this width, or pass its outside weights to the siblings."""
    tags, size, pitch, batch = grammar.tags, grammar.phrasal, work.pitch, work.batch
    rows, across = (tags + 2 * size) * size, size * LANES
    for on_right in range(2):
        # The word's columns lead, as S is stored by whole vectors of them.
        behind = on_right * (width - 1) * batch
        first, count = tags + on_right * size, size
        if width == 2 and not on_right:
            first, count = 0, tags + size
        for word in range(behind & -LANES, behind + (work.length - width + 1) * batch, LANES):
            at, parent = word * rows + first * across, row_at(grammar, work, width) + word - behind
            sibling = row_at(grammar, work, width - 1) + (size - count) * pitch + word - behind
            sibling += 0 if on_right else batch
            if outside:
                lanewise_product(
                    (work.outside, sibling, pitch, 0),
                    (work.siblings, at, across, LANES),
                    (work.outside, parent, pitch, 0),
                    count, 1, size, True,
                )  # fmt: skip
            else:
                lanewise_product(
                    (work.inside, parent, pitch, 0),
                    (work.siblings, at, LANES, across),
                    (work.inside, sibling, pitch, 0),
                    size, 1, count, True,
                )  # fmt: skip


@step
def sum_over_tags_adjoint(grammar: DenseGrammar, work: Work, gradient: Floats) -> None:
    """Once every width has its outside weights, pass them through S to the rules and the tags."""
    tags, size, across = grammar.tags, grammar.phrasal, padded(grammar.tags, LANES)
    columns, rules = work.length * work.batch, grammar.rules.tagged
    column, end = 0, padded(columns, LANES)
    while column < end:
        vectors = even_part((end - column) // LANES, STRIP)
        strip, first = vectors * LANES, 0
        row, cut = LANES + column, cut_strip(work, min(strip, columns - column), tags)
        transpose(work, work.inside, row, tags, min(strip, columns - column))
        while first < tags + 2 * size:
            group_end = (
                tags if first < tags else tags + size if first < tags + size else tags + 2 * size
            )
            slab, at = min(grammar.slab, group_end - first), first * size * across
            for lane in range(0, strip, LANES):
                _siblings_adjoint(grammar, work, first, slab, column + lane, lane, strip)
            add_gradient(work, gradient, at, slab * size, across, strip, columns - column)
            apply_rules(work, work.outside, row, rules, at, slab * size, strip, cut, first > 0)
            first += slab
        add_tail(work, work.outside, row, cut)
        column += strip


@step
def _siblings_adjoint(
    grammar: DenseGrammar, work: Work, first: int, slab: int, word: int, lane: int, strip: int
) -> None:
    """∂S[Z, A] = Σ_width β_Z(the rest) · α_A(the span), for one vector of words."""
    tags, size, pitch, batch = grammar.tags, grammar.phrasal, work.pitch, work.batch
    parent, step = row_at(grammar, work, 2) + word, size * pitch
    if first < tags + size:
        sibling = LANES + first * pitch + word + batch
        widths = min(work.length - 1 - word // batch, 1 if first < tags else work.length)
    else:
        sibling = LANES + (first - size) * pitch + word - batch
        widths = min((word + LANES - 1) // batch, work.length - 1)
        parent, step = parent - batch, step - batch
    lanewise_product(
        (work.pairs, lane, size * strip, strip),
        (work.inside, sibling, pitch, step),
        (work.outside, parent, step, pitch),
        slab, size, widths, False,
    )  # fmt: skip
