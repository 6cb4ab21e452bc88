"""A grammar's structure: its symbols and rules, without weights."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.errors import LimitError
from pcfgkit.model.arrays import Ints, frozen_copy, offsets_of, ranges, row_of_each
from pcfgkit.model.rule import Symbol

MOST_RULES = 50_000_000
MOST_CHILDREN = 100_000
LONGEST_SYMBOL = 100_000


def check_rule_count(count: int) -> None:
    if count > MOST_RULES:
        raise LimitError(
            f"the grammar has {count:,} rules, and the limit is {MOST_RULES:,}; prune it"
        )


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
        self.derived: dict[Hashable, Any] = {}
        """What `per_table` has worked out, kept here so that it lives exactly as long."""
        self._check_limits()

    def _check_limits(self) -> None:
        check_rule_count(len(self))
        longest = max((*self.nonterminals, *self.words), key=len, default="")
        if len(longest) > LONGEST_SYMBOL:
            raise LimitError(
                f"the symbol that starts {longest[:40]!r} has {len(longest):,} characters, and the "
                f"limit is {LONGEST_SYMBOL:,}; look for a missing space or quote"
            )
        if self.lengths.max(initial=0) > MOST_CHILDREN:
            parent = self.nonterminals[self.parents[self.lengths.argmax()]]
            raise LimitError(
                f"a rule for {parent!r} has {self.lengths.max():,} children, and the limit is "
                f"{MOST_CHILDREN:,}; look for missing line breaks, or split the rule"
            )

    def first_copies(self) -> Ints:
        """For each rule, the first that equals it: itself, in a table fit for a grammar."""
        # Hashes clear nearly every rule; the few that share one are compared exactly.
        rng, size = np.random.default_rng(0), len(self.nonterminals) + len(self.words)
        of_symbol = rng.integers(2**63, size=size)
        of_place = rng.integers(2**63, size=self.lengths.max(initial=0))
        places = np.arange(len(self.children)) - np.repeat(self.offsets[:-1], self.lengths)
        sums = offsets_of(of_symbol[self.children] * of_place[places])
        hashes = np.diff(sums[self.offsets]) + of_symbol[self.parents]
        ordered, first = np.sort(hashes), np.arange(len(self))
        suspects = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
        seen: dict[tuple[int, bytes], int] = {}
        columns = suspects, self.parents[suspects], *self.offsets[[suspects, suspects + 1]]
        first[suspects] = [
            seen.setdefault((parent, self.children[start:end].tobytes()), rule)
            for rule, parent, start, end in zip(*(c.tolist() for c in columns), strict=True)
        ]
        return first

    def only(self, rules: Ints) -> "RuleTable":
        """These rules, over the same symbols."""
        lengths = self.lengths[rules]
        children = self.children[ranges(self.offsets[rules], lengths)]
        parents, offsets = self.parents[rules], offsets_of(lengths)
        return RuleTable(self.nonterminals, self.words, parents, offsets, children)

    def trimmed(self) -> "RuleTable":
        """The same rules, without the symbols that none of them has."""
        size, is_used = len(self.nonterminals), np.zeros(len(self.symbols), bool)
        is_used[self.parents] = is_used[self.children] = True
        nonterminals = [*compress(self.nonterminals, is_used[:size].tolist())]
        return self.over(nonterminals, [*compress(self.words, is_used[size:][::-1].tolist())])

    def over(self, nonterminals: Sequence[str], words: Sequence[str]) -> "RuleTable":
        """The same rules, numbered by other lists, in which a nonterminal may now be a word."""
        of_word = {word: ~index for index, word in enumerate(words)}
        of_name = of_word | {name: index for index, name in enumerate(nonterminals)}
        old = [*map(of_name.get, self.nonterminals), *map(of_word.get, reversed(self.words))]
        codes = np.array([code or 0 for code in old], np.int64)
        return RuleTable(
            nonterminals, words, codes[self.parents], self.offsets, codes[self.children]
        )

    def plus(self, other: "RuleTable") -> "RuleTable":
        """These rules and then the other's."""
        nonterminals = [*dict.fromkeys(self.nonterminals + other.nonterminals)]
        other = other.over(nonterminals, [*dict.fromkeys(self.words + other.words)])
        return RuleTable(
            nonterminals,
            other.words,
            np.append(self.parents, other.parents),
            offsets_of(np.append(self.lengths, other.lengths)),
            np.append(self.children, other.children),
        )

    def code_of(self, symbol: Symbol) -> int | None:
        if not symbol.is_word:
            return self.nonterminal_index.get(symbol.name)
        return ~self.word_index[symbol.name] if symbol.name in self.word_index else None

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
