"""An engine for a rewriting of the grammar, whose results are put back in the grammar's terms."""

from collections.abc import Hashable

import numpy as np

from pcfgkit.engines.base import Cost, Engine, Forest, Options, Query, Result, Step, Uses
from pcfgkit.engines.precision import Precision
from pcfgkit.model.arrays import Bools, Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rewriting import Rewriting


class Rewritten:
    def __init__(self, grammar: Grammar, rewriting: Rewriting, inner: Engine) -> None:
        self._size, self._rewriting, self._inner = len(grammar.table), rewriting, inner

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        return self._inner.cost(batch._replace(rewrite=None), self._query(query))

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        result = self._inner.run(batch._replace(rewrite=None), self._query(query), precision, stop)
        if gradient := result.gradient:
            result.gradient = gradient._replace(uses=lambda own: self._uses(gradient.uses(own)))
        result.uses = [*map(self._uses, result.uses)]
        for leaves in result.leaves:
            rules, symbols = self._rules(leaves["rule"]), leaves["symbol"]
            by_helper = (rules == self._size) & (leaves["rule"] < len(self._rewriting.rule_of))
            own = np.where(by_helper | (symbols < 0), -1, self._rewriting.symbol_of[symbols])
            leaves["rule"], leaves["symbol"] = rules, own
        result.trees = [*map(self.codes, result.trees)]
        result.forests = [_RewrittenForest(each, self) for each in result.forests]
        return result

    def _query(self, query: Query) -> Query:
        if query.columns is None:
            return query
        symbol_of, is_node, is_top = self._rewriting[3:]
        insides = query.columns if query.inside_columns is None else query.inside_columns
        return query._replace(
            columns=np.where(is_node, query.columns[symbol_of], -1),
            inside_columns=np.where(is_top, insides[symbol_of], -1),
        )

    def _rules(self, rules: Ints) -> Ints:
        rule_of = self._rewriting.rule_of
        return np.where(rules < len(rule_of), rule_of.take(rules, mode="clip"), self._size)

    def _uses(self, uses: Uses) -> Uses:
        return self._rules(uses[0]), uses[1]

    def codes(self, inner: Ints) -> Ints:
        """A tree's codes without the helpers, each of which has one child to take its place."""
        tag = inner - len(self._rewriting.rule_of)
        rules, tags = self._rules(inner), self._rewriting.symbol_of.take(tag, mode="clip")
        codes = np.where(inner < 0, inner, np.where(tag < 0, rules, self._size + tags))
        return codes[(inner < 0) | (tag >= 0) | (rules < self._size)]


class _RewrittenForest:
    def __init__(self, inner: Forest, engine: Rewritten) -> None:
        self.root, self.best, self._inner, self._engine = inner.root, inner.best, inner, engine

    def options(self, item: Hashable) -> Options:
        logs, step = self._inner.options(item)

        def own_step(rank: int) -> Step:
            codes, items = step(rank)
            return Step((*self._engine.codes(np.array(codes, np.int64)).tolist(),), items)

        return Options(logs, own_step)
