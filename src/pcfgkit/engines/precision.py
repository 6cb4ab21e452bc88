"""Weights in the form that each precision of a kernel needs."""

from enum import Enum, auto

import numpy as np

from pcfgkit.model.arrays import Floats
from pcfgkit.simd.arithmetic import BEST, WIDE
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import is_infinite, to_float, to_log, wide

_SMALLEST_NORMAL = float(np.finfo(np.float64).smallest_normal)


class Precision(Enum):
    FLUSH = auto()
    """Float64, with whatever is too small for it taken as 0. Gives a lower bound."""
    ROUND_UP = auto()
    """Float64, with every result rounded up. Gives an upper bound."""
    WIDE = auto()
    """An exponent per value. Exact, and several times slower."""
    BEST = auto()
    """Logs, with the larger of two for their sum. It finds the heaviest tree."""

    @property
    def variant(self) -> str:
        """Names the arithmetic, since a kernel is compiled once for each."""
        return {"WIDE": "wide", "BEST": "best"}.get(self.name, "plain")


def in_precision(weights: Values, precision: Precision) -> Values:
    """Convert plain or wide weights. The kernel itself flushes subnormal ones."""
    is_wide = weights.dtype == WIDE
    if precision is Precision.WIDE:
        return weights if is_wide else wide(weights)
    if weights.dtype == BEST:
        return weights
    if precision is Precision.BEST:
        with np.errstate(divide="ignore"):
            return (to_log(weights) if is_wide else np.log(weights)).view(BEST)
    if not is_wide:
        return weights
    # A weight that is still infinite here belongs to no tree, or the grammar had been refused.
    is_live = (weights["mantissa"] > 0) & ~is_infinite(weights)
    floor = _SMALLEST_NORMAL if precision is Precision.ROUND_UP else 0.0
    return np.where(is_live, np.maximum(to_float(weights), floor), 0.0)


def floats_of(values: Values) -> Floats:
    return to_float(values) if values.dtype == WIDE else values


def logs_of(values: Values) -> Floats:
    return in_precision(values, Precision.BEST).view(np.float64)


def scaled_logs(values: Values, exponents: Floats) -> Floats:
    """Of plain values times 2 to these powers, or of wide ones, which are never scaled."""
    return to_log(values if values.dtype == WIDE else wide(values, exponents))


def any_flushed(weights: Values) -> bool:
    """Whether `Precision.FLUSH` takes any of these for 0, which raises no underflow flag."""
    if weights.dtype == WIDE:
        return bool(np.any((weights["exponent"] < -1021) & (weights["mantissa"] > 0)))
    return bool(np.any((weights < _SMALLEST_NORMAL) & (weights > 0)))
