"""CoNLL-U and CoNLL-X: a word per line in ten columns, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from pcfgkit.formats.lines import excerpt, line_error

COLUMNS = {"conllu-words": 1, "conllu-tags": 3, "conllu-xpos": 4}

_WORD_ROW = re.compile(r"\d+(?:\t[^\t]+){5}\t(?:\d+|_)(?:\t[^\t]+){3}")
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")


def looks_like_conllu(lines: Iterable[str]) -> bool:
    rows = (line.strip() for line in lines if line.strip() and not line.lstrip().startswith("#"))
    return any(map(_WORD_ROW.fullmatch, islice(rows, 5)))


def read_column(lines: Iterable[str], column: int, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each sentence's first line and one column, without multiword tokens and empty nodes."""
    first = 0
    values: list[str] = []
    for number, line in enumerate(map(str.strip, lines), 1):
        fields = line.split("\t")
        if not line or line.startswith("#") or _NOT_A_WORD.fullmatch(fields[0]):
            continue
        if fields[0] == "1" and values:
            yield first, values
            values = []
        if len(fields) != 10 or fields[0] != str(len(values) + 1):
            raise line_error(
                source,
                number,
                f"{excerpt(line)} is not word {len(values) + 1} of a CoNLL-U sentence; "
                "write its number, then nine more columns, with tabs between them",
            )
        if column > 1 and fields[column] == "_":
            raise line_error(
                source, number, f"column {column + 1} has no tag; choose another corpus format"
            )
        if not values:
            first = number
        values.append(fields[column])
    if values:
        yield first, values
