"""Mark Johnson's `.lt` grammars: `[weight [pseudo-count]] Parent --> Child ...`."""

import logging
import re
from collections.abc import Iterable, Iterator

import numpy as np

from pcfgkit.errors import FormatError
from pcfgkit.formats import rows, unquoted
from pcfgkit.formats.lines import excerpt, lines_of
from pcfgkit.formats.numbers import read_number, read_weight
from pcfgkit.formats.spelling import ARROWS
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.grammar import Grammar

ARROW = "-->"
PSEUDOCOUNT_FIRST = "lt-pseudocount-first"
"""The name of the format `[pseudo-count [weight]] Parent --> Child ...`."""

_log = logging.getLogger("pcfgkit")
# A `#` that is a parent, or a first or last child, is no comment; nor then is any other.
_HASH_AS_SYMBOL = re.compile(
    r"(?:[ \t]*+[^\s#]\S*+[ \t]++){0,2}[ \t]*+(?:#[ \t]+-->|\S++[ \t]+-->[ \t]+#(?!\S))"
    r"|[ \t]*+[^\s#].*[ \t]#[ \t]*$"
)


def read(
    text: str,
    source: str,
    start: str | None,
    pseudocount_first: bool = False,
    default_pseudocount: float = 0.0,
) -> Grammar:
    reader = _LineReader(text, pseudocount_first, default_pseudocount)
    grammar = Grammar(*unquoted.read_rows(text, source, reader.read), start=start)
    if reader.commented_line:
        _log.warning(
            "%s: # is taken to start a comment, as in %s; if it is a symbol, give it a rule",
            source,
            excerpt(reader.commented_line),
        )
    if not pseudocount_first and _looks_pseudocount_first(grammar, reader.arrow_places):
        _log.warning(
            "%s: the first number is read as the weight, but here it looks like a pseudo-count; "
            "if it is one, pass format=%r (CLI: --format %s; for `pcfgkit io`, "
            "first pass that to `pcfgkit convert`)",
            *(source, PSEUDOCOUNT_FIRST, PSEUDOCOUNT_FIRST),
        )
    return grammar


def _has_hash_symbol(lines: Iterable[str]) -> bool:
    return any(_HASH_AS_SYMBOL.match(line) for line in lines if "#" in line)


class _LineReader:
    def __init__(self, text: str, pseudocount_first: bool, default_pseudocount: float) -> None:
        self._default_pseudocount = default_pseudocount
        self.arrow_places: set[int] = set()
        self.commented_line = ""
        self._split = rows.splitter_for(text)
        self._pseudocount_first = pseudocount_first
        self._has_comments = "#" in text and not _has_hash_symbol(lines_of(text))

    def read(self, line: str) -> rows.Row | None:
        fields = self._split(line)
        if not fields or (fields[0][0] == "#" and ARROW not in fields[1:2]):
            return None
        if self._has_comments and "#" in fields:
            fields, self.commented_line = fields[: fields.index("#")], self.commented_line or line
        try:
            arrow = fields.index(ARROW)
        except ValueError:
            arrow = next((index for index, field in enumerate(fields) if field in ARROWS), 0)
        if not 1 <= arrow <= 3:
            raise FormatError(
                f"{excerpt(line)} is not a rule; write `[weight [pseudo-count]] Parent --> "
                "Child ...` with spaces around the arrow"
            )
        self.arrow_places.add(arrow)
        weight_at, pseudocount_at = (1, 0) if self._pseudocount_first else (0, 1)
        numbers = arrow - 1
        return (
            (fields[numbers], *fields[arrow + 1 :]),
            read_weight(fields[weight_at]) if weight_at < numbers else 1.0,
            read_number(fields[pseudocount_at], "pseudo-count")
            if pseudocount_at < numbers
            else self._default_pseudocount,
        )


def _looks_pseudocount_first(grammar: Grammar, arrow_places: set[int]) -> bool:
    """Whether the first numbers are no probabilities, while only some rules have one or the
    second numbers are."""

    def sum_to_one(numbers: Floats) -> bool:
        totals = sum_by(grammar.table.parents, numbers, len(grammar.nonterminals))
        return bool(np.all(np.abs(totals - 1) < 0.01))

    suspect = arrow_places == {1, 2} or sum_to_one(grammar.pseudocounts)
    return suspect and not sum_to_one(grammar.weights)


def obstacle(grammar: Grammar) -> str | None:
    if ARROW in grammar.nonterminals:
        return f"the nonterminal {ARROW!r} would be read back as the arrow"
    if "#" in grammar.words and not _has_hash_symbol(write(grammar)):
        return "the word '#' is only ever in the middle of a rule, where it would start a comment"
    return unquoted.obstacle(grammar)


def write(grammar: Grammar, pseudocount_first: bool = False) -> Iterator[str]:
    for parent, children, weight, pseudocount in rows.written_rows(grammar, start_first=True):
        if pseudocount_first:
            numbers = f"{pseudocount!r}\t{weight!r}"
        # `io` takes a parent such as -LRB- for a number unless both numbers come before it.
        elif pseudocount or parent[0] in "+-0123456789":
            numbers = f"{weight!r}\t{pseudocount!r}"
        else:
            numbers = repr(weight)
        yield f"{numbers}\t{parent} {ARROW} {children}".rstrip(" ")
