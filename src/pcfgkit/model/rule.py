"""One rule, as users read and write it."""

import re
from typing import NamedTuple

UNPRINTABLE = r"\0\n\r\ud800-\udfff"
"""The characters that a line of UTF-8 text cannot hold, for use in a pattern's brackets."""

_NEEDS_ESCAPES = re.compile(f"[{UNPRINTABLE}]")
_SPECIAL_IN_WORD = re.compile(rf"([{UNPRINTABLE}])|['\\]")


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
        return " ".join([self.parent, "->", *map(str, self.children)])
