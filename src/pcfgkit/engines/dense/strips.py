"""Products of the rules with a strip of columns, held in `work.pairs`."""

from typing import NamedTuple

from pcfgkit.engines.dense.arrays import Work
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.products import scalar_product
from pcfgkit.simd.vectors import padded


class Cut(NamedTuple):
    """A strip as whole vectors of columns, then a tail too short to be worth another."""

    vectors: int
    tail: int
    symbols: int


@step
def cut_strip(work: Work, columns: int, symbols: int) -> Cut:
    vectors, tail = divmod(columns, LANES)
    if 5 * tail * padded(symbols, LANES) > 4 * symbols * LANES:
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
    across = padded(cut.symbols, LANES)
    scalar_product(
        (chart, row, work.pitch, LANES),
        (rules, at, 1, across),
        (work.pairs, 0, strip, LANES),
        cut.symbols, cut.vectors, pairs, True,
    )  # fmt: skip
    scalar_product(
        (work.tail, 0, across, LANES),
        (work.pairs, cut.vectors * LANES, 1, strip),
        (rules, at, across, LANES),
        cut.tail, across // LANES, pairs, keep,
    )  # fmt: skip


@step
def add_tail(work: Work, chart: Floats, row: int, cut: Cut) -> None:
    for column in range(cut.tail):
        sums = work.tail[column * padded(cut.symbols, LANES) :]
        for symbol in range(cut.symbols):
            chart[row + symbol * work.pitch + cut.vectors * LANES + column] += sums[symbol]


@step
def transpose(work: Work, chart: Floats, at: int, rows: int, columns: int) -> None:
    """Copy a strip of chart rows into `work.transposed`."""
    across = padded(rows, LANES)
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
) -> None:
    """gradient[pair, symbol] += Σ_column pairs[pair, column] · transposed[column, symbol]."""
    scalar_product(
        (gradient, at, across, LANES),
        (work.pairs, 0, strip, 1),
        (work.transposed, 0, across, LANES),
        pairs, across // LANES, min(strip, columns), True,
    )  # fmt: skip
