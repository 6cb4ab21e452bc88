"""The one writer of CSV and TSV rows, whose cells a spreadsheet never runs."""

import re
from collections.abc import Callable, Iterable

from pcfgkit.formats.files import FilePath, suffix_of

_DELIMITERS = {"csv": ",", "tsv": "\t"}
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]\s*\S|[\t\r]")
_NUMBER = re.compile(r"\s*[-+]?([.,]?\d[\d.,]*([eE][-+]?\d+)?%?|[iI]nf)\s*")


def delimiter_for(path: FilePath) -> str | None:
    """The delimiter that a file's suffix implies, if it is a sheet's."""
    return _DELIMITERS.get(suffix_of(path))


def row_writer(path: FilePath, delimiter: str | None = None) -> Callable[[Iterable[object]], str]:
    """What makes a row's line for this output. A formula gets an apostrophe in front.

    The delimiter is the one that the path implies, or else the given one. With neither, the rows
    are for tools such as `cut`: they have tabs, and a quote within a cell is left as it is.
    """
    chosen = delimiter_for(path) or delimiter
    needs_quotes = re.compile(f'[{chosen}"\r\n]' if chosen else r'^ *"|[\t\r\n]').search

    def cell(value: object) -> str:
        text = str(value)
        if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
            text = "'" + text
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    return lambda row: (chosen or "\t").join(map(cell, row)) or '""'
