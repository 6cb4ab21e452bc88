"""Collects rules one at a time into arrays."""

import numpy as np

from pcfgkit.model.arrays import Floats
from pcfgkit.model.rule import Rule
from pcfgkit.model.table import RuleTable


class TableBuilder:
    """Numbers symbols and rules in order of appearance. A repeated rule adds to the first."""

    def __init__(self) -> None:
        self._nonterminals: dict[str, int] = {}
        self._words: dict[str, int] = {}
        self._rules: dict[tuple[int, ...], int] = {}
        self._weights: list[float] = []
        self._pseudocounts: list[float] = []

    def nonterminal(self, name: str) -> int:
        """The child code of a nonterminal."""
        return self._nonterminals.setdefault(name, len(self._nonterminals))

    def word(self, name: str) -> int:
        """The child code of a word."""
        return ~self._words.setdefault(name, len(self._words))

    def add_codes(self, codes: tuple[int, ...], weight: float, pseudocount: float = 0.0) -> None:
        """Add the rule whose parent has the first code and whose children have the rest."""
        index = self._rules.setdefault(codes, len(self._weights))
        if index == len(self._weights):
            self._weights.append(weight)
            self._pseudocounts.append(pseudocount)
        else:
            self._weights[index] += weight
            self._pseudocounts[index] += pseudocount

    def add(self, rule: Rule) -> None:
        parent = self.nonterminal(rule.parent)
        children = (
            self.word(name) if is_word else self.nonterminal(name)
            for name, is_word in rule.children
        )
        self.add_codes((parent, *children), rule.weight, rule.pseudocount)

    def build(self) -> tuple[RuleTable, Floats, Floats]:
        """The table, with its rules' weights and pseudo-counts."""
        table = RuleTable(
            list(self._nonterminals),
            list(self._words),
            parents=[codes[0] for codes in self._rules],
            offsets=np.cumsum([0, *(len(codes) - 1 for codes in self._rules)]),
            children=[code for codes in self._rules for code in codes[1:]],
        )
        return table, np.array(self._weights, float), np.array(self._pseudocounts, float)
