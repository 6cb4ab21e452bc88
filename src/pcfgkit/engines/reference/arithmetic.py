"""Sums and maxima of `Decimal` weights, whose exponents have no practical limit."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from operator import add
from typing import NamedTuple, TypeVar

from pcfgkit.analysis.closure import LOG_ROUNDING, ROUNDING

CONTEXT = Context(prec=28, Emin=MIN_EMIN, Emax=MAX_EMAX)
ZERO, ONE, INFINITY = Decimal(0), Decimal(1), Decimal("Infinity")
_Unknown = TypeVar("_Unknown", bound=Hashable)


class Arithmetic(NamedTuple):
    plus: Callable[[Decimal, Decimal], Decimal]
    star: Callable[[Decimal], Decimal]
    """1 + u + u² + …"""


SUM = Arithmetic(add, lambda u: 1 / (1 - u) if u <= 1 - ROUNDING else INFINITY)
MAX = Arithmetic(max, lambda u: ONE if u <= 1 + LOG_ROUNDING else INFINITY)


def solve(
    arithmetic: Arithmetic,
    b: Mapping[_Unknown, Decimal],
    steps: list[tuple[_Unknown, _Unknown, Decimal]],
) -> dict[_Unknown, Decimal]:
    """The positive values of x = b + Ux, by Gaussian elimination. A step is (row, column, U)."""
    rows = defaultdict[_Unknown, dict[_Unknown | None, Decimal]](dict)
    users = defaultdict[_Unknown | None, dict[_Unknown, None]](dict)

    def put(row: _Unknown, column: _Unknown | None, value: Decimal) -> None:
        rows[row][column] = arithmetic.plus(rows[row].get(column, ZERO), value)
        users[column][row] = None

    for step in *steps, *((row, None, value) for row, value in b.items() if value):
        put(*step)
    eliminated = []
    # Unknowns with few users go first, as they fill in least.
    for pivot in sorted(rows, key=lambda each: len(users[each])):
        own = rows.pop(pivot)
        loops = arithmetic.star(own.pop(pivot, ZERO))
        eliminated.append((pivot, own := {column: loops * u for column, u in own.items()}))
        for row in filter(rows.__contains__, users[pivot]):
            into_pivot = rows[row].pop(pivot)
            for column, onward in own.items():
                put(row, column, into_pivot * onward)
    x: dict[_Unknown | None, Decimal] = {None: ONE}
    for pivot, own in reversed(eliminated):
        for column in filter(x.__contains__, own):
            x[pivot] = arithmetic.plus(x.get(pivot, ZERO), own[column] * x[column])
    return {unknown: value for unknown, value in x.items() if unknown is not None}
