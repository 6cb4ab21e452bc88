"""A grammar's structure: its symbols and rules, without weights."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.model.arrays import Ints, frozen_copy, row_of_each
from pcfgkit.model.rule import Symbol


class RuleTable:
    """Distinct rules as arrays, so that a million rules are not a million objects.

    Rule r rewrites `nonterminals[parents[r]]` as `children[offsets[r]:offsets[r + 1]]`, in which
    a code c ≥ 0 stands for `nonterminals[c]` and a code c < 0 for `words[~c]`.

    Grammars that differ only in their weights share one table, and so one compiled plan.
    """

    def __init__(
        self,
        nonterminals: Sequence[str],
        words: Sequence[str],
        parents: ArrayLike,
        offsets: ArrayLike,
        children: ArrayLike,
    ) -> None:
        self.nonterminals = tuple(nonterminals)
        self.words = tuple(words)
        self.parents = frozen_copy(parents, np.int64)
        self.offsets = frozen_copy(offsets, np.int64)
        self.children = frozen_copy(children, np.int64)
        self.plans: dict[object, Any] = {}
        """What has been compiled from this table, kept here so that it lives exactly as long."""

    def __reduce__(self) -> tuple[Any, ...]:
        return RuleTable, (self.nonterminals, self.words, self.parents, self.offsets, self.children)

    def __len__(self) -> int:
        return len(self.parents)

    def __iter__(self) -> Iterator[tuple[str, tuple[Symbol, ...]]]:
        symbols = [self.symbols[code] for code in self.children.tolist()]
        spans = pairwise(self.offsets.tolist())
        for parent, (start, end) in zip(self.parents.tolist(), spans, strict=True):
            yield self.nonterminals[parent], tuple(symbols[start:end])

    def __getitem__(self, rule: int) -> tuple[str, tuple[Symbol, ...]]:
        codes = self.children[self.offsets[rule] : self.offsets[rule + 1]].tolist()
        return self.nonterminals[self.parents[rule]], tuple(self.symbols[code] for code in codes)

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        """The symbol of each child code: negative codes index the words from the end."""
        words = (Symbol(word, is_word=True) for word in reversed(self.words))
        return (*map(Symbol, self.nonterminals), *words)

    @cached_property
    def lengths(self) -> Ints:
        """The number of children of each rule."""
        return frozen_copy(np.diff(self.offsets), np.int64)

    @cached_property
    def rule_of_child(self) -> Ints:
        """The rule that each entry of `children` belongs to."""
        return frozen_copy(row_of_each(self.lengths), np.int64)

    @cached_property
    def nonterminal_index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.nonterminals)}

    @cached_property
    def word_index(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}
