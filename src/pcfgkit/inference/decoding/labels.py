"""Groups a compiled grammar's symbols by the label that they show in a tree."""

from typing import NamedTuple

import numpy as np

from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import is_part, node_label


class Labels(NamedTuple):
    """Numbered in the order of the symbols, so without Markovisation each is its symbol."""

    of_symbol: Ints
    """With a last place for the symbols that stand for words."""
    is_part: Bools
    """Per symbol, whether it is left out of trees."""
    nonterminals: Ints
    """Per label, a nonterminal that shows it."""
    phrasal: int

    @classmethod
    def of(cls, grammar: Grammar, symbols: Symbols) -> "Labels":
        names = [grammar.nonterminals[index] for index in symbols.nonterminal_of.tolist()]
        numbers: dict[str, int] = {}
        of_symbol = np.array([numbers.setdefault(node_label(n), len(numbers)) for n in names])
        parts = np.array([*map(is_part, names)])
        order = np.lexsort((parts, of_symbol))
        shown_by = order[np.unique(of_symbol[order], return_index=True)[1]]
        return cls(
            np.append(of_symbol, len(numbers)),
            np.append(parts, False),
            symbols.nonterminal_of[shown_by],
            int(of_symbol[: symbols.phrasal].max()) + 1,
        )

    def summed(self, nodes: Floats) -> Floats:
        """From [span, phrasal symbol] to [span, phrasal label]."""
        if nodes.shape[1] == self.phrasal and not self.is_part[: self.phrasal].any():
            return nodes
        from scipy.sparse import csr_array

        shown = np.flatnonzero(~self.is_part[: nodes.shape[1]])
        entries = np.ones(len(shown)), (shown, self.of_symbol[shown])
        return np.asarray(nodes @ csr_array(entries, shape=(nodes.shape[1], self.phrasal)))
