"""What the pictures of a chart show in each cell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from pcfgkit.errors import LimitError, UsageError
from pcfgkit.formats.figures import power_text

if TYPE_CHECKING:
    from pcfgkit.inference.chart import Cell, Chart

MOST_WORDS = 100
SIGNS = {"inside": "β", "outside": "α", "posterior": "γ"}
VALUES = tuple(SIGNS)
TOP = 4
_DIGITS = 3


class Shown(NamedTuple):
    """The best symbols of one span, and how many others derive it."""

    cells: list[Cell]
    hidden: int


def check_length(length: int, most: int) -> None:
    if length > most:
        raise LimitError(
            f"this picture holds at most {most} words, and the sentence has {length:,}; "
            "use a shorter one, or the table of chart.cells() (CLI: chart with no picture option)"
        )


def checked_values(values: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(map(str.strip, values.split(",") if isinstance(values, str) else values))
    if not names or not set(names) <= set(VALUES):
        raise UsageError(f"cannot show the values {values!r}; choose from {', '.join(VALUES)}")
    return names


def shown_cells(chart: Chart, top: int) -> dict[tuple[int, int], Shown]:
    """Per span, the symbols that derive it, by falling posterior and then inside weight."""
    check_length(len(chart.words), MOST_WORDS)
    if top < 1:
        raise UsageError(f"top is {top}; show at least 1 symbol per cell")
    shown = {}
    derived = (cell for cell in chart.cells() if cell.log_inside > -math.inf)
    for span, cells in groupby(derived, lambda cell: (cell.start, cell.end)):
        ranked = sorted(cells, key=lambda cell: (-round(cell.posterior, 12), -cell.log_inside))
        shown[span] = Shown(ranked[:top], len(ranked[top:]))
    return shown


def figures(cell: Cell, values: Sequence[str]) -> list[str]:
    texts = {
        "inside": power_text(cell.log_inside, _DIGITS),
        "outside": power_text(cell.log_outside, _DIGITS),
        "posterior": f"{cell.posterior:.{_DIGITS if cell.posterior >= 1e-3 else 1}g}",
    }
    return [texts[name] for name in values]


def verdict(chart: Chart) -> str:
    if chart.log_prob == -math.inf:
        return "No parse"
    noun = "probability" if chart.grammar.is_normalized else "weight"
    return f"Sentence {noun} {power_text(chart.log_prob, 6)}"


def legend(values: Sequence[str]) -> list[str]:
    return [f"{SIGNS[name]}  {name}" for name in values]
