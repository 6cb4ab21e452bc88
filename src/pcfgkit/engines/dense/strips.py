"""Products of the rules with a strip of columns, held in `chart.pairs`."""

from typing import NamedTuple

from pcfgkit.engines.dense.arrays import Chart, Sums
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.products import lanewise_product, scalar_product
from pcfgkit.simd.vectors import padded


class Cut(NamedTuple):
    """A strip as whole vectors of columns, then a tail too short to be worth another."""

    vectors: int
    tail: int
    symbols: int


@step
def cut_strip(columns: int, symbols: int) -> Cut:
    vectors, tail = divmod(columns, LANES)
    if 5 * tail * padded(symbols, LANES) > 4 * symbols * LANES:
        return Cut(vectors + 1, 0, symbols)
    return Cut(vectors, tail, symbols)


@step
def apply_rules(
    chart: Chart,
    values: Floats,
    row: int,
    rules: Floats,
    at: int,
    pairs: int,
    strip: int,
    cut: Cut,
    keep: bool,
) -> None:
    """values[symbol, column] += Σ_pair rules[pair, symbol] · pairs[pair, column].

    The tail has its lanes over symbols. It builds up in `chart.tail`, if `keep`, until `add_tail`.
    """
    across = padded(cut.symbols, LANES)
    scalar_product(
        (values, row, chart.pitch, LANES),
        (rules, at, 1, across),
        (chart.pairs, 0, strip, LANES),
        cut.symbols, cut.vectors, pairs, True,
    )  # fmt: skip
    scalar_product(
        (chart.tail, 0, across, LANES),
        (chart.pairs, cut.vectors * LANES, 1, strip),
        (rules, at, across, LANES),
        cut.tail, across // LANES, pairs, keep,
    )  # fmt: skip


@step
def add_tail(chart: Chart, values: Floats, row: int, cut: Cut) -> None:
    for column in range(cut.tail):
        sums = chart.tail[column * padded(cut.symbols, LANES) :]
        for symbol in range(cut.symbols):
            values[row + symbol * chart.pitch + cut.vectors * LANES + column] += sums[symbol]


@step
def start_sums(chart: Chart, sums: Sums, values: Floats, row: int, rows: int, columns: int) -> None:
    """The gradient needs a strip of these rows in `chart.transposed`."""
    across = padded(rows, LANES)
    for symbol in range(across if len(sums.gradient.root) else 0):
        source = values[row + symbol * chart.pitch :]
        for column in range(columns):
            chart.transposed[column * across + symbol] = source[column] if symbol < rows else 0.0


@step
def add_gradient(
    chart: Chart, gradient: Floats, at: int, pairs: int, symbols: int, strip: int, columns: int
) -> None:
    """gradient[pair, symbol] += Σ_column pairs[pair, column] · transposed[column, symbol]."""
    across = padded(symbols, LANES)
    scalar_product(
        (gradient, at, across, LANES),
        (chart.pairs, 0, strip, 1),
        (chart.transposed, 0, across, LANES),
        pairs * (len(gradient) > 0), across // LANES, columns, True,
    )  # fmt: skip


@step
def add_expected_logs(
    chart: Chart,
    w_ln_w: Floats,
    at: int,
    pairs: int,
    symbols: int,
    strip: int,
    values: Floats,
    row: int,
    column: int,
) -> None:
    """Per column, Σ w_ln_w[pair, symbol] · pairs[pair, column] · values[symbol, column]."""
    if not len(w_ln_w):
        return
    scalar_product(
        (chart.transposed, 0, strip, LANES),
        (w_ln_w, at, 1, padded(symbols, LANES)),
        (chart.pairs, 0, strip, LANES),
        symbols, strip // LANES, pairs, False,
    )  # fmt: skip
    for lane in range(0, strip, LANES):
        lanewise_product(
            (chart.expected_logs, column + lane, 0, 0),
            (chart.transposed, lane, 0, strip),
            (values, row + lane, chart.pitch, 0),
            1, 1, symbols, True,
        )  # fmt: skip
