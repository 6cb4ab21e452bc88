"""The sums over splits of grammars whose two children are independent given a rank.

    x_q(i, j) = Σ_k λ_q(i, k) · ρ_q(k, j)

A chart row holds a span's λ and then its ρ, and stands for itself times exp(its scale). The spans
of one sentence and width are neighbours, from row `first[width, sentence]` on.
"""

import math
from typing import Any

from numba.extending import register_jitable

from pcfgkit.kernels.dense.product import lanes_of, scalar_product
from pcfgkit.kernels.float_mode import enter, leave
from pcfgkit.kernels.jit import step
from pcfgkit.kernels.packs import Values
from pcfgkit.model.arrays import Floats, Ints

_PANEL = 4  # Vectors of a matrix's columns that stay in the cache while every row passes.
NARROWEST = 16 * _PANEL

_reordering: Any = register_jitable(_nrt=False, fastmath={"reassoc", "contract", "nsz"})


@_reordering  # type: ignore[untyped-decorator]
def _add_product(target: Values, factor: float, left: Values, right: Values) -> None:
    narrow = target.dtype.type(factor)
    for at in range(len(target)):
        target[at] += narrow * left[at] * right[at]


@_reordering  # type: ignore[untyped-decorator]
def _sum(values: Values) -> float:
    total = values.dtype.type(0)
    for at in range(len(values)):
        total += values[at]
    return float(total)


@step
def _shift_and_scale(values: Values, shift: float, factor: float) -> None:
    narrow_shift, narrow_factor = values.dtype.type(shift), values.dtype.type(factor)
    for at in range(len(values)):
        values[at] = (values[at] + narrow_shift) * narrow_factor


def sum_splits(
    sums: Values,
    chart: Values,
    scales: Floats,
    tops: Floats,
    first: Ints,
    lengths: Ints,
    width: int,
) -> None:
    mode, rank = enter(False), sums.shape[1]
    for sentence in range(len(lengths)):
        rows = first[:, sentence]
        for start in range(lengths[sentence] - width + 1):
            row, top = rows[width] + start, -math.inf
            for split in range(1, width):
                left, right = rows[split] + start, rows[width - split] + start + split
                top = max(top, scales[left] + scales[right])
            scales[row] = top
            tops[row] = top if top > -math.inf else 0
            for split in range(1, width):
                left, right = rows[split] + start, rows[width - split] + start + split
                factor = math.exp(scales[left] + scales[right] - tops[row])
                _add_product(sums[row], factor, chart[left, :rank], chart[right, rank:])
    leave(mode)


def sum_parents(
    outside: Values,
    sums_outside: Values,
    chart: Values,
    scales: Floats,
    tops: Floats,
    first: Ints,
    lengths: Ints,
    width: int,
) -> None:
    mode, rank = enter(False), sums_outside.shape[1]
    for sentence in range(len(lengths)):
        rows = first[:, sentence]
        for start in range(lengths[sentence] - width + 1):
            row = rows[width] + start
            for rest in range(1, lengths[sentence] - start - width + 1):
                parent, right = rows[width + rest] + start, rows[rest] + start + width
                factor = math.exp(scales[row] + scales[right] - tops[parent])
                _add_product(outside[row, :rank], factor, sums_outside[parent], chart[right, rank:])
            for rest in range(1, start + 1):
                parent, left = rows[width + rest] + start - rest, rows[rest] + start - rest
                factor = math.exp(scales[left] + scales[row] - tops[parent])
                _add_product(outside[row, rank:], factor, sums_outside[parent], chart[left, :rank])
    leave(mode)


def multiply(target: Values, source: Values, matrix: Values, begin: int, end: int) -> None:
    """target[begin:end] = source[begin:end] @ matrix, which has `NARROWEST` columns or more."""
    mode, lanes, (depth, columns) = enter(False), lanes_of(matrix), matrix.shape
    for next_column in range(0, columns, _PANEL * lanes):
        vectors = min(_PANEL, (columns - next_column + lanes - 1) // lanes)
        column = min(next_column, columns - vectors * lanes)  # The last panel overlaps.
        result = (target, begin * columns + column, columns, lanes)
        left, right = (source, begin * depth, depth, 1), (matrix, column, columns, lanes)
        scalar_product(result, left, right, end - begin, vectors, depth, False)
    leave(mode)


def normalize(
    values: Values, totals: Floats, scales: Floats, floor: Values, begin: int, end: int
) -> None:
    mode = enter(False)
    for row in range(begin, end):
        totals[row] = _sum(values[row]) + floor[0] * values.shape[1]
        scales[row] += math.log(totals[row])
        _shift_and_scale(values[row], floor[0], 1 / totals[row])
    leave(mode)


def normalize_back(outside: Values, totals: Floats, reach: Floats, begin: int, end: int) -> None:
    mode = enter(False)
    for row in range(begin, end):
        _shift_and_scale(outside[row], 0, 1 / totals[row])
        reach[row] += _sum(outside[row])
    leave(mode)
