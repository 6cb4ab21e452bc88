"""Mark Johnson's `.lt` grammars: `[weight [pseudo-count]] Parent --> Child ...`."""

from collections.abc import Iterator

from pcfgkit.errors import FormatError
from pcfgkit.formats import unquoted
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.numbers import read_number, read_weight
from pcfgkit.model.corpus import words_of
from pcfgkit.model.grammar import Grammar

_ARROW = "-->"


def read(text: str, source: str, start: str | None) -> Grammar:
    return Grammar(*unquoted.read_rows(text, source, _read_line), start=start)


def _read_line(line: str) -> unquoted.Row | None:
    fields = words_of(line)
    if not fields or (fields[0][0] == "#" and fields[1:2] != (_ARROW,)):
        return None
    arrow = fields.index(_ARROW) if _ARROW in fields else 0
    if not 1 <= arrow <= 3:
        raise FormatError(
            f"{excerpt(line)} is not a rule; write `[weight [pseudo-count]] Parent --> Child ...` "
            "with spaces around the arrow"
        )
    weight = read_weight(fields[0]) if arrow > 1 else 1.0
    pseudocount = read_number(fields[1], "pseudo-count") if arrow > 2 else 0.0
    return (fields[arrow - 1], *fields[arrow + 1 :]), weight, pseudocount


def obstacle(grammar: Grammar) -> str | None:
    if _ARROW in grammar.nonterminals:
        return f"the nonterminal {_ARROW!r} would be read back as the arrow"
    return unquoted.obstacle(grammar)


def write(grammar: Grammar) -> Iterator[str]:
    for parent, children, weight, pseudocount in unquoted.written_rows(grammar, start_first=True):
        # `io` takes a parent such as -LRB- for a number unless both numbers come before it.
        bias = f"{pseudocount!r}\t" if pseudocount or parent[0] in "+-0123456789" else ""
        yield f"{weight!r}\t{bias}{parent} {_ARROW} {children}".rstrip(" ")
