"""The lines of the three files."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from pcfgkit.errors import FormatError, LimitError
from pcfgkit.formats import rows
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.numbers import read_weight
from pcfgkit.formats.spelling import ARROWS

MOST_SUBSTATES = 4096

_Line = TypeVar("_Line")
_SUBSTATE = re.compile(r"(.+)_(\d{1,9})", re.ASCII | re.DOTALL)
_ENTRY = re.compile(r"(\S+)\s+(\S.*?)\s+\[([^\[\]]+)\]", re.ASCII)
_SPLITS = re.compile(r"(\S+)\s+(\d+|\([\d\s()]+\))", re.ASCII)
_SPLIT_TOKEN = re.compile(r"\(\s*\d*|\)|\d+")


class Substate(NamedTuple):
    label: str
    number: int


class Entry(NamedTuple):
    tag: str
    word: str
    weights: list[float]  # One per substate.


def read_lines(text: str, source: str, read_line: Callable[[str], _Line]) -> Iterator[_Line]:
    for number, line in enumerate(lines_of(text), 1):
        if line := line.strip(" \t"):
            try:
                yield read_line(line)
            except FormatError as problem:
                if line[0] != "#":  # It is also a tag, so only a bad line is a comment.
                    raise line_error(source, number, problem) from None


def read_substate(name: str) -> Substate:
    if not (match := _SUBSTATE.fullmatch(name)):
        raise FormatError(f"the symbol {excerpt(name)} has no substate; write it like NP_0")
    _check_size(match[1], int(match[2]) + 1)
    return Substate(match[1], int(match[2]))


def read_rule(
    split: rows.Split, code_of: Callable[[str], int], line: str
) -> tuple[list[int], float]:
    fields = split(line)
    if len(fields) not in (4, 5) or fields[1] not in ARROWS:
        raise FormatError(f"{excerpt(line)} is not a rule; write it like `S_0 -> NP_1 VP_0 0.5`")
    weight = read_weight(fields[-1])
    return [code_of(fields[0]), *map(code_of, fields[2:-1])], weight


def read_entry(line: str) -> Entry:
    if not (match := _ENTRY.fullmatch(line)):
        raise FormatError(
            f"{excerpt(line)} is not a lexicon entry; write it like `NN owl [0.5, 0.25]`"
        )
    weights = [*map(read_weight, match[3].split(","))]
    _check_size(match[1], len(weights))
    return Entry(match[1], match[2], weights)


def read_splits(line: str) -> tuple[str, list[str]]:
    """A label, and the side that each of its substates took at the splits that were kept."""
    match = _SPLITS.fullmatch(line)
    # For each open bracket, its children; for each child, the path of each of its leaves.
    nodes: list[list[list[tuple[int, str]]]] = [[]]
    for token in _SPLIT_TOKEN.findall(match[2]) if match else ():
        if token[0] == "(":
            nodes.append([])
        elif token != ")":
            nodes[-1].append([(int(token[:9]), "")])
        elif len(nodes) > 1 and len(nodes[-1]) in (1, 2):
            children = nodes.pop()
            sides = zip(["0", "1"] if children[1:] else [""], children, strict=True)
            nodes[-1].append([(leaf, side + path) for side, each in sides for leaf, path in each])
        else:
            match = None
            break
    if match and len(nodes) == len(nodes[0]) == 1:
        leaves = sorted(nodes[0][0])
        if [leaf for leaf, _ in leaves] == [*range(len(leaves))]:
            return match[1], [path for _, path in leaves]
    raise FormatError(
        f"{excerpt(line)} is not a tree of splits; write it like `NP (0 (0 0 1) (1 2))`"
    )


def _check_size(label: str, size: int) -> None:
    if size > MOST_SUBSTATES:
        raise LimitError(
            f"{excerpt(label)} has {size:,} substates, and the limit is {MOST_SUBSTATES:,}; "
            "export a grammar of fewer cycles"
        )
