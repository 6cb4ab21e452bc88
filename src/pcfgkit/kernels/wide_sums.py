"""Sums of wide values."""

import numpy as np

from pcfgkit.model.arrays import Ints, sum_by
from pcfgkit.simd.packs import Values
from pcfgkit.simd.wide import to_float, wide


def wide_sum_by(groups: Ints, values: Values, size: int) -> Values:
    """The sum of the wide values in each of `size` groups."""
    is_live = values["mantissa"] > 0
    groups, values = groups[is_live], values[is_live]
    top = np.full(size, -np.inf)
    np.maximum.at(top, groups, values["exponent"])
    values["exponent"] -= top[groups]
    return wide(sum_by(groups, to_float(values), size), np.nan_to_num(top, neginf=0.0))
