"""Surprisal rows as a table, as JSON, and as notes on what could not be read."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pcfgkit as pk
from pcfgkit.cli.console import say
from pcfgkit.cli.report import counted, json_line, listed

_COLUMNS = "line", "position", "word", "tokens", "surprisal", "unknown", "is_end"


def _beside(sheet: pk.Sheet | None, names: Sequence[str]) -> list[str]:
    """The sheet's column names and then these, which give way if the sheet has them too."""
    result = list(sheet.columns if sheet else ())
    for name in names:
        while name in result:
            name = "pcfgkit_" + name
        result.append(name)
    return result


def _with_cells(
    rows: Sequence[pk.WordSurprisal], sheet: pk.Sheet | None
) -> Iterable[tuple[pk.WordSurprisal, tuple[str, ...]]]:
    return zip(rows, sheet.cells_for(rows) if sheet else [()] * len(rows), strict=True)


def table_rows(rows: Sequence[pk.WordSurprisal], sheet: pk.Sheet | None) -> Iterator[list[str]]:
    """Cells spelt as R spells them, which pandas reads too."""
    yield _beside(sheet, _COLUMNS)
    for row, cells in _with_cells(rows, sheet):
        bits = row.surprisal
        yield [
            *cells,
            str(row.line),
            str(row.position),
            row.word,
            " ".join(row.tokens),
            "NA" if bits is None else "Inf" if bits == math.inf else repr(bits),
            "TRUE" if row.unknown else "FALSE",
            "TRUE" if row.is_end else "FALSE",
        ]


def json_rows(rows: Sequence[pk.WordSurprisal], sheet: pk.Sheet | None) -> Iterator[str]:
    names = _beside(sheet, [*pk.WordSurprisal._fields, "first_impossible"])
    for row, cells in _with_cells(rows, sheet):
        values = *cells, *row, row.surprisal == math.inf
        yield json_line(**dict(zip(names, values, strict=True)))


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
