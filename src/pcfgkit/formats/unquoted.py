"""What `.lt` and `.gr` share: a rule per line, in which a symbol that is no parent is a word."""

import logging
from collections.abc import Callable
from itertools import filterfalse

from pcfgkit.formats import rows
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.spelling import parent_names
from pcfgkit.model.arrays import Floats
from pcfgkit.model.builder import TableBuilder
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable


def read_rows(
    text: str, source: str, read_line: Callable[[str], rows.Row | None]
) -> tuple[RuleTable, Floats, Floats]:
    """The table, weights and pseudo-counts of the lines that `read_line` finds a rule on."""
    builder = TableBuilder()
    rows.add_rows(builder, text, source, read_line, builder.nonterminal)
    table, weights, pseudocounts = builder.build()
    table = with_words(table)
    _warn_of_joined_symbols(table, source)
    return table, weights, pseudocounts


def _warn_of_joined_symbols(table: RuleTable, source: str) -> None:
    """Text pasted from a web page has no-break spaces, which silently make `NP VP` one word."""
    for word in filterfalse(str.isprintable, table.words):
        if not table.nonterminal_index.keys().isdisjoint(word.split()):
            logging.getLogger("pcfgkit").warning(
                "%s: %s is read as one word; separate symbols with ordinary spaces",
                source,
                excerpt(word),
            )
            return


def with_words(table: RuleTable) -> RuleTable:
    """The table in which each nonterminal that has no rules has become a word."""
    names, is_parent = table.nonterminals, parent_names(table).__contains__
    return table.over([*filter(is_parent, names)], [*filterfalse(is_parent, names)])


def obstacle(grammar: Grammar) -> str | None:
    """Why the grammar's symbols would not read back without quotes, if they would not."""
    parents = parent_names(grammar.table)
    if problem := rows.spelling_obstacle((*grammar.nonterminals, *grammar.words)):
        return problem
    for word in grammar.words:
        if word in parents:
            return f"{word!r} is both a word and a nonterminal, and the format has no quotes"
    for name in grammar.nonterminals:
        if name not in parents:
            return f"the nonterminal {name!r} has no rules, so it would be read back as a word"
    return None
