"""What `.lt` and `.gr` share: a rule per line, in which a symbol that is no parent is a word."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import compress

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats.lines import excerpt, line_error, lines_of
from pcfgkit.formats.spelling import parent_names, spelled_rules
from pcfgkit.model.arrays import Floats
from pcfgkit.model.builder import TableBuilder
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable

Row = tuple[Sequence[str], float, float]
"""A rule's parent and children in one sequence, its weight and its pseudo-count."""

_UNWRITABLE = re.compile(r"[ \t\n\r\f\v\0\ud800-\udfff]|\A\Z")


def read_rows(
    text: str, source: str, read_line: Callable[[str], Row | None]
) -> tuple[RuleTable, Floats, Floats]:
    """The table, weights and pseudo-counts of the lines that `read_line` finds a rule on."""
    builder = TableBuilder()
    for number, line in enumerate(lines_of(text), 1):
        try:
            row = read_line(line)
        except FormatError as problem:
            raise line_error(source, number, problem) from None
        if row:
            names, weight, pseudocount = row
            builder.add_codes(tuple(map(builder.nonterminal, names)), weight, pseudocount)
    table, weights, pseudocounts = builder.build()
    table = _with_words(table)
    _warn_of_joined_symbols(table, source)
    return table, weights, pseudocounts


def _warn_of_joined_symbols(table: RuleTable, source: str) -> None:
    """Text pasted from a web page has no-break spaces, which silently make `NP VP` one word."""
    for word in table.words:
        if not table.nonterminal_index.keys().isdisjoint(word.split()):
            logging.getLogger("pcfgkit").warning(
                "%s: %s is read as one word; separate symbols with ordinary spaces",
                source,
                excerpt(word),
            )
            return


def _with_words(table: RuleTable) -> RuleTable:
    """The table in which each nonterminal that has no rules has become a word."""
    names = table.nonterminals
    is_parent = np.bincount(table.parents, minlength=len(names)) > 0
    codes = np.where(is_parent, np.cumsum(is_parent) - 1, ~(np.cumsum(~is_parent) - 1))
    return RuleTable(
        list(compress(names, is_parent)),
        list(compress(names, ~is_parent)),
        codes[table.parents],
        table.offsets,
        codes[table.children],
    )


def obstacle(grammar: Grammar) -> str | None:
    """Why the grammar's symbols would not read back without quotes, if they would not."""
    parents = parent_names(grammar.table)
    for name in (*grammar.nonterminals, *grammar.words):
        if _UNWRITABLE.search(name):
            return f"the symbol {name!r} is empty, or holds a space or an unprintable character"
    for word in grammar.words:
        if word in parents:
            return f"{word!r} is both a word and a nonterminal, and the format has no quotes"
    for name in grammar.nonterminals:
        if name not in parents:
            return f"the nonterminal {name!r} has no rules, so it would be read back as a word"
    return None


def written_rows(grammar: Grammar, start_first: bool) -> Iterator[tuple[str, str, float, float]]:
    """Each rule's parent, children, weight and pseudo-count.

    With `start_first`, the start symbol's first rule moves to the top to say which symbol it is.
    """
    table = grammar.table
    first = int(np.argmax(table.parents == grammar.start_index)) if start_first else 0
    rule = grammar.rules[first]
    yield rule.parent, " ".join(name for name, _ in rule.children), rule.weight, rule.pseudocount
    rules = spelled_rules(table, table.nonterminals, table.words)
    rows = zip(rules, grammar.weights.tolist(), grammar.pseudocounts.tolist(), strict=True)
    for index, ((parent, children), weight, pseudocount) in enumerate(rows):
        if index != first:
            yield parent, children, weight, pseudocount
