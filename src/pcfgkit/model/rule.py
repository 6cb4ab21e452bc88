"""One rule, as users read and write it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import NamedTuple

from pcfgkit.errors import GrammarError, UsageError

UNPRINTABLE = r"\0\n\r\ud800-\udfff"
"""The characters that a line of UTF-8 text cannot hold, for use in a pattern's brackets."""

_NEEDS_ESCAPES = re.compile(f"[{UNPRINTABLE}]")
_SPECIAL_IN_WORD = re.compile(rf"([{UNPRINTABLE}])|['\\]")
_NUMBER = (float, int, Real)  # The first two are far quicker to check.
_REMEDY = "pass a list like [Rule('S', ('NP', 'VP'), 0.5)], or pass text to Grammar.from_string"


def spell_word(word: str) -> str:
    """A word in quotes, as `.pcfg` files have it."""
    if _NEEDS_ESCAPES.search(word) or ("'" in word and '"' in word):
        return f"$'{_SPECIAL_IN_WORD.sub(escape, word)}'"
    return f'"{word}"' if "'" in word or not word else f"'{word}'"


def escape(match: re.Match[str]) -> str:
    """The matched character: by number if it is in the first group, else after a backslash."""
    return f"\\u{ord(match[1]):04x}" if match[1] else "\\" + match[0]


class Symbol(NamedTuple):
    """A child in a rule. A word and a nonterminal may have the same name."""

    name: str
    is_word: bool = False

    def __str__(self) -> str:
        return spell_word(self.name) if self.is_word else self.name


class Rule(NamedTuple):
    """`parent -> children`, with its weight and the pseudo-count that EM adds to its count."""

    parent: str
    children: tuple[Symbol, ...]
    weight: float = 1.0
    pseudocount: float = 0.0
    frozen: bool = False
    """Training leaves the weight as it is."""
    tie: str | None = None
    """Training gives rules with the same tie the same weight."""

    def __str__(self) -> str:
        return " ".join(map(str, [self.parent, "->", *self.children]))


def checked_rules(given: Iterable[Rule], nonterminals: Iterable[str] = ()) -> Iterator[Rule]:
    """The rules with a `Symbol` for each child: a plain string is a word unless it is a parent."""
    if isinstance(given, str | Rule | Mapping) or not isinstance(given, Iterable):
        raise UsageError(f"got a {type(given).__name__} for the rules; {_REMEDY}")
    rules = list(given)
    for rule in rules:
        _check(rule)
    parents = {*nonterminals, *(rule.parent for rule in rules)}
    for rule in rules:
        if all(type(child) is Symbol for child in rule.children):
            yield rule
        else:
            yield rule._replace(children=tuple(_symbol(c, rule, parents) for c in rule.children))


def _check(rule: object) -> None:
    if not isinstance(rule, Rule):
        raise UsageError(f"{rule!r:.80} is not a Rule; {_REMEDY}")
    parent, children, weight, pseudocount, frozen, _ = rule
    if not isinstance(parent, str):
        raise UsageError(f"the parent {parent!r} is not a str; give its name")
    if type(children) is not tuple and (
        isinstance(children, str | Symbol) or not isinstance(children, Sequence)
    ):
        raise UsageError(
            f"the children of {parent!r} are {children!r:.80}; "
            "give a tuple, such as ('NP', 'VP') or ('owls',)"
        )
    if not (isinstance(weight, _NUMBER) and isinstance(pseudocount, _NUMBER) and frozen in (0, 1)):
        raise UsageError(f"{rule} has {rule[2:5]}; give a weight, a pseudo-count and True or False")
    if weight < 0:
        raise GrammarError(f"{rule} has weight {weight}; use a weight of 0 or more")


def _symbol(child: object, rule: Rule, parents: set[str]) -> Symbol:
    if isinstance(child, tuple) and len(child) == 2 and isinstance(child[1], bool):
        return Symbol(*child)
    if not isinstance(child, str):
        raise UsageError(f"the child {child!r} of {rule.parent!r} is not a str or a Symbol")
    is_quoted = len(child) > 2 and child[0] == child[-1] in "'\""
    if child not in parents and (is_quoted or not child or not parents.isdisjoint(child.split())):
        raise UsageError(
            f"the child {child!r} of {rule.parent!r} is empty, quoted or several symbols; "
            "give each child bare and by itself, or write Symbol(text, is_word=True)"
        )
    return Symbol(child, child not in parents)
