"""NumPy operations on arrays of wide values, mantissa·2^exponent."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.model.arrays import Bools, Floats, Ints, sum_by
from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.vectors import Values

INFINITE_EXPONENT = 2.0**60
"""Stands in for a divergent sum. Unlike infinity, it gives 0 when multiplied by 0."""

_LN2 = math.log(2)


def wide(values: ArrayLike, exponents: ArrayLike = 0.0) -> Values:
    """values·2^exponents, for whole exponents."""
    mantissas, shifts = np.frexp(values)
    result = np.empty(np.shape(mantissas), WIDE)
    result["mantissa"] = mantissas
    result["exponent"] = np.add(shifts, exponents)
    return result


def times(a: Values, b: Values) -> Values:
    return wide(a["mantissa"] * b["mantissa"], a["exponent"] + b["exponent"])


def over(a: Values, b: Values) -> Values:
    return wide(a["mantissa"] / b["mantissa"], a["exponent"] - b["exponent"])


def is_infinite(values: Values) -> Bools:
    result: Bools = (values["exponent"] >= INFINITE_EXPONENT / 2) & (values["mantissa"] > 0)
    return result


def to_float(values: Values) -> Floats:
    """The nearest float64, which may be 0 or infinite."""
    exponents = np.clip(values["exponent"], -2000, 2000).astype(np.int32)
    with np.errstate(over="ignore", under="ignore"):
        result: Floats = np.ldexp(values["mantissa"], exponents)
    return result


def to_log(values: Values) -> Floats:
    # With the mantissa nearest to 1, a value close to 1 loses no digits to cancellation.
    is_low = values["mantissa"] < math.sqrt(0.5)
    with np.errstate(divide="ignore"):
        logs = np.log(values["mantissa"] * (1 + is_low)) + (values["exponent"] - is_low) * _LN2
    return np.where(is_infinite(values), np.inf, logs)


def wide_sum_by(groups: Ints, values: Values, size: int) -> Values:
    """The sum of the wide values in each of `size` groups."""
    is_live = values["mantissa"] > 0
    groups, values = groups[is_live], values[is_live]
    top = np.full(size, -np.inf)
    np.maximum.at(top, groups, values["exponent"])
    values["exponent"] -= top[groups]
    return wide(sum_by(groups, to_float(values), size), np.nan_to_num(top, neginf=0.0))
