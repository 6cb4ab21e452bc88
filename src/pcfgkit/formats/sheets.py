"""Reading a CSV or TSV sheet of stimuli."""

import csv
import logging
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from pcfgkit.errors import FormatError, UsageError
from pcfgkit.formats.delimited import delimiter_for
from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.regions import beside, region_figures
from pcfgkit.formats.sentences import corpus_of_rows
from pcfgkit.formats.sheet_items import Items, are_numbers, is_known_name, is_region
from pcfgkit.model.corpus import Corpus, Sentence, words_of
from pcfgkit.model.tagged import words_alone

if TYPE_CHECKING:
    from _csv import Reader

    from pcfgkit.inference.surprisal import WordSurprisal

_TEXT_COLUMNS = (
    *("sentence", "text", "stimulus", "sentences", "stimuli", "stim"),
    *("content", "region_text", "word", "token"),
)
_MOST_TITLE_LINES = 20

_Regions = tuple[tuple[str, str], ...]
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
    regions: Mapping[int, _Regions] | None = None
    """The name and the text of each row's regions, if they are columns or are marked."""

    def corpus(self, *, empty_sentences: bool | None = None) -> Corpus:
        """The sentences, each with its first row's line. Blank ones are as in `read_corpus`."""
        texts = (
            (each[0], " ".join(part[2] for part in self._parts(each))) for each in self.sentences
        )
        rows = ((line, words_of(text)) for line, text in texts)
        return corpus_of_rows(rows, self.source, empty_sentences)

    def cells_for(self, words: Iterable["WordSurprisal"]) -> Iterator[tuple[str, ...]]:
        """The row that holds each word that `surprisal` gave. An end has its last word's row."""
        return (self.rows[line] for line, _ in self._origins(words))

    def regions_for(self, words: Iterable["WordSurprisal"]) -> Iterator[str]:
        """Likewise, each word's region: its column's name, its region cell, or else its number."""
        return (region for _, region in self._origins(words))

    def region_sums(self, words: Iterable["WordSurprisal"]) -> list[dict[str, Any]]:
        """For each region that has words, the cells that its rows share, and then its figures."""
        kept, sums = [word for word in words if not word.is_end], []
        placed = zip(kept, self._origins(kept), strict=True)
        for (_, region), group in groupby(placed, lambda each: (each[0].line, each[1][1])):
            own, places = zip(*group, strict=True)
            columns = zip(*(self.rows[line] for line, _ in places), strict=True)
            cells = [each[0] if len(set(each)) == 1 else "" for each in columns]
            is_named = self._region_column() is not None
            figures = ({} if is_named else {"region": region}) | region_figures(own)
            names = beside(self.columns, figures)
            sums.append(dict(zip(names, [*cells, *figures.values()], strict=True)))
        return sums

    def _origins(self, words: Iterable["WordSurprisal"]) -> Iterator[tuple[int, str]]:
        """Each word's line and region. The sentences that one was cut into follow each other."""
        sentences, named = {lines[0]: lines for lines in self.sentences}, self._region_column()
        for line, own in groupby(words, lambda word: word.line):
            parts = self._parts(sentences[line], named)
            texts = ["".join(word + " " for word in words_of(part[2])) for part in parts]
            text, ends, start, end = "".join(texts), [*accumulate(map(len, texts))], 0, 0
            for word in own:
                if not word.is_end:
                    start = text.index(word.word, end)
                    end = start + len(word.word)
                yield parts[min(bisect(ends, start), len(parts) - 1)][:2]

    def _parts(self, lines: Sequence[int], named: int | None = None) -> list[tuple[int, str, str]]:
        """A sentence's pieces, each as its line, its region and its text."""
        if self.regions:
            return [(line, *region) for line in lines for region in self.regions[line]]
        parts, region = [], ""
        for number, line in enumerate(lines, 1):
            row = self.rows[line]
            # A blank name is the one above it, as merged cells are saved.
            region = str(number) if named is None else row[named].strip() or region
            parts.append((line, region, row[self.text_column]))
        return parts

    def _region_column(self) -> int | None:
        names = enumerate(() if self.regions else self.columns)
        return next((at for at, name in names if at != self.text_column and is_region(name)), None)


def marked_regions(sentences: Iterable[Sentence], mark: str) -> Sheet:
    """Sentences whose regions this mark separates, as a sheet with the one column `sentence`."""
    corpus = words_alone(sentences)
    both = zip(corpus.lines, corpus, strict=True)
    rows: dict[int, tuple[str, ...]] = {line: (" ".join(words),) for line, words in both}
    if len(rows) < len(corpus):
        raise UsageError("regions are marked in one sentence per line; put each on its own line")
    alone = [(line,) for line in rows]
    return Sheet(("sentence",), rows, 0, "\t", alone, "the input", _cut_at(mark, rows, 0))


def _cut_at(mark: str, rows: Mapping[int, Sequence[str]], column: int) -> dict[int, _Regions]:
    if not mark:
        raise UsageError("the region mark is empty; give the one that the text has, such as |")
    if rows and not any(mark in row[column] for row in rows.values()):
        raise UsageError(f"no sentence has the region mark {mark!r}; give the one that they have")
    return {
        line: tuple((str(at), text) for at, text in enumerate(row[column].split(mark), 1))
        for line, row in rows.items()
    }


def read_sheet(
    path: FilePath,
    column: str | None = None,
    *,
    group_by: Sequence[str] | None = None,
    regions: Sequence[str] = (),
    region_mark: str | None = None,
    encoding: str | None = None,
) -> Sheet:
    """A table with a header, separated by commas, tabs or semicolons.

    `column` holds the text; by default it is the one called sentence, text, stimulus or word.
    Rows that hold regions or words are joined into sentences: by the columns of `group_by`, or
    else by item, condition and the like. With `group_by=[]`, each row is a sentence.

    A row is also a sentence if `regions` names the columns that hold its regions, in order, or if
    `region_mark` separates them in its text.
    """
    regions = [name.strip() for name in ([regions] if isinstance(regions, str) else regions)]
    if regions and (column is not None or region_mark is not None):
        raise UsageError("the columns of regions hold all the text; give no other column or mark")
    source, lines = source_name(path), lines_of(read_text(path, encoding))
    names = regions or (_TEXT_COLUMNS if column is None else (column.strip(),))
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
    cut = None if region_mark is None else _cut_at(region_mark, cells, text)
    if regions:
        if missing := [name for name in regions if not _places(header, [name])]:
            raise FormatError(f"{source} has no column {missing[0]!r}; choose from {header}")
        places = [_places(header, [name])[0] for name in regions]
        cut = {line: tuple((columns[at], row[at]) for at in places) for line, row in cells.items()}
    sentences = Items(source, columns, cells, text).sentences(keys or [] if cut else keys)
    return Sheet(columns, cells, text, delimiter, sentences, source, cut)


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
        f"({found}); name the column of text with --column, or those of regions with --regions"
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
