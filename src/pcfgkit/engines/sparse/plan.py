"""Any grammar's rules as the sparse kernel's arrays."""

import numpy as np

from pcfgkit.analysis.empties import Empties
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.engines.sparse import arrays
from pcfgkit.engines.sparse.trie import split_rules
from pcfgkit.engines.symbols import Symbols, symbols_of
from pcfgkit.model.arrays import Floats, Ints, indices, ranges, row_of_each
from pcfgkit.model.derived import per_table
from pcfgkit.model.table import RuleTable


class SparsePlan:
    """Everything that does not depend on the weights."""

    def __init__(self, symbols: Symbols) -> None:
        table = symbols.table
        self.symbols = symbols
        self.empties = Empties(table)
        self.splits = splits = split_rules(symbols, self.empties.child_is_nullable)
        self.trie = arrays.Trie(
            indices(splits.child_start),
            indices(splits.node_symbol),
            splits.node_lookahead,
            indices(splits.split_start),
            indices(splits.pair),
            rule_weight=np.empty(0),
        )
        is_unary = splits.pair_last < symbols.phrasal
        is_unary[splits.pair[splits.split_start[1] :]] = False  # Those have rules below the root.
        self.pairs = arrays.Pairs(
            indices(splits.pair_parent),
            indices(splits.pair_last),
            splits.pair_lookahead,
            indices(np.flatnonzero(is_unary)),
            np.where(is_unary, np.cumsum(is_unary) - 1, -1),
            # A bracket is a token that any phrasal symbol may read.
            np.where(splits.word_bit == 0, -1, splits.word_bit),
        )
        # The children that derive nothing: after each split's Y, and before it in a unary step.
        after = table.offsets[splits.rule + 1] - splits.last_entry - 1
        self.trailing = row_of_each(after), table.children[ranges(splits.last_entry + 1, after)]
        self.unary = unary = np.flatnonzero(splits.is_unary)
        first = table.offsets[splits.rule[unary]]
        before = splits.last_entry[unary] - first
        self.leading = row_of_each(before), table.children[ranges(first, before)]
        pairs = splits.pair[unary]
        self.step_child = splits.pair_last[pairs]
        self.steps = UnarySteps(splits.pair_parent[pairs], self.step_child, symbols.phrasal)

    def seconds(self, lengths: Ints) -> Floats:
        per_span = 20 + self.symbols.phrasal + len(self.splits.rule) / 20
        per_split = (len(self.splits.pair_last) + len(self.splits.node_symbol) / 10) / 30
        size = lengths + 2.0
        return 1e-9 * size**2 * (per_span + size * per_split / 6)


@per_table
def plan_of(table: RuleTable, start: int, all_phrasal: bool) -> SparsePlan:
    return SparsePlan(symbols_of(table, start, all_phrasal))
