"""Trees and charts as SVG. A sentence in a right-to-left script runs from right to left."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pcfgkit.errors import LimitError
from pcfgkit.model.tree import Tree
from pcfgkit.viz import cells
from pcfgkit.viz.canvas import ACCENT, INK, MUTED, PAPER, RULE, SHADE, TINT, Canvas, text_width
from pcfgkit.viz.labels import reads_right_to_left
from pcfgkit.viz.tree_layout import laid_out

if TYPE_CHECKING:
    from pcfgkit.inference.chart import Chart

_MARGIN = 16
_LEVEL, _LABEL_SIZE, _WORD_SIZE = 46, 14, 16
_LINE, _FIGURE_SIZE, _PAD, _GAP = 19, 12, 7, 6


def tree_svg(tree: Tree) -> str:
    """The text of an SVG file that shows the tree, with its words on one line."""
    nodes = laid_out(tree, lambda text: math.ceil(text_width(text, _WORD_SIZE)), gap=14)
    words, levels = tree.leaves(), max(node.depth for node in nodes)
    width, top = nodes[0].room + 2 * _MARGIN, _MARGIN + _LABEL_SIZE
    bottom = top + levels * _LEVEL
    canvas = Canvas(width, bottom + _MARGIN + 4, " ".join(words))
    origin, sign = (width - _MARGIN, -1) if reads_right_to_left(words) else (_MARGIN, 1)
    for node in nodes:
        x, y = origin + sign * node.middle, top + node.depth * _LEVEL
        for child in node.children:
            end = origin + sign * child.middle, y + _LEVEL - 17
            canvas.line([(x, y + 6), end], stroke=MUTED)
        if node.children:
            canvas.text(x, y, node.text, _LABEL_SIZE, fill=ACCENT, font_weight="600")
            continue
        if y < bottom:
            canvas.line([(x, y - 17), (x, bottom - 17)], stroke=MUTED, stroke_dasharray="2 3")
        canvas.text(x, bottom, node.text, _WORD_SIZE, fill=INK if node.is_word else MUTED)
    return canvas.finished()


def chart_svg(
    chart: Chart, *, values: str | Sequence[str] = cells.VALUES, top: int = cells.TOP
) -> str:
    """The text of an SVG file that shows the chart as a pyramid, each span above its words.

    A cell lists the `top` symbols that derive its span, with the `values` asked for and a bar
    for the posterior. Raises `LimitError` past 100 words.
    """
    return _Pyramid(chart, cells.checked_values(values), top).drawn()


class _Pyramid:
    def __init__(self, chart: Chart, values: Sequence[str], top: int) -> None:
        self._chart, self._values = chart, values
        self._numbers = {label: at for at, label in enumerate(chart.labels)}
        self._shown = cells.shown_cells(chart, top)
        self._is_mirrored = reads_right_to_left(chart.words)
        self._lines = [1] * len(chart.words)  # For each width, from 1.
        rows = [["00–00", *("0" for _ in values)]]
        for (start, end), (best, hidden) in self._shown.items():
            level = end - start - 1
            self._lines[level] = max(self._lines[level], 1 + len(best) + bool(hidden))
            rows += ([cell.symbol, *cells.figures(cell, values)] for cell in best)
        self._columns = [
            max(text_width(text, _FIGURE_SIZE) for text in set(column)) + 1.5 * _PAD
            for column in zip(*rows, strict=True)
        ]
        longest_word = max((text_width(word, _WORD_SIZE) for word in chart.words), default=0)
        self._cell_width = max(sum(self._columns) + _PAD, longest_word, 80)

    def drawn(self) -> str:
        words, verdict = self._chart.words, cells.verdict(self._chart)
        legend = " · ".join(cells.legend(self._values))
        heights = [lines * _LINE + _PAD for lines in self._lines]
        base = _MARGIN + 44 + sum(heights) + _GAP * len(words)
        pyramid = len(words) * (self._cell_width + _GAP) - _GAP
        width = max(pyramid, text_width(verdict, _LABEL_SIZE), 240) + 2 * _MARGIN
        canvas = Canvas(width, base + 40 + _MARGIN, " ".join(words))
        canvas.text(width / 2, _MARGIN + 12, verdict, _LABEL_SIZE, font_weight="600")
        canvas.text(width / 2, _MARGIN + 31, legend, _FIGURE_SIZE, fill=MUTED)
        y = base
        for size, height in enumerate(heights, 1):
            y -= height + _GAP
            for start in range(len(words) - size + 1):
                x = width / 2 + self._offset(start, start + size) - self._cell_width / 2
                self._cell(canvas, start, start + size, x, y, height)
        for place, word in enumerate(words):
            x = width / 2 + self._offset(place, place + 1)
            canvas.text(x, base + 19, word, _WORD_SIZE, data_word=str(place))
            canvas.text(x, base + 38, str(place + 1), 11, fill=MUTED)
        return canvas.finished()

    def _offset(self, start: int, end: int) -> float:
        """How far a span's middle is from the picture's."""
        offset = (start + end - len(self._chart.words)) / 2 * (self._cell_width + _GAP)
        return -offset if self._is_mirrored else offset

    def _cell(self, canvas: Canvas, start: int, end: int, x: float, y: float, tall: int) -> None:
        best, hidden = self._shown.get((start, end), ([], 0))
        place = f"translate({x:.1f} {y:.1f})"
        with canvas.group(data_start=start, data_end=end, transform=place):
            fill, stroke = (PAPER, RULE) if best else (SHADE, "none")
            canvas.shape(
                "rect", width=self._cell_width, height=tall, rx=5, fill=fill, stroke=stroke
            )
            signs = [cells.SIGNS[name] for name in self._values if best]
            self._row(canvas, 0, f"{start + 1}–{end}", signs, MUTED, "400")
            for line, cell in enumerate(best, 1):
                with canvas.group(data_symbol=self._numbers[cell.symbol]):
                    bar = min(cell.posterior, 1) * (self._cell_width - 6)
                    top = line * _LINE + 4
                    canvas.shape("rect", x=3, y=top, width=bar, height=_LINE - 2, rx=3, fill=TINT)
                    colour = INK if cell.log_outside > -math.inf else MUTED
                    figures = cells.figures(cell, self._values)
                    self._row(canvas, line, cell.symbol, figures, colour, "600")
            if hidden:
                self._row(canvas, len(best) + 1, f"+{hidden:,} more", [], MUTED, "400")

    def _row(
        self, canvas: Canvas, line: int, name: str, figures: list[str], colour: str, weight: str
    ) -> None:
        y = line * _LINE + 17
        canvas.text(_PAD, y, name, _FIGURE_SIZE, "start", fill=colour, font_weight=weight)
        for column, figure in enumerate(figures):
            right = self._cell_width - _PAD - sum(self._columns[column + 2 :])
            canvas.text(right, y, figure, _FIGURE_SIZE, "end", fill=colour)


def notebook_chart(chart: Chart) -> str | None:
    with suppress(LimitError):  # Jupyter then shows the plain repr.
        return chart_svg(chart)
    return None
