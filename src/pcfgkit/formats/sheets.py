"""Reading a CSV or TSV sheet of stimuli."""

import csv
import logging
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from pcfgkit.errors import FormatError
from pcfgkit.formats.delimited import delimiter_for
from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.model.corpus import Corpus, words_of

if TYPE_CHECKING:
    from _csv import Reader

_TEXT_COLUMNS = "sentence", "text", "stimulus", "sentences", "stimuli", "stim"
_MOST_TITLE_LINES = 20

_log = logging.getLogger("pcfgkit")


class Sheet(NamedTuple):
    columns: tuple[str, ...]
    rows: dict[int, tuple[str, ...]]
    """By the line on which each starts."""
    text_column: int
    delimiter: str

    def corpus(self, *, empty_sentences: bool = False) -> Corpus:
        """The column of text. A blank cell is skipped, or is the sentence of no words."""
        texts = {line: words_of(row[self.text_column]) for line, row in self.rows.items()}
        kept = {line: words for line, words in texts.items() if words or empty_sentences}
        return Corpus(tuple(kept.values()), tuple(kept))


def read_sheet(path: FilePath, column: str | None = None, *, encoding: str | None = None) -> Sheet:
    """A table with a header, separated by commas, tabs or semicolons.

    `column` holds the text; by default it is the one called sentence, text or stimulus.
    """
    source, lines = source_name(path), lines_of(read_text(path, encoding))
    names = _TEXT_COLUMNS if column is None else (column.strip(),)
    first, delimiter = _find_header(source, lines, names, delimiter_for(path) or "\t")
    if any(line.strip(" \t,;") for line in lines[:first]):
        _log.warning("%s: the header is on line %d; skipping what is above it", source, first + 1)
    rows = _rows(source, lines, first, delimiter)
    header = [name.strip() for name in rows.pop(first + 1)]
    for line, row in rows.items():
        if any(cell.strip() for cell in row[len(header) :]):
            raise line_error(
                source,
                line,
                f"{len(row)} cells under {len(header)} column names; "
                f"put double quotes around text that holds {delimiter!r}",
            )
        row += [""] * (len(header) - len(row))
    kept = [at for at, name in enumerate(header) if name or any(r[at] for r in rows.values())]
    header = [header[at] for at in kept]
    cells = {line: tuple(row[at] for at in kept) for line, row in rows.items()}
    return Sheet(_distinct(header), cells, _places(header, names)[0], delimiter)


def _places(header: Sequence[str], names: Sequence[str]) -> list[int]:
    """Where these names are, best first. Case matters only to break a tie."""
    cells = [cell.strip() for cell in header]
    return [
        at
        for name in names
        for fold in (str, str.casefold)
        for at, cell in enumerate(cells)
        if fold(cell) == fold(name)
    ]


def _find_header(
    source: str, lines: list[str], names: Sequence[str], likeliest: str
) -> tuple[int, str]:
    """The first line to have one of the names as a cell, and the delimiter that makes it so."""
    for number, line in enumerate(islice(lines, _MOST_TITLE_LINES)):
        start = line[: csv.field_size_limit()]
        ways = {each: next(_reader([start], each), []) for each in (likeliest, "\t", ",", ";")}
        if fitting := [each for each, cells in ways.items() if _places(cells, names)]:
            return number, max(fitting, key=lambda each: len(ways[each]))
    found = f"it begins {excerpt(lines[0])}" if lines else "it is empty"
    raise FormatError(
        f"{source} has no header with a column called {' or '.join(map(repr, names[:3]))} "
        f"({found}); name the column of text with --column"
    )


def _reader(
    lines: Iterable[str], delimiter: str, quote: str | None = '"', strict: bool = False
) -> "Reader":
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, strict=strict, skipinitialspace=True
    )


def _rows(
    source: str, lines: list[str], first: int, delimiter: str, quote: str | None = '"'
) -> dict[int, list[str]]:
    reader = _reader((line + "\n" for line in lines[first:]), delimiter, quote, strict=True)
    rows, line = {}, first + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                rows[line] = row
            line = first + reader.line_num + 1
    except csv.Error as error:
        if delimiter == "\t" and quote:  # Typed by hand, where a quote is only a quote.
            return _rows(source, lines, first, delimiter, None)
        remedy = 'close each quoted cell, and write a quote inside one as ""'
        raise line_error(source, line, f"{error}; {remedy}") from None
    return rows


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    result: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        while not name or name in result:
            name = f"{name or 'column'}_{place}"
        result[name] = None
    return tuple(result)
