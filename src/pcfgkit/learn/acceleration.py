"""Momentum for EM, on the logs of the counts."""

import math

import numpy as np

from pcfgkit.model.arrays import Floats

# Larger steps drive rules down before they have had their chance, and end in poorer optima.
_LARGEST_FACTOR = math.exp(0.5)


def extrapolate(counts: Floats, previous: Floats) -> Floats:
    """Carry on past EM's latest counts by as much again as they moved from the previous ones."""
    with np.errstate(all="ignore"):
        ratio = np.where((counts > 0) & (previous > 0), counts / previous, 1.0)
    result: Floats = counts * ratio.clip(1 / _LARGEST_FACTOR, _LARGEST_FACTOR)
    return result
