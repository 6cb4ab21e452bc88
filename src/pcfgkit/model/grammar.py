"""A weighted context-free grammar."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.errors import GrammarError, UsageError
from pcfgkit.model.arrays import Floats, frozen_copy, sum_by
from pcfgkit.model.builder import TableBuilder
from pcfgkit.model.constraints import Constraints
from pcfgkit.model.rule import Rule, checked_rules
from pcfgkit.model.table import RuleTable

if TYPE_CHECKING:
    from pcfgkit.formats.methods import GrammarMethods as _Attached
else:

    class _Attached:
        """`api` attaches the methods that need formats. A grammar may be unpickled before that."""

        def __getattr__(self, name):
            if not name.startswith("_"):
                import_module("pcfgkit.api")
            return object.__getattribute__(self, name)


_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums this close to 1 differ from it only by rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Grammar(_Attached):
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


def takes_grammar(function: _Function) -> _Function:
    """For a public function whose first argument is a grammar, often confused with its file."""

    @wraps(function)
    def checked(grammar: object, *args: Any, **options: Any) -> Any:
        if not isinstance(grammar, Grammar):
            raise UsageError(
                f"expected a Grammar but got the {type(grammar).__name__} {grammar!r:.60}; pass "
                "one first, from Grammar.load(path), Grammar.from_string(text) or a fit's .grammar"
            )
        return function(grammar, *args, **options)

    return cast(_Function, checked)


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
