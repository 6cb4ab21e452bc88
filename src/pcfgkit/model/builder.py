"""Collects rules one at a time into arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import compress, count

import numpy as np

from pcfgkit.errors import GrammarError
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.constraints import Constraints
from pcfgkit.model.rule import Rule
from pcfgkit.model.table import RuleTable

Marks = dict[int, tuple[bool, str | None]]
"""For each rule that is frozen or tied, whether it is frozen, and its tie."""


class Codes(dict[str, int]):
    """The child code of each spelling, asked of `code_of` the first time."""

    def __init__(self, code_of: Callable[[str], int]) -> None:
        self._code_of = code_of

    def __missing__(self, spelling: str) -> int:
        code = self[spelling] = self._code_of(spelling)
        return code


class TableBuilder:
    """Numbers symbols and rules in order of appearance. A repeated rule adds to the first."""

    def __init__(self) -> None:
        self._nonterminals = defaultdict[str, int](count().__next__)
        self._words = defaultdict[str, int](count(-1, -1).__next__)
        self.nonterminal: Callable[[str], int] = self._nonterminals.__getitem__
        """The child code of a nonterminal."""
        self.word: Callable[[str], int] = self._words.__getitem__
        """The child code of a word."""
        self._codes: list[int] = []
        self._ends: list[int] = [0]
        self._weights: list[float] = []
        self._pseudocounts: list[float] = []
        self._constrained: Marks = {}
        self.constraints: Constraints | None = None
        """Set by `build`, if there are any."""

    def add_codes(self, codes: Iterable[int], weight: float, pseudocount: float = 0.0) -> None:
        """Add the rule whose parent has the first code and whose children have the rest."""
        self._codes += codes
        self._ends.append(len(self._codes))
        self._weights.append(weight)
        self._pseudocounts.append(pseudocount)

    def add(self, rule: Rule) -> None:
        parent = self.nonterminal(rule.parent)
        children = (
            self.word(name) if is_word else self.nonterminal(name)
            for name, is_word in rule.children
        )
        self.add_codes((parent, *children), rule.weight, rule.pseudocount)
        if rule.frozen or rule.tie is not None:
            self._constrained[len(self._weights) - 1] = rule.frozen, rule.tie

    def names(self) -> tuple[list[str], list[str]]:
        """The nonterminals and the words."""
        return list(self._nonterminals), list(self._words)

    def build(self) -> tuple[RuleTable, Floats, Floats]:
        """The table, with its rules' weights and pseudo-counts."""
        codes, ends = np.array(self._codes, np.int64), np.array(self._ends)
        offsets, children = ends - np.arange(len(ends)), np.delete(codes, ends[:-1])
        table, weights, pseudocounts, self.constraints = without_repeats(
            RuleTable(*self.names(), codes[ends[:-1]], offsets, children),
            np.array(self._weights, float),
            np.array(self._pseudocounts, float),
            self._constrained,
        )
        return table, weights, pseudocounts


def without_repeats(
    table: RuleTable, weights: Floats, pseudocounts: Floats, constrained: Marks
) -> tuple[RuleTable, Floats, Floats, Constraints | None]:
    """The same rules, with each repeat added to its first copy."""
    first = table.first_copies()
    kept = first == np.arange(len(first))
    constraints = None
    if constrained:
        marks = [constrained.get(rule, (False, None)) for rule in range(len(first))]
        for rule in np.flatnonzero(~kept).tolist():
            if marks[rule] != marks[first[rule]]:
                raise GrammarError(
                    f"the copies of {Rule(*table[rule])} are frozen or tied differently; "
                    "write the rule once"
                )
        constraints = Constraints.of(kept.sum(), *zip(*compress(marks, kept), strict=True))
    if not kept.all():
        table = table.only(np.flatnonzero(kept))
        weights, pseudocounts = (
            sum_by(first, each, len(first))[kept] for each in (weights, pseudocounts)
        )
    return table, weights, pseudocounts, constraints
