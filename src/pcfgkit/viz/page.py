"""One self-contained web page that explains a chart.

A treebank grammar's cell has billions of terms, so the page holds only the chart and the rules,
and its script takes apart the cell that is chosen.
"""

import base64
import hashlib
import json
import math
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from itertools import islice
from string import Template

import numpy as np

from pcfgkit.analysis.empties import Empties
from pcfgkit.analysis.graphs import rules_where_all
from pcfgkit.errors import LimitError, UsageError
from pcfgkit.inference.chart import Chart
from pcfgkit.inference.posteriors import numbered_labels
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.vocabulary import tokens_of
from pcfgkit.simd.wide import to_log
from pcfgkit.viz import cells
from pcfgkit.viz.labels import reads_right_to_left, visible
from pcfgkit.viz.svg import chart_svg

MOST_WORDS = 40
MOST_RULES = 50_000
MOST_ENTRIES = 100_000


def chart_html(
    chart: Chart, *, values: str | Sequence[str] = cells.VALUES, top: int = cells.TOP
) -> str:
    """The text of a page in which choosing a cell shows the terms that make its β and α.

    The picture has the chart's labels, but the sums are those of the symbols behind them.
    Raises `LimitError` past 40 words, 50,000 rules (not counting those for words that the
    sentence lacks), or 100,000 pairs of a symbol and a span that have a weight.
    """
    cells.check_length(len(chart.words), MOST_WORDS)
    if getattr(chart.words, "kind", None):
        raise UsageError(
            "a page explains the textbook's sums, which brackets and lattices change; draw an .svg"
        )
    grammar = chart.grammar
    codes = (
        ~tokens_of(grammar.table, chart.words)
    ).tolist()  # An unseen word has its class's code.
    data = {
        "words": [visible(word) for word in chart.words],
        "codes": codes,
        "symbols": [visible(name) for name in grammar.nonterminals],
        "start": grammar.start_index,
        "rules": _rules(grammar, codes),
        "empty": list(map(_number, to_log(Empties(grammar.table).weights(grammar.weights)))),
        "cells": _entries(chart.by_symbol),
        # For each symbol, the row of the picture that stands for it.
        "rows": numbered_labels(grammar.table)[1].tolist()
        if chart.by_symbol is not chart
        else [*range(len(grammar.nonterminals))],
    }
    script = _asset("sums.js") + _asset("page.js")
    return Template(_asset("page.html")).substitute(
        title=escape(visible(" ".join(chart.words))),
        direction="rtl" if reads_right_to_left(chart.words) else "ltr",
        of_labels="hidden" * (chart.by_symbol is chart),
        style=_asset("page.css"),
        chart=chart_svg(chart, values=values, top=top),
        # With no "<", a word cannot end the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script=script,
        script_hash="sha256-" + base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return files("pcfgkit.viz").joinpath("assets", name).read_text(encoding="utf-8")


def _number(log: float) -> float | str:
    """JSON has no infinities, so they go as the strings that JavaScript reads as such."""
    return log if math.isfinite(log) else json.dumps(log)


def _rules(grammar: Grammar, present: list[int]) -> list[object]:
    table = grammar.table
    fits = rules_where_all(table, (table.children >= 0) | np.isin(table.children, present))
    numbers = np.flatnonzero(fits & (grammar.weights > 0)).tolist()
    if len(numbers) > MOST_RULES:
        raise LimitError(
            f"a page holds at most {MOST_RULES:,} rules, and {len(numbers):,} could apply to this "
            "sentence; use a smaller grammar, or draw an .svg"
        )
    index = table.nonterminal_index
    return [
        [
            index[rule.parent],
            [
                ~table.word_index[name] if is_word else index[name]
                for name, is_word in rule.children
            ],
            math.log(rule.weight),
            [visible(str(piece)) for piece in (rule.parent, "→", *(rule.children or "ε"))],
        ]
        for rule in map(grammar.rules.__getitem__, numbers)
    ]


def _entries(chart: Chart) -> list[object]:
    entries = list(islice(chart.cells(), MOST_ENTRIES + 1))
    if len(entries) > MOST_ENTRIES:
        raise LimitError(
            f"a page holds at most {MOST_ENTRIES:,} chart entries, and this chart has more; "
            "use a shorter sentence, or draw an .svg"
        )
    index = chart.grammar.table.nonterminal_index
    return [
        [index[symbol], start, end, _number(inside), _number(outside)]
        for symbol, start, end, inside, outside, _ in entries
    ]
