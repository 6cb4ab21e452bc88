"""Figures for people to read."""

import math
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal


def power_text(log: float, digits: int = 6) -> str:
    """e to this power, however far outside the range of a float."""
    if math.isinf(log) or abs(log) < 700:
        return f"{math.exp(log):.{digits}g}"
    context = Context(prec=digits, Emin=MIN_EMIN, Emax=MAX_EMAX)
    return f"{Decimal(log).exp(context).normalize(context):e}"
