"""Grammars with the same trees, in which the kernel can heed what a batch says."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from pcfgkit.analysis.empties import Empties
from pcfgkit.errors import LimitError
from pcfgkit.model.arrays import Ints
from pcfgkit.model.derived import per_table
from pcfgkit.model.markov import bears
from pcfgkit.model.rewriting import Rewriter, Rewriting, Role, coded_rules
from pcfgkit.model.table import RuleTable

_MOST_EXTRA_STATES = 100_000


def _only_places(children: list[int], nullable: list[bool]) -> list[int]:
    """The places of the children that can take all of a rule's words."""
    solid = [at for at, child in enumerate(children) if child < 0 or not nullable[child]]
    return [] if len(solid) > 1 else solid or [*range(len(children))]


@per_table
def with_twins(table: RuleTable, start: int, labels: tuple[str, ...]) -> tuple[Rewriting, Ints]:
    """Each symbol with one of these labels gets a twin, which has its parents and no rules.

    Of two brackets with one label on one span, the inner becomes the twin, so that it takes a
    second node to meet the outer. Also gives each new symbol's twin, or -1.
    """
    new, nullable = Rewriter(table), Empties(table).nullable.tolist()
    is_twinned = np.any([bears(table, label) for label in labels], axis=0)
    for rule, parent, children in coded_rules(table):
        new.add(parent, children, rule)
        for at in _only_places(children, nullable):
            if children[at] >= 0 and is_twinned[children[at]]:
                new.add(
                    parent, [*children[:at], Role(children[at], "twin"), *children[at + 1 :]], rule
                )
    for symbol in np.flatnonzero(is_twinned).tolist():
        new.declare(Role(symbol, "twin"))
    rewriting, keys = new.finish(start, lambda _: True)
    twins = {key.symbol: at for at, key in enumerate(keys) if isinstance(key, Role)}
    return rewriting, np.array([twins.get(key, -1) for key in keys])  # type: ignore[arg-type]


class _Unweighed(NamedTuple):
    """The role of a node with some words, by the span labels that its chain has yet to meet."""

    labels: int


@per_table
def with_gates(
    table: RuleTable, start: int, labels: tuple[str | None, ...], on_tags: bool
) -> tuple[Rewriting, Ints]:
    """A gate is a unary rule that has a span's weight. Also gives each new symbol's label, or -1.

    Going down a chain of nodes on one span, the first with a label passes that label's gate, and no
    later one does. So a gate is on no cycle, and a weight counts once.
    """
    return _Gates(table, labels, on_tags).finish(start)


class _Gates:
    def __init__(self, table: RuleTable, labels: tuple[str | None, ...], on_tags: bool) -> None:
        self._table, self._new = table, Rewriter(table)
        self._nullable = Empties(table).nullable.tolist()
        self._rules = [*coded_rules(table)]
        self._steps = defaultdict[int, list[tuple[int, list[int], int]]](list)
        """Per parent, each rule with the place of a phrase that can take all of its words."""
        is_gated = np.full(len(table.nonterminals), on_tags)
        for rule, parent, children in self._rules:
            is_gated[parent] |= len(children) != 1 or children[0] >= 0
            for at in _only_places(children, self._nullable):
                if children[at] >= 0:
                    self._steps[parent].append((rule, children, at))
        self._own = [0] * len(table.nonterminals)
        """Per symbol, a bit for each label that it bears, and then for each at or below it."""
        for bit, label in enumerate(labels):
            for symbol in np.flatnonzero(bears(table, label) & is_gated).tolist():
                self._own[symbol] |= 1 << bit
        self._below, before = self._own.copy(), list[int]()
        while before != self._below:
            before = self._below.copy()
            for parent, steps in self._steps.items():
                for _, children, at in steps:
                    self._below[parent] |= self._below[children[at]]

    def _state(self, symbol: int, labels: int = -1) -> Role:
        return Role(symbol, _Unweighed(labels & self._below[symbol]))

    def _some(self, child: int) -> int | Role:
        """A child that has words, and has them from no other child's span."""
        return child if child < 0 else self._state(child)

    def _any(self, child: int) -> int | Role:
        return Role(child, "any") if child >= 0 and self._nullable[child] else self._some(child)

    def _foot(self, symbol: int) -> Role:
        """The last node of a chain, whose rule reads a word or has two children with words."""
        return Role(symbol, "foot") if symbol in self._steps else self._state(symbol, 0)

    def _endings(self, children: list[int]) -> Iterator[list[int | Role]]:
        """The ways for a rule to end a chain, by its first two children that have words."""
        empty = [Role(child, "empty") for child in children]
        for at in _only_places(children, self._nullable):
            if children[at] < 0:
                yield [*empty[:at], children[at], *empty[at + 1 :]]
        for first in self._next_places(children, 0):
            for second in self._next_places(children, first + 1):
                pair = self._some(children[first]), self._some(children[second])
                rest = map(self._any, children[second + 1 :])
                yield [*empty[:first], pair[0], *empty[first + 1 : second], pair[1], *rest]

    def _next_places(self, children: list[int], start: int) -> Iterator[int]:
        for at in range(start, len(children)):
            yield at
            if children[at] < 0 or not self._nullable[children[at]]:
                return

    def finish(self, start: int) -> tuple[Rewriting, Ints]:
        new, gates = self._new, {}
        for rule, parent, children in self._rules:
            if all(child >= 0 and self._nullable[child] for child in children):
                new.add(Role(parent, "empty"), (Role(child, "empty") for child in children), rule)
            for ending in self._endings(children):
                new.add(self._foot(parent), ending, rule)
        for symbol in {start, *np.flatnonzero(self._nullable).tolist()}:
            new.add(Role(symbol, "any"), [self._state(symbol)], None)
            if self._nullable[symbol]:
                new.add(Role(symbol, "any"), [Role(symbol, "empty")], None)

        pending = [*map(self._state, range(len(self._own)))]
        seen = set(pending)
        for state in pending:  # It grows meanwhile.
            symbol, (labels,) = cast(tuple[int, tuple[int]], state)
            rules: list[tuple[list[Role], int, int | None]] = []
            if met := labels & self._own[symbol]:
                gates[state] = met.bit_length() - 1
                rules.append(([self._state(symbol, labels ^ 1 << gates[state])], 0, None))
            elif symbol in self._steps:
                new.add(state, [self._foot(symbol)], None)
                for rule, children, at in self._steps[symbol]:
                    own = [Role(child, "empty") for child in children]
                    own[at] = self._state(children[at], labels)
                    rules.append((own, at, rule))
            for own, at, origin in rules:
                new.add(state, own, origin)
                if own[at] not in seen:
                    seen.add(own[at])
                    pending.append(own[at])
            if len(seen) > 4 * len(self._own) + _MOST_EXTRA_STATES:
                raise LimitError(
                    "too many of the spans' labels can stand above one another by unary rules; "
                    "weigh fewer labels, or weigh spans without labels"
                )
        rewriting, keys = new.finish(
            Role(start, "any"),
            is_node=lambda key: isinstance(key.role, _Unweighed) and key not in gates,
            is_top=lambda key: key == self._state(key.symbol),
        )
        return rewriting, np.array([gates.get(key, -1) for key in keys])  # type: ignore[arg-type]
