"""Products of the rules with a strip of columns, held in `work.pairs`."""

from typing import NamedTuple

from pcfgkit.kernels.dense.arrays import Work, in_lanes
from pcfgkit.kernels.dense.product import lanes_of, scalar_product
from pcfgkit.kernels.jit import step
from pcfgkit.model.arrays import Floats


class Cut(NamedTuple):
    """A strip as whole vectors of columns, then a tail too short to be worth another."""

    vectors: int
    tail: int
    symbols: int


@step
def cut_strip(work: Work, columns: int, symbols: int) -> Cut:
    lanes = lanes_of(work.inside)
    vectors, tail = divmod(columns, lanes)
    if 5 * tail * in_lanes(symbols, lanes) > 4 * symbols * lanes:
        return Cut(vectors + 1, 0, symbols)
    return Cut(vectors, tail, symbols)


@step
def apply_rules(
    work: Work,
    chart: Floats,
    row: int,
    rules: Floats,
    at: int,
    pairs: int,
    strip: int,
    cut: Cut,
    keep: bool,
) -> None:
    """chart[symbol, column] += Σ_pair rules[pair, symbol] · pairs[pair, column].

    The tail has its lanes over symbols. It builds up in `work.tail`, if `keep`, until `add_tail`.
    """
    lanes = lanes_of(work.inside)
    across = in_lanes(cut.symbols, lanes)
    scalar_product(
        (chart, row, work.pitch, lanes),
        (rules, at, 1, across),
        (work.pairs, 0, strip, lanes),
        cut.symbols, cut.vectors, pairs, True,
    )  # fmt: skip
    scalar_product(
        (work.tail, 0, across, lanes),
        (work.pairs, cut.vectors * lanes, 1, strip),
        (rules, at, across, lanes),
        cut.tail, across // lanes, pairs, keep,
    )  # fmt: skip


@step
def add_tail(work: Work, chart: Floats, row: int, cut: Cut) -> None:
    lanes = lanes_of(work.inside)
    for column in range(cut.tail):
        sums = work.tail[column * in_lanes(cut.symbols, lanes) :]
        for symbol in range(cut.symbols):
            chart[row + symbol * work.pitch + cut.vectors * lanes + column] += sums[symbol]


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
    work: Work,
    gradient: Floats,
    at: int,
    pairs: int,
    across: int,
    strip: int,
    columns: int,
    keep: bool,
) -> None:
    """gradient[pair, symbol] gets Σ_column pairs[pair, column] · transposed[column, symbol]."""
    lanes = lanes_of(work.inside)
    scalar_product(
        (gradient, at, across, lanes),
        (work.pairs, 0, strip, 1),
        (work.transposed, 0, across, lanes),
        pairs, across // lanes, min(strip, columns), keep,
    )  # fmt: skip
