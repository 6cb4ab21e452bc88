"""Writing CSV and TSV rows that a spreadsheet shows as text."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from pcfgkit.formats.files import FilePath

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"\s*[-=+@＝＋－＠]\s*\S|[\t\r]")
_NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?%?\s*")


def delimiter_for(path: FilePath) -> str | None:
    """The delimiter that a file's suffix implies, if it is a sheet's."""
    return _DELIMITERS.get(PurePath(os.fspath(path)).suffix.lower())


def sheet_lines(rows: Iterable[Iterable[str]], delimiter: str) -> Iterator[str]:
    """Rows as lines. A cell that a spreadsheet would run gets an apostrophe in front."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    for row in rows:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(
            "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
            for cell in row
        )
        yield buffer.getvalue().removesuffix("\r\n")
