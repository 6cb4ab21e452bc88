"""Weights and pseudo-counts as text."""

import math
import re

from pcfgkit.errors import FormatError
from pcfgkit.formats.lines import excerpt

_NONZERO_MANTISSA = re.compile(r"[^eE]*[1-9]")


def read_number(text: str, what: str) -> float:
    """A finite number. One that a float would round to zero is refused, not lost."""
    try:
        number = float(text)
    except ValueError:
        raise FormatError(
            f"the {what} {excerpt(text)} is not a number; write it like 0.25 or 2.5e-1"
        ) from None
    if not math.isfinite(number) or (number == 0 and _NONZERO_MANTISSA.match(text)):
        raise FormatError(
            f"the {what} {excerpt(text)} is out of range; use 0 or a size from 5e-324 to 1e308"
        )
    return number


def read_weight(text: str) -> float:
    weight = read_number(text, "weight")
    if weight < 0:
        raise FormatError(
            f"the weight {text.strip()} is negative; use 0 or more (weights are not logs)"
        )
    return weight


def fixed_point(number: float) -> str:
    """The digits of `repr` for a number of 0 or more, with no negative exponent."""
    mantissa, _, exponent = repr(number).partition("e-")
    if not exponent:
        return mantissa
    return "0." + "0" * (int(exponent) - 1) + mantissa.replace(".", "")
