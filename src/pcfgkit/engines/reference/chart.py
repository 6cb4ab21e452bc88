"""The inside and outside passes over one sentence."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal, localcontext
from math import prod
from typing import Any

import numpy as np

from pcfgkit.engines.base import Options, Step, ranked
from pcfgkit.engines.reference.arithmetic import CONTEXT, ONE, SUM, ZERO, Arithmetic, solve
from pcfgkit.engines.reference.terms import Item, Term, Terms, Word
from pcfgkit.model.arrays import Bools


class Chart:
    """β of every item up to `end`. It is also a `Forest`.

    Args:
        empty: Each nonterminal's weight of deriving nothing.
        masses: If given, any words may follow `end`, and a nonterminal weighs this much there.
    """

    def __init__(
        self,
        terms: Terms,
        arithmetic: Arithmetic,
        empty: list[Decimal],
        end: int,
        stop: Bools,
        masses: list[Decimal] | None = None,
    ) -> None:
        self.terms, self.root = terms, terms.item(terms.grammar.start_index, 0, end)
        self._empty, self._masses, self._stop = empty, masses, stop
        self._inside: dict[Item, Decimal] = {}
        self._cells: list[tuple[list[Item], list[tuple[Item, Item, Decimal]]]] = []
        self._best: dict[Item, int] = {}
        rules = [children for own in terms.rules for *_, children in own]
        symbols: dict[Any, None] = dict.fromkeys(range(len(empty)))
        symbols |= {child: None for children in rules for child in children}
        symbols |= {own[at:]: None for own in rules for at in range(1, len(own) - 1)}
        for width in range(1, end + 1):
            for i in range(end - width + 1):
                if not (stop[0] or terms.crosses_a_bracket(i, i + width)):
                    items = [terms.item(symbol, i, i + width) for symbol in symbols]
                    items += [terms.shown(symbol, i, i + width) for symbol in range(len(empty))]
                    self._fill(arithmetic, [*dict.fromkeys(items)])

    def inside(self, item: Item) -> Decimal:
        symbol, start, end, _ = item
        if start < end:
            return self._inside.get(item, ZERO)
        masses = self._masses if end == self.root.end else None
        if isinstance(symbol, int):
            return (masses or self._empty)[symbol]
        if isinstance(symbol, Word):
            return ONE if masses else ZERO
        return self._times(ONE, [Item(each, end, end) for each in symbol])

    def _times(self, weight: Decimal, items: Any) -> Decimal:
        factors = [weight, *map(self.inside, items)]
        return prod(factors, start=ONE) if all(factors) else ZERO  # 0 · ∞ is 0 here.

    def _fill(self, arithmetic: Arithmetic, items: list[Item]) -> None:
        """On one span β = b + Uβ, where U has the terms in which one child takes all the words."""
        b, steps, seen = defaultdict[Item, Decimal](Decimal), [], set(items)
        for item in items:  # It grows meanwhile.
            for weight, children, _ in self.terms.of(item):
                whole = next((each for each in children if each[1:3] == item[1:3]), None)
                value = self._times(weight, [each for each in children if each is not whole])
                if value and whole:
                    steps.append((item, whole, value))
                    items += [whole] * (whole not in seen)
                    seen.add(whole)
                elif value:
                    b[item] = arithmetic.plus(b[item], value)
        self._inside |= solve(arithmetic, b, steps)
        self._cells.append((items, steps))

    def outside(self) -> dict[Item, Decimal]:
        """α, from wide spans to narrow ones. On each, it is what wider ones gave it, plus Uᵀα."""
        alpha = defaultdict[Item, Decimal](Decimal, {self.root: ONE})
        for items, steps in reversed(self._cells):
            given = {item: alpha[item] for item in items if item in alpha and not self._stop[0]}
            own = solve(SUM, given, [(child, parent, u) for parent, child, u in steps])
            alpha |= own
            for item, above in own.items():
                for weight, children, _ in self.terms.of(item):
                    for at, child in enumerate(children):
                        if child[1:3] != item[1:3]:
                            siblings = children[:at] + children[at + 1 :]
                            alpha[child] += self._times(above * weight, siblings)
        return alpha

    def uses(self, alpha: dict[Item, Decimal]) -> Iterator[tuple[Item, Term, float]]:
        """How often each term with some words is expected to be used: α · w · Πβ / Z."""
        total = self.inside(self.root)
        for item, above in alpha.items():
            for term in self.terms.of(item) if above and item in self._inside else ():
                if weight := self._times(above * term.weight, term.children):
                    yield item, term, float(weight / total)

    def options(self, item: Item) -> Options:
        with localcontext(CONTEXT):
            terms = [*self.terms.of(item)]
            logs = np.array([log(self._times(*term[:2])) for term in terms])
        return ranked(logs, lambda at: Step(terms[at].codes, terms[at].children))

    def best(self, item: Item) -> int:
        """Of the heaviest options, one whose children on this span have already chosen theirs."""
        waiting: dict[Item, Options | None] = {item: None}
        while item not in self._best:
            for each in [*waiting]:
                logs, step = waiting[each] = waiting[each] or self.options(each)
                for rank in np.flatnonzero(np.isclose(logs, logs[0], 1e-15, 1e-12)).tolist():
                    below = [c for c in step(rank).items if c[1:3] == each[1:3]]  # type: ignore[index]
                    if all(child in self._best for child in below):
                        self._best.setdefault(each, rank)
                    waiting = dict.fromkeys(below) | waiting  # type: ignore[assignment]
        return self._best[item]


def log(weight: Decimal) -> float:
    near = float(weight)  # `Decimal.ln` is slow.
    return float(np.log(near) if 1e-300 < near < 1e300 else weight.ln())
