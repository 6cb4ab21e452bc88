"""A grammar of binary and lexical rules as the arrays of `kernels.table`."""

import numpy as np

from pcfgkit.engines.dense.by_span.cells import SPANS, Table
from pcfgkit.engines.dense.plan import DenseShape
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Floats, Ints, indices
from pcfgkit.runtime.scratch import Request, aligned_zeros
from pcfgkit.simd.vectors import Values, padded

ONE, ZERO = -1, -2
"""Where a weight has no rule, its place past the grammar's. `ONE` is also `WORD`."""


class TablePlan:
    """Where each rule's weight goes. A root with only unary rules is not among the symbols."""

    def __init__(self, symbols: Symbols, shape: DenseShape) -> None:
        self.symbols, self.phrasal, self.size = symbols, shape.phrasal, shape.phrasal + shape.tags
        self.has_root, self.binary, offsets = shape.has_root, shape.binary, symbols.table.offsets
        self.parent = symbols.parents(shape.binary) - shape.has_root
        self.left, self.right, rooted = (
            symbols.children[places] - shape.has_root
            for places in (offsets[shape.binary], offsets[shape.binary] + 1, offsets[shape.roots])
        )
        self.rules = np.full((self.size, self.size, padded(self.phrasal)), ZERO)
        self.rules[self.left, self.right, self.parent] = shape.binary
        self.root_rules = np.full(self.size, ZERO)
        self.root_rules[0], self.root_rules[rooted] = ZERO if shape.has_root else ONE, shape.roots
        self.entry_rules = np.where(
            symbols.entry_rule < len(symbols.table), symbols.entry_rule, ONE
        )
        self._entry_symbol = indices(symbols.entry_symbol - shape.has_root)

    def table(self, weights: Values) -> Table:
        """`weights` are the rules', and then 0 and 1, in any arithmetic."""
        lexicon = self.symbols.lexicon(self._entry_symbol, weights[self.entry_rules])
        binary, roots = spread_out(weights, self.rules), weights[self.root_rules]
        return Table(self.phrasal, self.size, binary, roots, lexicon)

    def seconds(self, lengths: Ints) -> Floats:
        words = lengths + 1.0
        per_word = self.size**2 + words * self.phrasal * (self.phrasal / 2 + words / 6)
        seconds: Floats = 1e-6 + 6e-11 * padded(self.phrasal) * words * per_word
        return seconds

    def requests(self, length: int, like: Values) -> list[Request]:
        """The arrays of `Cells`."""
        spans = length * (length + 1) // 2 * padded(self.size)
        rows = length * self.size, length * self.phrasal, SPANS * self.phrasal
        return [(size, like.dtype) for size in (spans, *(n * padded(self.phrasal) for n in rows))]


def spread_out(weights: Values, rules: Ints) -> Values:
    """The weights of these rules, flat and aligned."""
    result = aligned_zeros(rules.size * weights.itemsize // 8).view(weights.dtype)
    return weights.take(rules.ravel(), out=result, mode="wrap")
