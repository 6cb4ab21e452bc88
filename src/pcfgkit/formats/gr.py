"""Jason Eisner's `.gr` grammars: weight, parent and children, separated by tabs."""

from collections.abc import Iterator

from pcfgkit.errors import FormatError
from pcfgkit.formats import unquoted
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.numbers import read_weight
from pcfgkit.model.corpus import words_of
from pcfgkit.model.grammar import Grammar

_ROOT = "ROOT"


def read(text: str, source: str, start: str | None) -> Grammar:
    table, weights, _ = unquoted.read_rows(text, source, _read_line)
    if start is None and _ROOT in table.nonterminals:
        start = _ROOT
    return Grammar(table, weights, start=start)


def _read_line(line: str) -> unquoted.Row | None:
    rule, comment, _ = line.partition("#")
    fields = words_of(rule)
    if not fields:
        return None
    if comment and len(fields) < 3:
        raise FormatError(
            f"# starts a comment, which leaves {excerpt(line)} with no children; "
            "rename the symbol, or put the comment on a line of its own"
        )
    if len(fields) < 2 or ("\t" not in rule and {"->", "-->"}.intersection(fields[1:3])):
        raise FormatError(
            f"{excerpt(line)} is not a rule; write weight, parent and children, separated by tabs"
        )
    return fields[1:], read_weight(fields[0]), 0.0


def obstacle(grammar: Grammar) -> str | None:
    if grammar.pseudocounts.any():
        return "the format has no place for pseudo-counts"
    if grammar.start != _ROOT and _ROOT in grammar.nonterminals:
        return f"it would be read back with the start symbol {_ROOT!r}, not {grammar.start!r}"
    for name in (*grammar.nonterminals, *grammar.words):
        if "#" in name:
            return f"the # in the symbol {name!r} would start a comment"
    return unquoted.obstacle(grammar)


def write(grammar: Grammar) -> Iterator[str]:
    for parent, children, weight, _ in unquoted.written_rows(grammar, grammar.start != _ROOT):
        yield f"{weight!r}\t{parent}\t{children}"
