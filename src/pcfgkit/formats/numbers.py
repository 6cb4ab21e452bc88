"""Weights and pseudo-counts as text."""

import math
import re

from pcfgkit.errors import FormatError
from pcfgkit.formats.lines import excerpt

_NONZERO_MANTISSA = re.compile(r"[^eE]*[1-9]")
_PERCENT = re.compile(r"%\s*\Z")
_THOUSANDS = re.compile(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*")
_PLAIN_SIGNS = str.maketrans(",−⁄", ".-/")


def read_number(text: str, what: str) -> float:
    """A finite number such as 0.25, 0,25, 1/4 or 25%. One that would round to 0 is refused."""
    if _THOUSANDS.fullmatch(text):
        raise FormatError(
            f"the comma in the {what} {text.strip()} may mark decimals or thousands; "
            "write a decimal point or nothing in its place"
        )
    top, slash, bottom = _PERCENT.sub("/100", text).translate(_PLAIN_SIGNS).partition("/")
    try:
        number = float(top) / float(bottom) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        raise FormatError(
            f"the {what} {excerpt(text)} is not a number; write it like 0.25, 2.5e-1 or 1/4"
        ) from None
    if not math.isfinite(number) or (number == 0 and _NONZERO_MANTISSA.match(top)):
        raise FormatError(
            f"the {what} {excerpt(text)} is out of range; use 0 or a size from 5e-324 to 1e308"
        )
    return number


def read_weight(text: str) -> float:
    try:
        if 0 < (weight := float(text)) < 1e308:
            return weight
    except ValueError:
        pass  # It may be written in another way.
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
