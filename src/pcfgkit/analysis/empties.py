"""The weight with which each symbol derives nothing, and the counts of the rules that do it."""

import numpy as np

from pcfgkit.analysis.closure import LOG_ROUNDING
from pcfgkit.analysis.fixed_points import neumann_solver, products, tree_weights
from pcfgkit.analysis.graphs import derivable, per_child, rules_where_all, spread
from pcfgkit.errors import DivergenceError
from pcfgkit.model.arrays import Bools, Floats, Ints, ranges, row_of_each, sum_by
from pcfgkit.model.table import RuleTable
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import over, to_float, wide


def name_some(table: RuleTable, flags: Bools) -> str:
    """The flagged nonterminals, for a message."""
    names = [*dict.fromkeys(table.nonterminals[index] for index in np.flatnonzero(flags))]
    return ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")


class Empties:
    def __init__(self, table: RuleTable) -> None:
        self._table = table
        self.nullable = np.zeros(len(table.nonterminals), bool)
        if np.any(table.lengths == 0):
            self.nullable = derivable(table, rules_where_all(table, table.children >= 0))
        self.child_is_nullable = per_child(table, self.nullable, False)
        self.rules = rules_where_all(table, self.child_is_nullable)

    def weights(self, rule_weights: Floats) -> Values:
        """A wide value per nonterminal."""
        if not self.nullable.any():
            return wide(np.zeros(len(self.nullable)))
        return tree_weights(self._table, rule_weights, self.rules)

    def best(self, log_weights: Floats) -> tuple[Floats, Ints, Bools]:
        """Per nonterminal: its best empty tree's log weight and top rule, and whether no tree is
        best because a cycle gains weight. Only a real gain changes a rule, so rules form no cycle.
        """
        table, size = self._table, len(self.nullable)
        logs, top_rule, rising = np.full(size, -np.inf), np.full(size, -1), np.zeros(size, bool)
        rules = np.flatnonzero(self.rules)
        parents, term_of = table.parents[rules], row_of_each(table.lengths[rules])
        children = table.children[ranges(table.offsets[rules], table.lengths[rules])]
        # Weights above 1 rule out Knuth's algorithm, so each round allows trees one level deeper.
        for _ in range(np.count_nonzero(self.nullable) + 1):
            terms = log_weights[rules] + sum_by(term_of, logs[children], len(rules))
            better = np.flatnonzero(terms > logs[parents] + LOG_ROUNDING)
            better = better[np.argsort(-terms[better], kind="stable")]
            changed, first = np.unique(parents[better], return_index=True)
            logs[changed], top_rule[changed] = terms[better[first]], rules[better[first]]
            if not len(changed) or logs.max() > 1e300:
                break
        rising[changed] = True
        return logs, top_rule, rising

    def add_counts(
        self, counts: Floats, rule_weights: Floats, empty: Values, roots: Floats
    ) -> None:
        """Add the rules used in empty subtrees, given how many of those each symbol heads."""
        if not roots.any():
            return
        table, size = self._table, len(roots)
        rules = np.flatnonzero(self.rules & (empty["mantissa"][table.parents] > 0))
        term_of = row_of_each(table.lengths[rules])
        children = table.children[ranges(table.offsets[rules], table.lengths[rules])]
        parents = table.parents[rules]
        terms = products(wide(rule_weights[rules]), term_of, empty[children])
        shares = to_float(over(terms, empty[parents]))
        # The subtrees are a branching process, in which each rule has its share of its parent.
        live = shares[term_of] > 0
        reached = spread(parents[term_of[live]], children[live], (roots > 0).astype(np.int64)) > 0
        shares[~reached[parents]] = 0
        solve = neumann_solver(children, parents[term_of], shares[term_of], size)
        if solve is None or solve(np.ones(size)).max() > 1e14:
            raise DivergenceError(
                f"the empty trees of {name_some(table, reached)} have no finite expected size, "
                "so their rules have no expected counts; give more weight to their empty rules"
            )
        counts[rules] += shares * solve(roots)[parents].clip(min=0)
