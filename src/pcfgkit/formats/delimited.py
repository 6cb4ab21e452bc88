"""Writing CSV and TSV rows that a spreadsheet shows as text."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from pcfgkit.formats.files import FilePath

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SIGNS = "-=+@＝＋－＠"
_FORMULA = re.compile(rf"\s*[{_SIGNS}]\s*\S|[\t\r]")
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?%?\s*")


def delimiter_for(path: FilePath) -> str | None:
    """The delimiter that a file's suffix implies, if it is a sheet's."""
    return _DELIMITERS.get(PurePath(os.fspath(path)).suffix.lower())


def sheet_lines(rows: Iterable[Sequence[str]], delimiter: str) -> Iterator[str]:
    """Rows as lines. A cell that a spreadsheet would run gets an apostrophe in front."""
    needs_care = re.compile(rf'[{_SIGNS}{delimiter}"\t\r\n]').search
    for row in rows:
        text = "".join(row)
        yield delimiter.join(row) if text and not needs_care(text) else _escaped(row, delimiter)


def _escaped(row: Sequence[str], delimiter: str) -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(
        "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell for cell in row
    )
    return line.getvalue().removesuffix("\r\n")
