"""Rules with two phrasal children, for one width.

    inside    P_YZ = Σ_m β_Y(i, m) · β_Z(m, j)       β_A(i, j) += Σ_YZ w(A → Y Z) · P_YZ
    outside   Q_YZ = Σ_A w(A → Y Z) · α_A(i, j)      α_Y(i, m) += Σ_Z Q_YZ · β_Z(m, j)
                                                     α_Z(m, j) += Σ_Y Q_YZ · β_Y(i, m)

Each product takes matrices as (array, origin, step to the next row, step to the next column).
"""

from typing import NamedTuple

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


class Splits(NamedTuple):
    """The children of a strip of spans, for a slab of symbols Y and for every Z."""

    strip: int
    middles: int
    ys: int
    zs: int
    left: int  # Where the first Y is at the first middle,
    right: int  # and the first Z.
    next_left: int  # From one middle to the next, the left child grows,
    next_right: int  # and the right one shrinks and moves.
    next_y: int  # In `chart.pairs`, which holds P or Q.
    next_z: int


@step
def apply_phrasal(
    grammar: DenseGrammar, chart: Chart, width: int, outside: bool, sums: Sums
) -> None:
    """Add to β of this width, or pass its α down.

    Both directions form P in the same strips and slabs, which costs less than storing it.
    """
    beta, alpha, rules, size = chart.inside, chart.outside, grammar.rules.phrasal, grammar.phrasal
    columns = (chart.length - width + 1) * chart.batch
    column, end = 0, padded(columns, LANES)
    while column < end and width >= 2 * grammar.narrowest:
        strip = even_part((end - column) // LANES, STRIP) * LANES
        parent, used = row_at(grammar, chart, width) + column, min(strip, columns - column)
        cut = cut_strip(used, size)
        if outside:
            start_sums(chart, sums, alpha, parent, size, used)
        for first_y in range(0, size, grammar.slab):
            splits = _splits(grammar, chart, width, column, strip, first_y)
            pairs, at = splits.ys * size, first_y * size * padded(size, LANES)
            if not outside or len(sums.gradient.root) or len(sums.expected_logs):
                _pair_up(chart, splits)
            if not outside:
                apply_rules(chart, beta, parent, rules, at, pairs, strip, cut, first_y > 0)
                continue
            add_gradient(chart, sums.gradient.phrasal, at, pairs, size, strip, used)
            add_expected_logs(
                chart, sums.w_ln_w.phrasal, at, pairs, size, strip, alpha, parent, column
            )
            scalar_product(
                (chart.pairs, 0, strip, LANES),  # Q[YZ, span] =
                (rules, at, padded(size, LANES), 1),  # w[YZ, A] ·
                (alpha, parent, chart.pitch, LANES),  # α[A, span]
                pairs, strip // LANES, size, False,
            )  # fmt: skip
            _pass_down(chart, splits)
        if not outside:
            add_tail(chart, beta, parent, cut)
        column += strip


@step
def _splits(
    grammar: DenseGrammar, chart: Chart, width: int, column: int, strip: int, first_y: int
) -> Splits:
    size, narrowest, next_width = grammar.phrasal, grammar.narrowest, grammar.phrasal * chart.pitch
    return Splits(
        strip=strip,
        middles=width + 1 - 2 * narrowest,
        ys=min(grammar.slab, size - first_y),
        zs=size,
        left=row_at(grammar, chart, narrowest) + first_y * chart.pitch + column,
        right=row_at(grammar, chart, width - narrowest) + narrowest * chart.batch + column,
        next_left=next_width,
        next_right=chart.batch - next_width,
        next_y=size * strip,
        next_z=strip,
    )


@step
def _pair_up(chart: Chart, at: Splits) -> None:
    beta, next_symbol = chart.inside, chart.pitch
    for lane in range(0, at.strip, LANES):
        lanewise_product(
            (chart.pairs, lane, at.next_y, at.next_z),  # P[Y, Z] =
            (beta, at.left + lane, next_symbol, at.next_left),  # β[Y, m] ·
            (beta, at.right + lane, at.next_right, next_symbol),  # β[m, Z]
            at.ys, at.zs, at.middles, False,
        )  # fmt: skip


@step
def _pass_down(chart: Chart, at: Splits) -> None:
    beta, alpha, next_symbol = chart.inside, chart.outside, chart.pitch
    for lane in range(0, at.strip, LANES):
        lanewise_product(
            (alpha, at.left + lane, next_symbol, at.next_left),  # α[Y, m] +=
            (chart.pairs, lane, at.next_y, at.next_z),  # Q[Y, Z] ·
            (beta, at.right + lane, next_symbol, at.next_right),  # β[Z, m]
            at.ys, at.middles, at.zs, True,
        )  # fmt: skip
        lanewise_product(
            (alpha, at.right + lane, next_symbol, at.next_right),  # α[Z, m] +=
            (chart.pairs, lane, at.next_z, at.next_y),  # Q[Z, Y] ·
            (beta, at.left + lane, next_symbol, at.next_left),  # β[Y, m]
            at.zs, at.middles, at.ys, True,
        )  # fmt: skip
