"""CoNLL-U, CoNLL-U Plus and CoNLL-X: a word per line, and a blank line after each sentence."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice

from pcfgkit.formats.lines import excerpt, line_error
from pcfgkit.model.tagged import Tagged

COLUMNS = {"conllu-words": 1, "conllu-tags": 3, "conllu-xpos": 4}

_STANDARD = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
_DECLARATION = re.compile(r"#\s*global\.columns\s*=(.*)")
_WORD_ROW = re.compile(r"\d+(?:\t[^\t]+){5}\t(?:\d+|_)(?:\t[^\t]+){3}")
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")


def looks_like_conllu(lines: Iterable[str]) -> bool:
    rows = (row for row in map(str.strip, lines) if row and not _is_comment(row))
    return any(_WORD_ROW.fullmatch(row) or _DECLARATION.match(row) for row in islice(rows, 5))


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not _DECLARATION.match(line)


def read_column(lines: Iterable[str], column: int, source: str) -> Iterator[tuple[int, Tagged]]:
    """Each sentence's first line and one column, without multiword tokens and empty nodes.

    `column` counts the ten standard columns. CoNLL-U Plus declares where that one is. Words come
    with their XPOS and UPOS tags.
    """
    name, width = _STANDARD[column], len(_STANDARD)
    id_column: int | None = 0
    first, tag_columns = 0, _tag_columns(_STANDARD, name)
    values: list[str] = []
    tags: list[tuple[str, ...]] = []
    for number, line in enumerate(map(str.strip, lines), 1):
        fields = line.split("\t")
        if line.startswith("#") and (declared := _DECLARATION.match(line)):
            names = declared[1].upper().split()
            if name not in names:
                problem = f"global.columns has no {name}; add it, or choose another corpus format"
                raise line_error(source, number, problem)
            column, width = names.index(name), len(names)
            tag_columns = _tag_columns(names, name)
            id_column = names.index("ID") if "ID" in names else None
            continue
        # Where ID is not the first column, a word too can start with #.
        if line.startswith("#") and (id_column == 0 or len(fields) != width or line[1:2] == " "):
            continue
        expected = str(len(values) + 1)
        found = expected if id_column is None else "".join(fields[id_column : id_column + 1])
        if values and (found == "1" or (not line and id_column is None)):
            yield first, Tagged(values, tuple(tags))
            values, tags, expected = [], [], "1"
        if not line or (found != expected and _NOT_A_WORD.fullmatch(found)):
            continue
        if len(fields) != width or found != expected:
            raise line_error(
                source,
                number,
                f"{excerpt(line)} is not word {expected} of a CoNLL-U sentence; "
                f"number the words in order, and write {width} columns with tabs between them",
            )
        if name != "FORM" and fields[column] == "_":
            raise line_error(
                source, number, f"column {column + 1} has no tag; choose another corpus format"
            )
        if not values:
            first = number
        values.append(sys.intern(fields[column]))
        tags.append(tuple(sys.intern(fields[at]) for at in tag_columns if fields[at] != "_"))
    if values:
        yield first, Tagged(values, tuple(tags))


def _tag_columns(names: list[str], read: str) -> list[int]:
    return [names.index(name) for name in ("XPOS", "UPOS") if name in names and read == "FORM"]
