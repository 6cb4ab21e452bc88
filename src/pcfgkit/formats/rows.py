"""What the formats with a rule per line and no quotes share."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats.lines import line_error, lines_of
from pcfgkit.formats.spelling import spelled_rules
from pcfgkit.model.builder import TableBuilder
from pcfgkit.model.corpus import words_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable

Row = tuple[Sequence[str], float, float]
"""A rule's parent and children in one sequence, its weight and its pseudo-count."""
Split = Callable[[str], Sequence[str]]

ROOT = "ROOT"
NO_PSEUDOCOUNTS = "the format has no place for pseudo-counts"

_UNWRITABLE = re.compile(r"[ \t\n\r\f\v\0\ud800-\udfff]|\A\Z")
_OTHER_SPACES = "\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


def splitter_for(text: str) -> Split:
    """`words_of`, or the quicker `str.split` if the two agree on this text."""
    return words_of if any(space in text for space in _OTHER_SPACES) else str.split


def add_rows(
    builder: TableBuilder,
    text: str,
    source: str,
    read_line: Callable[[str], Row | None],
    code_of: Callable[[str], int],
) -> None:
    """Add the rule of each line on which `read_line` finds one."""
    add = builder.add_codes
    for number, line in enumerate(lines_of(text), 1):
        try:
            row = read_line(line)
        except FormatError as problem:
            raise line_error(source, number, problem) from None
        if row:
            names, weight, pseudocount = row
            add(map(code_of, names), weight, pseudocount)


def root_or(start: str | None, table: RuleTable) -> str | None:
    """The given start symbol, or else ROOT if it has rules."""
    if start is None and np.any(table.parents == table.nonterminal_index.get(ROOT, -1)):
        return ROOT
    return start


def root_obstacle(grammar: Grammar) -> str | None:
    if root_or(None, grammar.table) in (None, grammar.start):
        return None
    return f"it would be read back with the start symbol {ROOT!r}, not {grammar.start!r}"


def spelling_obstacle(names: Iterable[str]) -> str | None:
    for name in filter(_UNWRITABLE.search, names):
        return f"the symbol {name!r} is empty, or holds a space or an unprintable character"
    return None


def written_rows(
    grammar: Grammar, start_first: bool, word_mark: str = ""
) -> Iterator[tuple[str, str, float, float]]:
    """Each rule's parent, children, weight and pseudo-count.

    With `start_first`, the start symbol's first rule moves to the top to say which symbol it is.
    """
    table = grammar.table
    first = int(np.argmax(table.parents == grammar.start_index)) if start_first else 0
    rule = grammar.rules[first]
    spelled = " ".join(word_mark * is_word + name for name, is_word in rule.children)
    yield rule.parent, spelled, rule.weight, rule.pseudocount
    rules = spelled_rules(table, table.nonterminals, [word_mark + word for word in table.words])
    rows = zip(rules, grammar.weights.tolist(), grammar.pseudocounts.tolist(), strict=True)
    for index, ((parent, children), weight, pseudocount) in enumerate(rows):
        if index != first:
            yield parent, children, weight, pseudocount
