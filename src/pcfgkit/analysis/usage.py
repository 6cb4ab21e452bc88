"""Which symbols a tree can use, given the rules that have weight."""

from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.graphs import derivable, per_child, rules_where_all, spread
from pcfgkit.model.arrays import Bools
from pcfgkit.model.grammar import Grammar


class Usage(NamedTuple):
    """Flags aligned with `grammar.nonterminals`."""

    productive: Bools  # Has a finite tree.
    emits: Bools  # Has a finite tree with at least one word.
    used: Bools  # Occurs in a finite tree of the start symbol.


def usage(grammar: Grammar) -> Usage:
    table, size = grammar.table, len(grammar.nonterminals)
    productive = derivable(table, grammar.weights > 0)
    finishes = rules_where_all(table, per_child(table, productive, True)) & (grammar.weights > 0)
    entries = finishes[table.rule_of_child]
    parents, children = table.parents[table.rule_of_child[entries]], table.children[entries]
    has_word, is_start = np.zeros(size, np.int64), np.zeros(size, np.int64)
    has_word[parents[children < 0]] = 1
    is_start[grammar.start_index] = productive[grammar.start_index]
    parents, children = parents[children >= 0], children[children >= 0]
    return Usage(
        productive, spread(children, parents, has_word) > 0, spread(parents, children, is_start) > 0
    )
