"""One rule, as users read and write it."""

from typing import NamedTuple


class Symbol(NamedTuple):
    """A child in a rule. A word and a nonterminal may have the same name."""

    name: str
    is_word: bool = False

    def __str__(self) -> str:
        if not self.is_word:
            return self.name
        quote = '"' if "'" in self.name and '"' not in self.name else "'"
        return quote + self.name.replace(quote, quote * 2) + quote


class Rule(NamedTuple):
    """`parent -> children`, with its weight and the pseudo-count that EM adds to its count."""

    parent: str
    children: tuple[Symbol, ...]
    weight: float = 1.0
    pseudocount: float = 0.0

    def __str__(self) -> str:
        return " ".join([self.parent, "->", *map(str, self.children)])
