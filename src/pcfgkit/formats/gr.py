"""Jason Eisner's `.gr` grammars: weight, parent and children, separated by tabs."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from pcfgkit.errors import FormatError
from pcfgkit.formats import rows, unquoted
from pcfgkit.formats.lines import excerpt, lines_of
from pcfgkit.formats.numbers import read_weight
from pcfgkit.formats.spelling import ARROWS
from pcfgkit.model.grammar import Grammar


def read(text: str, source: str, start: str | None) -> Grammar:
    read_line = partial(_read_line, rows.splitter_for(text), cache(partial(_parents, text)))
    table, weights, _ = unquoted.read_rows(text, source, read_line)
    return Grammar(table, weights, start=rows.root_or(start, table))


def _parents(text: str) -> set[str]:
    lines = (line.split(None, 2) for line in lines_of(text))
    return {fields[1] for fields in lines if len(fields) > 1 and fields[0][0] != "#"}


def _comment_start(line: str, parents: Callable[[], set[str]]) -> int:
    """A # that touches a symbol may be a part of it, as in the note C#."""
    for match in re.finditer(r"(?<!\S)([^\s#]*+)#(\S*+)", line):
        field, before, after = match[0], match[1], match[2]
        if not before or (before in parents() and field not in parents()):
            return match.end(1)
        is_last = line[match.end() :].lstrip()[:1] in ("", "#")
        if field not in parents() and not (is_last and (not after or len(before) == 1)):
            raise FormatError(
                f"the # in {excerpt(field)} may start a comment or belong to the word; "
                "put a space before a comment, or write the grammar with arrows and quotes"
            )
    return len(line)


def _read_line(split: rows.Split, parents: Callable[[], set[str]], line: str) -> rows.Row | None:
    rule = line[: _comment_start(line, parents)] if "#" in line else line
    fields = split(rule)
    if not fields:
        return None
    if len(fields) < 3 and rule != line:
        raise FormatError(
            f"# starts a comment, which leaves {excerpt(line)} with no children; "
            "rename the symbol, or put the comment on a line of its own"
        )
    if len(fields) < 2 or ("\t" not in rule and ARROWS.intersection(fields[1:3])):
        raise FormatError(
            f"{excerpt(line)} is not a rule; write weight, parent and children, separated by tabs"
        )
    return fields[1:], read_weight(fields[0]), 0.0


def obstacle(grammar: Grammar) -> str | None:
    if grammar.pseudocounts.any():
        return rows.NO_PSEUDOCOUNTS
    for name in (*grammar.nonterminals, *grammar.words):
        if "#" in name:
            return f"the # in the symbol {name!r} would start a comment"
    return rows.root_obstacle(grammar) or unquoted.obstacle(grammar)


def write(grammar: Grammar) -> Iterator[str]:
    for parent, children, weight, *_ in rows.written_rows(grammar, grammar.start != rows.ROOT):
        yield f"{weight!r}\t{parent}\t{children}"
