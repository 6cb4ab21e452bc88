"""Rules with a tag as a child.

Per word, S[Z, A] = Σ_T w(A → T Z) · β_T, and likewise with the tag on the right. A span that
starts or ends with the word then gets β_A += Σ_Z S[Z, A] · β_Z(the rest of the span).
"""

from pcfgkit.engines.dense.arrays import STRIP, Chart, DenseGrammar, Sums, row_at
from pcfgkit.engines.dense.strips import (
    add_expected_logs,
    add_gradient,
    add_tail,
    apply_rules,
    cut_strip,
    start_sums,
)
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.products import even_part, lanewise_product, scalar_product
from pcfgkit.simd.vectors import padded


@step
def sum_over_tags(grammar: DenseGrammar, chart: Chart) -> None:
    """Fill S for every word."""
    rows = (grammar.tags + 2 * grammar.phrasal) * grammar.phrasal
    column, end = 0, padded(chart.length * chart.batch, LANES)
    while column < end:
        vectors = even_part((end - column) // LANES, STRIP)
        scalar_product(
            (chart.siblings, column * rows, LANES, rows * LANES),
            (grammar.rules.tagged, 0, padded(grammar.tags, LANES), 1),
            (chart.inside, LANES + column, chart.pitch, LANES),
            rows, vectors, grammar.tags, False,
        )  # fmt: skip
        column += vectors * LANES


@step
def apply_tagged(grammar: DenseGrammar, chart: Chart, width: int, outside: bool) -> None:
    """Add to the inside weights of this width, or pass its outside weights to the siblings."""
    tags, size, pitch, batch = grammar.tags, grammar.phrasal, chart.pitch, chart.batch
    rows, across = (tags + 2 * size) * size, size * LANES
    for on_right in range(2):
        # The word's columns lead, as S is stored by whole vectors of them.
        behind = on_right * (width - 1) * batch
        first, count = tags + on_right * size, size
        if width == 2 and not on_right:
            first, count = 0, tags + size
        for word in range(behind & -LANES, behind + (chart.length - width + 1) * batch, LANES):
            at, parent = word * rows + first * across, row_at(grammar, chart, width) + word - behind
            sibling = row_at(grammar, chart, width - 1) + (size - count) * pitch + word - behind
            sibling += 0 if on_right else batch
            if outside:
                lanewise_product(
                    (chart.outside, sibling, pitch, 0),
                    (chart.siblings, at, across, LANES),
                    (chart.outside, parent, pitch, 0),
                    count, 1, size, True,
                )  # fmt: skip
            else:
                lanewise_product(
                    (chart.inside, parent, pitch, 0),
                    (chart.siblings, at, LANES, across),
                    (chart.inside, sibling, pitch, 0),
                    size, 1, count, True,
                )  # fmt: skip


@step
def sum_over_tags_adjoint(grammar: DenseGrammar, chart: Chart, sums: Sums) -> None:
    """Once every width has its outside weights, pass them through S to the rules and the tags."""
    tags, size, across = grammar.tags, grammar.phrasal, padded(grammar.tags, LANES)
    columns, rules = chart.length * chart.batch, grammar.rules.tagged
    column, end = 0, padded(columns, LANES)
    while column < end:
        vectors = even_part((end - column) // LANES, STRIP)
        strip, first, used = vectors * LANES, 0, min(vectors * LANES, columns - column)
        row, cut = LANES + column, cut_strip(used, tags)
        start_sums(chart, sums, chart.inside, row, tags, used)
        while first < tags + 2 * size:
            group_end = (
                tags if first < tags else tags + size if first < tags + size else tags + 2 * size
            )
            slab, at = min(grammar.slab, group_end - first), first * size * across
            for lane in range(0, strip, LANES):
                _siblings_adjoint(grammar, chart, first, slab, column + lane, lane, strip)
            add_gradient(chart, sums.gradient.tagged, at, slab * size, tags, strip, used)
            add_expected_logs(
                chart, sums.w_ln_w.tagged, at, slab * size, tags, strip, chart.inside, row, column
            )
            apply_rules(chart, chart.outside, row, rules, at, slab * size, strip, cut, first > 0)
            first += slab
        add_tail(chart, chart.outside, row, cut)
        column += strip


@step
def _siblings_adjoint(
    grammar: DenseGrammar, chart: Chart, first: int, slab: int, word: int, lane: int, strip: int
) -> None:
    """∂S[Z, A] = Σ_width β_Z(the rest) · α_A(the span), for one vector of words."""
    tags, size, pitch, batch = grammar.tags, grammar.phrasal, chart.pitch, chart.batch
    parent, step = row_at(grammar, chart, 2) + word, size * pitch
    if first < tags + size:
        sibling = LANES + first * pitch + word + batch
        widths = min(chart.length - 1 - word // batch, 1 if first < tags else chart.length)
    else:
        sibling = LANES + (first - size) * pitch + word - batch
        widths = min((word + LANES - 1) // batch, chart.length - 1)
        parent, step = parent - batch, step - batch
    lanewise_product(
        (chart.pairs, lane, size * strip, strip),
        (chart.inside, sibling, pitch, step),
        (chart.outside, parent, step, pitch),
        slab, size, widths, False,
    )  # fmt: skip
