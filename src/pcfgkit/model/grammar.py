"""A weighted context-free grammar."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.errors import GrammarError, UsageError
from pcfgkit.model.arrays import Floats, frozen_copy, sum_by
from pcfgkit.model.builder import TableBuilder
from pcfgkit.model.constraints import Constraints
from pcfgkit.model.rule import Rule, checked_rules
from pcfgkit.model.table import RuleTable

if TYPE_CHECKING:
    from pcfgkit.formats.dense import DenseArrays

# Sums this close to 1 differ from it only by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Grammar:
    """Rules, their weights and a start symbol. Immutable: methods return new grammars.

    Weights are finite, not negative, and used as written; they need not sum to 1.
    """

    table: RuleTable
    weights: Floats
    pseudocounts: Floats
    start: str
    constraints: Constraints

    def __init__(
        self,
        table: RuleTable,
        weights: ArrayLike = (),
        pseudocounts: ArrayLike | None = None,
        start: str | None = None,
        constraints: Constraints | None = None,
    ) -> None:
        if not isinstance(table, RuleTable):
            raise UsageError(
                f"got a {type(table).__name__} for a table of rules; "
                "use Grammar.from_string, Grammar.from_rules or Grammar.load"
            )
        if not len(table):
            raise GrammarError("the grammar has no rules; write at least one, such as S -> 'a'")
        start = table.nonterminals[table.parents[0]] if start is None else start
        if not np.any(table.parents == table.nonterminal_index.get(start, -1)):
            raise GrammarError(
                f"the start symbol {start!r} has no rules; "
                f"choose a symbol that has, such as {table.nonterminals[table.parents[0]]!r}"
            )
        if pseudocounts is None:
            pseudocounts = np.zeros(len(table))
        vars(self).update(
            table=table,
            weights=_one_per_rule(table, weights, "weight", may_be_negative=False),
            pseudocounts=_one_per_rule(table, pseudocounts, "pseudo-count", may_be_negative=True),
            start=start,
            constraints=constraints or Constraints.of(len(table)),
        )

    @classmethod
    def from_rules(cls, rules: Iterable[Rule], start: str | None = None) -> Grammar:
        """The grammar of these rules. Repeats add; `start` defaults to the first parent.

        A child given as a plain string is a nonterminal if it has rules, and else a word.
        """
        builder = TableBuilder()
        for rule in checked_rules(rules):
            builder.add(rule)
        for name in chain(*builder.names()):
            if not isinstance(name, str):
                raise UsageError(f"the name in Symbol({name!r}) is not a str; give it as text")
        return cls(*builder.build(), start, builder.constraints)

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        *,
        format: str | None = None,
        start: str | None = None,
        encoding: str | None = None,
        lexicon: str | PathLike[str] | None = None,
    ) -> Grammar:
        """Read a file, gzipped or not. `lexicon` names one that is not beside the rules.

        `format` is "pcfg", "cfg", "lt", "lt-pseudocount-first", "gr", "earleyx", "bitpar",
        "berkeley", "npz" or "dense". By default the suffix and the content tell it.
        """
        from pcfgkit.formats.grammars import load

        return load(path, format, start, encoding, lexicon)

    @classmethod
    def from_string(cls, text: str, format: str | None = None, start: str | None = None) -> Grammar:
        """Read the text of a grammar file. By default the content tells the format."""
        from pcfgkit.formats.grammars import from_string

        return from_string(text, format, start)

    @classmethod
    def from_nltk(cls, grammar: Any) -> Grammar:
        """The grammar of an `nltk.PCFG`, or of an `nltk.CFG` with weight 1 on every rule."""
        from pcfgkit.formats.nltk_objects import from_nltk

        return from_nltk(grammar)

    def to_nltk(self) -> Any:
        """An `nltk.PCFG` if each parent's weights sum to 1, or else an `nltk.CFG` if all are 1."""
        from pcfgkit.formats.nltk_objects import to_nltk

        return to_nltk(self)

    @classmethod
    def from_arrays(
        cls,
        terms: ArrayLike,
        rules: ArrayLike,
        roots: ArrayLike,
        words: Sequence[str] | None = None,
        symbols: Sequence[str] | None = None,
        start: str = "ROOT",
    ) -> Grammar:
        """A rule for each entry that is not 0, in arrays laid out as `DenseArrays` says."""
        from pcfgkit.formats.dense import from_arrays

        return from_arrays(terms, rules, roots, words, symbols, start)

    def to_arrays(self) -> DenseArrays:
        """The weights of a grammar in Chomsky normal form as dense arrays."""
        from pcfgkit.formats.dense import to_arrays

        return to_arrays(self)

    def save(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Write a file atomically. A format that would lose anything raises `FormatError`."""
        from pcfgkit.formats.grammars import save

        save(self, path, format)

    def check_save(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Raise what `save` would raise for these rules, whatever their weights. Writes nothing."""
        from pcfgkit.formats.grammars import check_save

        check_save(self, path, format)

    def to_string(self, format: str = "pcfg") -> str:
        """The text that `save` writes."""
        from pcfgkit.formats.grammars import to_text

        return to_text(self, format)

    @property
    def rules(self) -> Sequence[Rule]:
        """The distinct rules in order of first appearance, made as they are asked for."""
        return _Rules(self)

    @property
    def nonterminals(self) -> tuple[str, ...]:
        return self.table.nonterminals

    @property
    def words(self) -> tuple[str, ...]:
        return self.table.words

    @property
    def start_index(self) -> int:
        """The start symbol's place in `nonterminals`."""
        return self.table.nonterminal_index[self.start]

    @property
    def parent_totals(self) -> Floats:
        """The sum of each nonterminal's weights, aligned with `nonterminals`."""
        return sum_by(self.table.parents, self.weights, len(self.nonterminals))

    @property
    def is_normalized(self) -> bool:
        """Whether every parent that has any weight has weights that sum to 1."""
        totals = self.parent_totals
        return bool(np.all((totals == 0) | (np.abs(totals - 1) <= _ROUNDING)))

    def with_weights(self, weights: ArrayLike) -> Grammar:
        """The same rules with other weights, given in the order of `rules`."""
        other = copy.copy(self)
        vars(other)["weights"] = _one_per_rule(self.table, weights, "weight", may_be_negative=False)
        return other

    def with_constraints(
        self, frozen: ArrayLike | None = None, ties: Iterable[str | None] | None = None
    ) -> Grammar:
        """The same grammar with these rules frozen and tied, given in the order of `rules`."""
        constraints = Constraints.of(len(self.table), frozen, ties)
        return Grammar(self.table, self.weights, self.pseudocounts, self.start, constraints)

    def with_start(self, start: str) -> Grammar:
        return Grammar(self.table, self.weights, self.pseudocounts, start, self.constraints)

    def normalized(self) -> Grammar:
        """Each weight over its parent's total. A parent whose weights are all 0 keeps them."""
        parents, weights, totals = self.table.parents, self.weights, self.parent_totals
        if np.isinf(totals).any():
            weights = np.where(np.isinf(totals)[parents], weights * 2.0**-64, weights)
            totals = sum_by(parents, weights, len(totals))
        return self.with_weights(weights / np.where(totals > 0, totals, 1)[parents])

    def __repr__(self) -> str:
        return (
            f"<Grammar: {len(self.table):,} rules, {len(self.nonterminals):,} nonterminals, "
            f"{len(self.words):,} words, start {self.start!r}>"
        )


def _one_per_rule(table: RuleTable, values: ArrayLike, what: str, may_be_negative: bool) -> Floats:
    try:
        array = frozen_copy(values, np.float64)
    except (TypeError, ValueError):
        raise UsageError(f"the {what}s are not numbers; give one per rule, in order") from None
    if array.shape != (len(table),):
        raise GrammarError(f"got {array.size} {what}s for {len(table)} rules; give one per rule")
    valid = np.isfinite(array) if may_be_negative else np.isfinite(array) & (array >= 0)
    if not valid.all():
        index = int(np.argmin(valid))
        remedy = "use a finite number" + ("" if may_be_negative else " of 0 or more")
        raise GrammarError(f"{Rule(*table[index])} has {what} {array[index]}; {remedy}")
    return array


class _Rules(Sequence[Rule]):
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar

    def __len__(self) -> int:
        return len(self._grammar.table)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rule]: ...
    def __getitem__(self, index: int | slice) -> Rule | list[Rule]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        grammar, index = self._grammar, range(len(self))[index]
        weight, pseudocount = grammar.weights[index], grammar.pseudocounts[index]
        frozen, tie = bool(grammar.constraints.frozen[index]), grammar.constraints.tie_of(index)
        return Rule(*grammar.table[index], float(weight), float(pseudocount), frozen, tie)

    def __iter__(self) -> Iterator[Rule]:
        grammar = self._grammar
        columns = grammar.table, grammar.weights.tolist(), grammar.pseudocounts.tolist()
        constrained = grammar.constraints.by_rule()
        for index, ((parent, children), weight, count) in enumerate(zip(*columns, strict=True)):
            yield Rule(parent, children, weight, count, *constrained.get(index, (False, None)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        shown = [f"{rule} [{rule.weight!r}]" for rule in self[:20]]
        rest = len(self) - len(shown)
        return "\n".join([*shown, f"... and {rest:,} more"] if rest else shown)
