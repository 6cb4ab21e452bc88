"""Minh-Thang Luong's earleyx grammars: `[pseudo-count] Parent->[Child _word] : weight`."""

from collections.abc import Iterator
from functools import partial

from pcfgkit.errors import FormatError
from pcfgkit.formats import rows
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.numbers import read_number, read_weight
from pcfgkit.model.builder import Codes, TableBuilder
from pcfgkit.model.grammar import Grammar

_WORD_MARK = "_"


def read(text: str, source: str, start: str | None) -> Grammar:
    builder = TableBuilder()

    def code_of(token: str) -> int:
        return builder.word(token[1:]) if token[0] == _WORD_MARK else builder.nonterminal(token)

    read_line = partial(_read_line, rows.splitter_for(text))
    rows.add_rows(builder, text, source, read_line, Codes(code_of).__getitem__)
    table, weights, pseudocounts = builder.build()
    return Grammar(table, weights, pseudocounts, rows.root_or(start, table))


def _read_line(split: rows.Split, line: str) -> rows.Row | None:
    parent, _, right = line.partition("->[")
    body, _, weight = right.rpartition("] : ")
    if body and parent.isidentifier() and parent[0] != _WORD_MARK and "#" not in weight:
        return split(f"{parent} {body}"), read_weight(weight), 0.0  # As most lines are.
    left, arrow, right = line.partition("->")
    head = split(left)
    if not (head or arrow) or (head and head[0][0] == "#" and not line.startswith("#->")):
        return None
    body, _, tail = right.rpartition("]")
    body, tail = body.lstrip(), tail.lstrip()
    if not (0 < len(head) < 3 and body[:1] == "[" and tail[:1] == ":") or head[-1][0] == _WORD_MARK:
        raise FormatError(
            f"{excerpt(line)} is not a rule; write `[pseudo-count] Parent->[Child _word] : weight`"
        )
    pseudocount = read_number(head[0], "pseudo-count") if len(head) == 2 else 0.0
    return [head[-1], *split(body[1:])], read_weight(tail[1:].partition("#")[0]), pseudocount


def obstacle(grammar: Grammar) -> str | None:
    for name in grammar.nonterminals:
        if name.startswith((_WORD_MARK, "\ufeff")) or "->" in name:
            return f"the nonterminal {name!r} would be read back as a word or an arrow"
        if name.startswith("#") and name != "#":
            return f"the # in the symbol {name!r} would start a comment"
    names = (*grammar.nonterminals, *grammar.words)
    return rows.root_obstacle(grammar) or rows.spelling_obstacle(names)


def write(grammar: Grammar) -> Iterator[str]:
    written = rows.written_rows(grammar, grammar.start != rows.ROOT, _WORD_MARK)
    for parent, children, weight, pseudocount in written:
        bias = f"{pseudocount!r} " if pseudocount else ""
        yield f"{bias}{parent}->[{children}] : {weight!r}"
