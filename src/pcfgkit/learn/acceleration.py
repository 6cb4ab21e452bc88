"""Momentum for EM: Nesterov's extrapolation, on the logs of the counts."""

import numpy as np

from pcfgkit.model.arrays import Floats

# Without a limit, one step could take a rule so low that it never recovers.
_LARGEST_LOG_STEP = 2.0


def extrapolate(counts: Floats, previous: Floats, momentum: int) -> Floats:
    """Carry on past EM's latest counts in the direction that they came from."""
    with np.errstate(all="ignore"):
        ratio = np.where((counts > 0) & (previous > 0), counts / previous, 1.0)
        step = np.log(ratio).clip(-_LARGEST_LOG_STEP, _LARGEST_LOG_STEP)
    result: Floats = counts * np.exp(momentum / (momentum + 1) * step)
    return result
