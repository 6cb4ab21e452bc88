"""Weights in the form that each precision of a kernel needs."""

from enum import Enum, auto

import numpy as np

from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.packs import Values
from pcfgkit.simd.wide import is_infinite, to_float, wide

_SMALLEST_NORMAL = float(np.finfo(np.float64).smallest_normal)


class Range(Enum):
    FLUSH = auto()
    """Float64, with whatever is too small for it taken as 0. Gives a lower bound."""
    ROUND_UP = auto()
    """Float64, with every result rounded up. Gives an upper bound."""
    WIDE = auto()
    """An exponent per value. Exact, and several times slower."""


def in_range(weights: Values, range_: Range) -> Values:
    """Convert plain or wide weights. The kernel itself flushes subnormal ones."""
    is_wide = weights.dtype == WIDE
    if range_ is Range.WIDE:
        return weights if is_wide else wide(weights)
    if not is_wide:
        return weights
    # A weight that is still infinite here belongs to no tree, or the grammar had been refused.
    is_live = (weights["mantissa"] > 0) & ~is_infinite(weights)
    floor = _SMALLEST_NORMAL if range_ is Range.ROUND_UP else 0.0
    return np.where(is_live, np.maximum(to_float(weights), floor), 0.0)


def any_flushed(weights: Values) -> bool:
    """Whether `Range.FLUSH` takes any of these weights for 0, which raises no underflow flag."""
    if weights.dtype == WIDE:
        return bool(np.any((weights["exponent"] < -1021) & (weights["mantissa"] > 0)))
    return bool(np.any((weights < _SMALLEST_NORMAL) & (weights > 0)))
