"""Jason Eisner's `.gr` grammars: weight, parent and children, separated by tabs."""

from collections.abc import Iterator
from functools import partial

from pcfgkit.errors import FormatError
from pcfgkit.formats import rows, unquoted
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.numbers import read_weight
from pcfgkit.formats.spelling import ARROWS
from pcfgkit.model.grammar import Grammar


def read(text: str, source: str, start: str | None) -> Grammar:
    read_line = partial(_read_line, rows.splitter_for(text))
    table, weights, _ = unquoted.read_rows(text, source, read_line)
    return Grammar(table, weights, start=rows.root_or(start, table))


def _read_line(split: rows.Split, line: str) -> rows.Row | None:
    rule, comment, _ = line.partition("#")
    fields = split(rule)
    if not fields:
        return None
    if comment and len(fields) < 3:
        raise FormatError(
            f"# starts a comment, which leaves {excerpt(line)} with no children; "
            "rename the symbol, or put the comment on a line of its own"
        )
    if len(fields) < 2 or ("\t" not in rule and set(ARROWS).intersection(fields[1:3])):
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
