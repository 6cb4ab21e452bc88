"""A grammar's rules by kind, as both dense kernels need them."""

from functools import cached_property

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.unary import Closed, UnarySteps
from pcfgkit.engines.precision import Precision, in_precision
from pcfgkit.engines.symbols import Symbols, symbols_of
from pcfgkit.model.arrays import Bools, Ints, indices
from pcfgkit.model.derived import per_grammar, per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable
from pcfgkit.simd.wide import wide

_NO_STEPS = Closure(indices(np.zeros(0, int)), indices(np.zeros(0, int)), wide(np.zeros(0)))


class DensePlan:
    """It `fits` if every rule is binary, unary or lexical.

    A start symbol that has only unary rules and is never a child says where trees start. Such a
    root is kept apart, and the symbols here are those of `Symbols` after it.
    """

    def __init__(self, symbols: Symbols) -> None:
        self.symbols, table, rules = symbols, symbols.table, symbols.phrasal_rules
        start, lengths = symbols.nonterminal_of[0], table.lengths[rules]
        is_root = symbols.parents(rules) == 0
        self.has_root = int(
            np.count_nonzero(is_root) == np.count_nonzero(table.parents == start)
            and np.all(lengths[is_root] == 1)
            and not np.any(table.children == start)
        )
        is_root &= bool(self.has_root)
        self.roots, self.unary = rules[is_root], rules[(lengths == 1) & ~is_root]
        self.binary = rules[lengths == 2]
        self.fits = len(self.binary) > 0 and bool(np.all((lengths == 1) | (lengths == 2)))
        self.phrasal, self.tags = symbols.phrasal - self.has_root, symbols.count - symbols.phrasal
        self.size, self.nodes = self.phrasal + self.tags, len(table.nonterminals) - self.has_root

        # The dense kernels pay for absent rules. The sparse one skips what the words rule out.
        is_ambiguous = symbols.entry_count.mean() > self.tags / 2
        self.is_full = len(self.binary) > self.phrasal * self.size**2 / (30 if is_ambiguous else 12)

    def parents(self, rules: Ints) -> Ints:
        return self.symbols.parents(rules) - self.has_root

    def children(self, rules: Ints, place: int = 0) -> Ints:
        children: Ints = self.symbols.children[self.symbols.table.offsets[rules] + place]
        return children - self.has_root

    @cached_property
    def steps(self) -> UnarySteps:
        return UnarySteps(self.parents(self.unary), self.children(self.unary), self.size)


@per_table
def plan_of(table: RuleTable, start: int) -> DensePlan:
    return DensePlan(symbols_of(table, start, False))


@per_grammar
def unary_sums(grammar: Grammar, plan: DensePlan) -> Closed:
    if not len(plan.unary):
        return Closed(_NO_STEPS, np.zeros(0, bool), 0.0)
    return plan.steps.close(wide(grammar.weights[plan.unary]))


@per_grammar
def unary_maxima(grammar: Grammar, plan: DensePlan) -> tuple[Closure, Bools]:
    return plan.steps.close_best(in_precision(grammar.weights[plan.unary], Precision.BEST)["log"])
