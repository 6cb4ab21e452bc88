"""Trees and charts as plain text, lined up by the columns that each character takes."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from typing import TYPE_CHECKING

from rich.cells import cell_len

from pcfgkit.model.tree import Tree
from pcfgkit.viz import cells
from pcfgkit.viz.labels import visible
from pcfgkit.viz.tree_layout import Placed, laid_out

if TYPE_CHECKING:
    from pcfgkit.inference.chart import Chart

_LEFT_TO_RIGHT_MARK = "\u200e"
_JOINED_ABOVE = {"─": "┴", "┬": "┼", "┌": "├", "┐": "┤"}


def isolated(text: str) -> str:
    """Visible text that keeps its column even in a terminal that reorders right-to-left runs."""
    text = visible(text)
    if any(unicodedata.bidirectional(each) in ("R", "AL", "AN") for each in text):
        return _LEFT_TO_RIGHT_MARK + text + _LEFT_TO_RIGHT_MARK
    return text


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Rows of equally many texts, as lines with the columns lined up."""
    widths = [max(map(cell_len, set(column))) for column in zip(*rows, strict=True)]
    for *texts, last in rows:
        padded = (
            text + " " * (width - cell_len(text))
            for text, width in zip(texts, widths, strict=False)
        )
        yield "  ".join([*padded, last])


def tree_text(tree: Tree, *, width: int | None = None) -> str:
    """The tree drawn from the top down, or as an outline if that would exceed `width` columns."""
    nodes = laid_out(tree, lambda text: cell_len(isolated(text)), gap=2)
    fits = width is None or nodes[0].room <= width
    return "\n".join(_top_down(nodes[0]) if fits else _outline(nodes[0]))


def _top_down(root: Placed) -> Iterator[str]:
    level = [root]
    while any(node.children for node in level):
        yield _line(_centred(node, node.text if node.children else "│") for node in level)
        yield _line(map(_branches, level))
        level = [child for node in level for child in node.children or [node]]
    yield _line(_centred(node, node.text) for node in level)


def _centred(node: Placed, text: str) -> tuple[int, str]:
    text = isolated(text)
    return node.middle - cell_len(text) // 2, text


def _branches(node: Placed) -> tuple[int, str]:
    if len(node.children) < 2:
        return node.middle, "│"
    first, *inner, last = (child.middle for child in node.children)
    marks = ["┌", *"─" * (last - first - 1), "┐"]
    for middle in inner:
        marks[middle - first] = "┬"
    marks[node.middle - first] = _JOINED_ABOVE[marks[node.middle - first]]
    return first, "".join(marks)


def _line(pieces: Iterable[tuple[int, str]]) -> str:
    parts, reached = [], 0
    for column, text in pieces:
        parts += [" " * (column - reached), text]
        reached = column + cell_len(text)
    return "".join(parts)


def _outline(root: Placed) -> Iterator[str]:
    pending = [(root, "", "")]
    while pending:
        node, lead, indent = pending.pop()
        children, text = node.children, isolated(node.text)
        if len(children) == 1 and not children[0].children:
            children, text = [], f"{text} ─ {isolated(children[0].text)}"
        yield lead + text
        for place, child in enumerate(reversed(children)):
            branch, below = ("├─ ", "│  ") if place else ("└─ ", "   ")
            pending.append((child, indent + branch, indent + below))


def chart_text(
    chart: Chart, *, values: str | Sequence[str] = cells.VALUES, top: int = cells.TOP
) -> str:
    """The textbook's triangle: row p and column q hold the symbols that derive words p to q."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text  # Unlike a string, it is never read as markup.

    values, shown = cells.checked_values(values), cells.shown_cells(chart, top)
    table = Table("p\\q", box=box.SQUARE, show_lines=True)
    for number, word in enumerate(chart.words, 1):
        table.add_column(Text(f"{number} {isolated(word)}"))
    places = range(len(chart.words))
    for start in places:
        texts = (_cell_text(shown.get((start, last + 1)), values) for last in places)
        table.add_row(str(start + 1), *map(Text, texts))
    drawn = StringIO()
    Console(file=drawn, width=10**7, color_system=None, force_jupyter=False).print(table)
    return drawn.getvalue() + "Each line: symbol, " + ", ".join(values)


def _cell_text(shown: cells.Shown | None, values: Sequence[str]) -> str:
    if shown is None:
        return ""
    rows = [[isolated(cell.symbol), *cells.figures(cell, values)] for cell in shown.cells]
    return "\n".join([*aligned(rows), *[f"+{shown.hidden:,} more"] * bool(shown.hidden)])
