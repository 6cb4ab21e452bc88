"""How often a grammar uses each of its nonterminals."""

import numpy as np

from pcfgkit.model.arrays import Floats
from pcfgkit.model.grammar import Grammar

# The count stops at this depth, or at this many nodes, since it may have no finite limit.
_DEEPEST, _MOST_NODES = 500, 1e30


def expected_uses(grammar: Grammar) -> Floats:
    """About how many nodes each nonterminal has in a tree of the normalised grammar; never 0."""
    from scipy.sparse import csr_array

    table, size = grammar.table, len(grammar.nonterminals)
    is_symbol = table.children >= 0
    rules = table.rule_of_child[is_symbol]
    places = table.children[is_symbol], table.parents[rules]
    births = csr_array((grammar.normalized().weights[rules], places), (size, size))
    uses = generation = np.eye(1, size, grammar.start_index)[0]
    for _ in range(_DEEPEST):
        generation = births @ generation
        uses = uses + generation
        if not 1e-12 < generation.sum() < _MOST_NODES:
            break
    return np.asarray(uses + 1e-30)
