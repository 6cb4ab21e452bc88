"""Reading a CSV or TSV sheet of stimuli."""

import csv
import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from pcfgkit.errors import FormatError
from pcfgkit.formats.delimited import delimiter_for
from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.sentences import corpus_of_rows
from pcfgkit.formats.sheet_items import Items, are_numbers, is_known_name
from pcfgkit.model.corpus import Corpus, words_of

if TYPE_CHECKING:
    from _csv import Reader

    from pcfgkit.inference.surprisal import WordSurprisal

_TEXT_COLUMNS = (
    *("sentence", "text", "stimulus", "sentences", "stimuli", "stim"),
    *("content", "region_text", "word", "token"),
)
_MOST_TITLE_LINES = 20

_log = logging.getLogger("pcfgkit")


class Sheet(NamedTuple):
    columns: tuple[str, ...]
    rows: dict[int, tuple[str, ...]]
    """By the line on which each starts."""
    text_column: int
    delimiter: str
    sentences: Sequence[tuple[int, ...]]
    """The lines of each sentence's rows: several, if the rows hold regions or words."""
    source: str

    def corpus(self, *, empty_sentences: bool | None = None) -> Corpus:
        """The sentences, each with its first row's line. Blank ones are as in `read_corpus`."""
        texts = ((lines[0], " ".join(map(self._text, lines))) for lines in self.sentences)
        rows = ((line, words_of(text)) for line, text in texts)
        return corpus_of_rows(rows, self.source, empty_sentences)

    def cells_for(self, words: Iterable["WordSurprisal"]) -> Iterator[tuple[str, ...]]:
        """The row that holds each word that `surprisal` gave. An end has its last word's row."""
        sentences = {lines[0]: lines for lines in self.sentences}
        part = column = 0
        for word in words:
            lines = sentences[word.line]
            if word.position == 1:
                part = column = 0
            if not word.is_end:
                while (start := self._text(lines[part]).find(word.word, column)) < 0:
                    part, column = part + 1, 0
                column = start + len(word.word)
            yield self.rows[lines[part]]

    def _text(self, line: int) -> str:
        return self.rows[line][self.text_column]


def read_sheet(
    path: FilePath,
    column: str | None = None,
    *,
    group_by: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Sheet:
    """A table with a header, separated by commas, tabs or semicolons.

    `column` holds the text; by default it is the one called sentence, text, stimulus or word.
    Rows that hold regions or words are joined into sentences: by the columns of `group_by`, or
    else by item, condition and the like. With `group_by=[]`, each row is a sentence.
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
    # A column called sentence may only number the sentences.
    text = min(_places(header, names), key=lambda at: are_numbers([r[at] for r in cells.values()]))
    columns = _distinct(header)
    keys = [group_by] if isinstance(group_by, str) else group_by
    sentences = Items(source, columns, cells, text).sentences(keys)
    return Sheet(columns, cells, text, delimiter, sentences, source)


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
    """The line that is most like a header, and the delimiter that makes it so.

    It has one of the names as a cell, but so may a title above it or a row below it.
    """
    likeness: dict[tuple[int, str], tuple[int, ...]] = {}
    for number, line in enumerate(islice(lines, _MOST_TITLE_LINES)):
        for delimiter in likeliest, "\t", ",", ";":
            row = next(_reader([line[: csv.field_size_limit()]], delimiter), [])
            if _places(cells := [cell for cell in row if cell.strip()], names):
                known = sum(is_known_name(cell) or bool(_places([cell], names)) for cell in cells)
                is_plural = len(cells) == 1 and cells[0].strip().lower() in ("stimuli", "sentences")
                is_data = any(are_numbers([cell]) for cell in cells)
                likeness[number, delimiter] = known - is_data, len(cells), not is_plural
    if likeness:
        return max(likeness, key=likeness.__getitem__)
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
                spanned = [*filter(str.strip, lines[line - 1 : first + reader.line_num])]
                if len(spanned) > 1 and _are_rows(spanned, row, len(rows[first + 1]), delimiter):
                    raise csv.Error("a quote opens here and closes in what looks like a later row")
            line = first + reader.line_num + 1
    except csv.Error as error:
        if delimiter == "\t" and quote:  # Typed by hand, where a quote is only a quote.
            return _rows(source, lines, first, delimiter, None)
        remedy = 'close each quoted cell, and write a quote inside one as ""'
        raise line_error(source, line, f"{error}; {remedy}") from None
    return rows


def _are_rows(lines: list[str], as_one: list[str], width: int, delimiter: str) -> bool:
    """Whether lines that quotes have joined are more likely rows of their own."""
    has_tab = delimiter == "\t" and any("\t" in cell for cell in as_one)
    return has_tab or all(line.count(delimiter) + 1 >= width for line in lines)


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    result: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        while not name or name in result:
            name = f"{name or 'column'}_{place}"
        result[name] = None
    return tuple(result)
