"""Surprisal rows as a table, as JSON, and as notes on what could not be read."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pcfgkit as pk
from pcfgkit.cli.console import say
from pcfgkit.cli.report import counted, json_line, listed
from pcfgkit.formats.regions import beside

_COLUMNS = "line", "position", "word", "tokens", "surprisal", "unknown", "is_end"


def _sheet_part(
    rows: Sequence[pk.WordSurprisal], sheet: pk.Sheet | None
) -> tuple[list[str], Iterable[tuple[str, ...]]]:
    """The names of the columns that come before the figures, and each row's cells there."""
    if sheet is None:
        return [], [()] * len(rows)
    if not sheet.regions:
        return [*sheet.columns], sheet.cells_for(rows)
    both = zip(sheet.cells_for(rows), sheet.regions_for(rows), strict=True)
    return beside(sheet.columns, ["region"]), ((*cells, region) for cells, region in both)


def _cell(value: object) -> str:
    """Spelt as R spells it, which pandas reads too. A tuple holds the unknown tokens."""
    if isinstance(value, tuple):
        return "TRUE" if value else "FALSE"
    return "NA" if value is None else "Inf" if value == math.inf else str(value)


def _json(names: Iterable[str], values: Iterable[object]) -> str:
    plain = (str(value) if isinstance(value, pk.Tree) else value for value in values)
    return json_line(**dict(zip(names, plain, strict=True)))


def table_rows(
    rows: Sequence[pk.WordSurprisal], sheet: pk.Sheet | None, measures: Sequence[str]
) -> Iterator[list[str]]:
    columns, sheet_cells = _sheet_part(rows, sheet)
    yield beside(columns, [*_COLUMNS, *measures])
    for row, cells in zip(rows, sheet_cells, strict=True):
        yield [
            *cells,
            str(row.line),
            str(row.position),
            row.word,
            " ".join(row.tokens),
            _cell(row.surprisal),
            "TRUE" if row.unknown else "FALSE",
            "TRUE" if row.is_end else "FALSE",
            *map(_cell, row[len(row) - len(measures) :]),
        ]


def json_rows(
    rows: Sequence[pk.WordSurprisal], sheet: pk.Sheet | None, measures: Sequence[str]
) -> Iterator[str]:
    columns, sheet_cells = _sheet_part(rows, sheet)
    names = beside(columns, [*pk.WordSurprisal._fields, *measures, "first_impossible"])
    for row, cells in zip(rows, sheet_cells, strict=True):
        yield _json(names, (*cells, *row, row.surprisal == math.inf))


def region_table(sums: Sequence[dict[str, object]]) -> Iterator[list[str]]:
    yield from map(list, sums[:1])
    for region in sums:
        yield [*map(_cell, region.values())]


def region_json(sums: Sequence[dict[str, object]]) -> Iterator[str]:
    return (_json(region, region.values()) for region in sums)


def say_how_rows_were_read(sheet: pk.Sheet, corpus: pk.Corpus) -> None:
    if len(sheet.sentences) < len(sheet.rows):
        say(f"joined {counted(len(sheet.rows), 'row')} into {counted(len(corpus), 'sentence')}")
    if blank := sorted({lines[0] for lines in sheet.sentences}.difference(corpus.lines)):
        lines = listed([f"line {line}" for line in blank])
        say(f"left out {counted(len(blank), 'row')} with no text: {lines}")


def say_problems(rows: Sequence[pk.WordSurprisal]) -> None:
    if unknown := Counter(token for row in rows for token in row.unknown):
        words = listed([repr(word) for word, _ in unknown.most_common()])
        say(f"treated {counted(len(unknown), 'word')} as unknown: {words}")
    if stuck := [row for row in rows if row.surprisal == math.inf]:
        places = [
            f"line {row.line} at {'its end' if row.is_end else repr(row.word)}" for row in stuck
        ]
        say(f"no parse for {counted(len(stuck), 'sentence')}: {listed(places)}")
