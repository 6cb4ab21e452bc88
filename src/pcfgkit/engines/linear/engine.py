"""The engine for left- and right-linear grammars."""

from pcfgkit.engines.base import Cost, Engine, Query, Result, Want
from pcfgkit.engines.linear.best import best_of
from pcfgkit.engines.linear.hmm import hmm_of
from pcfgkit.engines.linear.plan import plan_of
from pcfgkit.engines.linear.sums import sums_of
from pcfgkit.engines.precision import Precision
from pcfgkit.model.arrays import Bools
from pcfgkit.model.batch import Batch
from pcfgkit.model.grammar import Grammar

# Eliminating n nodes that all lead to each other takes n³ steps.
_MOST_PREFIX_NODES = 2000
_BY_WORD = Want.LEAF_POSTERIORS | Want.PREFIXES
_ANSWERS = _BY_WORD | Want.RULE_COUNTS | Want.ENTROPY | Want.BEST_TREE | Want.STATES


class LinearEngine:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        if query.want not in _ANSWERS or batch.brackets or batch.spans:
            return None
        own = self._kernel(batch, query.want)
        return own.cost(batch, query) if own else None

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        own = self._kernel(batch, query.want)
        assert own
        return own.run(batch, query, precision, stop)

    def _kernel(self, batch: Batch, want: Want) -> Engine | None:
        grammar, is_plain = self._grammar, batch.edges is None and not want & _BY_WORD
        if not (plan := plan_of(grammar.table, grammar.start_index, is_plain)):
            return None
        if Want.BEST_TREE in want:
            return best_of(grammar, plan)
        if Want.PREFIXES in want:
            is_small = plan.automaton.nodes <= _MOST_PREFIX_NODES
            return sums_of(grammar, plan.forwards) if is_small else None
        return (is_plain and hmm_of(grammar, plan)) or sums_of(grammar, plan)
