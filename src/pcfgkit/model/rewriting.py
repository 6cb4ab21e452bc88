"""Other rules that derive the same trees, through which an engine takes more kinds of input."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, count, pairwise
from typing import NamedTuple

import numpy as np

from pcfgkit.model.arrays import Bools, Ints, offsets_of
from pcfgkit.model.derived import per_grammar, per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import part_of
from pcfgkit.model.table import RuleTable


class Rewriting(NamedTuple):
    """Each new rule stands for an original one, or is a helper of weight 1 with one child."""

    table: RuleTable
    start: str
    rule_of: Ints
    """Per new rule, its original, or the number of those for a helper."""
    symbol_of: Ints
    """Per new nonterminal, the original whose name it bears."""
    is_node: Bools
    """Whether its nodes are that symbol's nodes,"""
    is_top: Bools
    """and whether its inside weights are that symbol's."""

    def __hash__(self) -> int:
        return hash(self.table)

    def __eq__(self, other: object) -> bool:
        return self is other


@per_grammar
def rewritten(grammar: Grammar, rewriting: Rewriting) -> Grammar:
    weights = np.append(grammar.weights, 1.0)[rewriting.rule_of]
    return Grammar(rewriting.table, weights, start=rewriting.start)


def coded_rules(table: RuleTable) -> Iterator[tuple[int, int, list[int]]]:
    """Each rule's number, parent and children's codes."""
    children, spans = table.children.tolist(), pairwise(table.offsets.tolist())
    for rule, (parent, (start, end)) in enumerate(zip(table.parents.tolist(), spans, strict=True)):
        yield rule, parent, children[start:end]


class Role(NamedTuple):
    """A new nonterminal. It bears the name of an original one, and `role` tells it from that."""

    symbol: int
    role: Hashable


class Rewriter:
    """Collects new rules, in which a plain code keeps its meaning."""

    def __init__(self, table: RuleTable) -> None:
        self._table = table
        self._rules: list[tuple[int, list[int], int]] = []
        self._numbers = defaultdict[int | Role, int](count().__next__)

    def add(self, parent: int | Role, children: Iterable[int | Role], rule: int | None) -> None:
        codes = [c if isinstance(c, int) and c < 0 else self._numbers[c] for c in children]
        self._rules.append(
            (self._numbers[parent], codes, len(self._table) if rule is None else rule)
        )

    def declare(self, symbol: Role) -> None:
        """For one that may be in no rule."""
        _ = self._numbers[symbol]

    def finish(
        self,
        start: int | Role,
        is_node: Callable[[Role], bool],
        is_top: Callable[[Role], bool] | None = None,
    ) -> tuple[Rewriting, list[int | Role]]:
        """The rewriting, and what each of its nonterminals is."""
        # Of the symbols that share a name, the name finds the last, so the start goes there.
        keys = [*(key for key in self._numbers if key != start), start]
        place = np.argsort([self._numbers[key] for key in keys])
        parents, children, rule_of = zip(*self._rules, strict=True)
        codes = np.fromiter(chain.from_iterable(children), np.int64)
        symbol_of = [key if isinstance(key, int) else key.symbol for key in keys]
        table = RuleTable(
            [self._table.nonterminals[symbol] for symbol in symbol_of],
            self._table.words,
            place[[*parents]],
            offsets_of(np.fromiter(map(len, children), np.int64)),
            np.where(codes < 0, codes, place[codes.clip(min=0)]),
        )
        nodes, tops = (
            np.array([isinstance(key, int) or test(key) for key in keys])
            for test in (is_node, is_top or is_node)
        )
        name = table.nonterminals[-1]
        return Rewriting(table, name, np.array(rule_of), np.array(symbol_of), nodes, tops), keys


@per_table
def with_tagged_words(table: RuleTable, start: int) -> Rewriting:
    """Each word of a longer rule gets a tag of its own, which stands for no node.

    The tag's `symbol_of` is that rule's parent.
    """
    new, tags = Rewriter(table), dict[int | Role, int]()
    for rule, parent, children in coded_rules(table):
        own = [Role(parent, c) if c < 0 and len(children) > 1 else c for c in children]
        tags.update(
            (child, code) for child, code in zip(own, children, strict=True) if child != code
        )
        new.add(parent, own, rule)
    for tag, word in tags.items():
        new.add(tag, [word], None)
    result, keys = new.finish(start, lambda _: False)
    # A tag is hidden, so that no bracket, span or edge takes it for its parent.
    names = [table.nonterminals[key] if isinstance(key, int) else part_of("") for key in keys]
    arrays = result.table.parents, result.table.offsets, result.table.children
    return result._replace(table=RuleTable(names, table.words, *arrays))
