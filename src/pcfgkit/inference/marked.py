"""Grammars whose trees are another's with one path from the root marked.

Each nonterminal gets a marked twin of the same name, and the start symbol is the marked one.
"""

from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.empties import name_some
from pcfgkit.analysis.masses import finite_masses, masses
from pcfgkit.analysis.usage import usage
from pcfgkit.engines.symbols import symbols_of
from pcfgkit.errors import DivergenceError, LimitError
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of, ranges
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import MOST_RULES, RuleTable
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import is_infinite, over, times, to_float, to_log, wide, wide_sum_by


@per_grammar
def derivative(grammar: Grammar) -> Grammar:
    """A grammar in which each tree weighs its own weight times −ln of its probability.

    That log is a sum over the tree's nodes, so the marked path leads to one node, whose rule weighs
    w · −ln p. Here p is the rule's share of its parent's mass, so that no term is negative.
    """
    table, mass = grammar.table, finite_masses(grammar, "entropies")
    whole = _weights_with_masses(grammar, mass)[1]
    rules = np.flatnonzero(whole["mantissa"] > 0)
    costs = -to_log(over(whole[rules], mass[table.parents[rules]])).clip(max=0)
    entries = np.flatnonzero((table.children >= 0) & (whole["mantissa"] > 0)[table.rule_of_child])
    if not len(rules):
        return grammar
    copies = np.append(rules, table.rule_of_child[entries])
    marks = np.append(
        np.full(len(rules), -1), entries - table.offsets[table.rule_of_child[entries]]
    )
    weights = times(wide(grammar.weights[copies]), wide(np.append(costs, np.ones(len(entries)))))
    marked = _with_copies(table, copies, table.lengths[copies], marks)
    result = Grammar(marked, np.append(grammar.weights, _floats(weights)), start=grammar.start)
    if (endless := is_infinite(masses(result))).any():
        raise DivergenceError(
            f"the trees of {name_some(marked, endless)} have no finite expected size, so their "
            "entropy is infinite; give more weight to the rules that end the recursion"
        )
    return result


class Unfinished(NamedTuple):
    """A grammar whose trees are those of another, cut off after a word."""

    grammar: Grammar
    is_open: Bools
    """Per rule, whether more children can follow its own."""


@per_grammar
def unfinished(grammar: Grammar) -> Unfinished:
    """The marked path leads to the last word, and what would follow it is summed out."""
    table = grammar.table
    after = _weights_with_masses(grammar, finite_masses(grammar, "partial trees"))[0]
    # A tag is whole as soon as it has its word, so it needs no twin.
    has_twin = np.arange(len(table.nonterminals)) == grammar.start_index
    has_twin[table.parents[symbols_of(table, grammar.start_index, False).phrasal_rules]] = True
    can_hold_word = (table.children < 0) | usage(grammar).emits[table.children.clip(min=0)]
    is_last = has_twin[table.parents[table.rule_of_child]] & can_hold_word
    entries = np.flatnonzero(is_last & (after["mantissa"] > 0))
    rules, last = table.rule_of_child[entries], table.children[entries]
    lengths = entries - table.offsets[rules] + 1
    marks = np.where((last >= 0) & has_twin[last.clip(min=0)], lengths - 1, -1)
    if not len(rules):
        return Unfinished(grammar.with_weights(np.zeros(len(table))), np.zeros(len(table), bool))
    first = _with_copies(table, rules, lengths, marks).first_copies()[len(table) :] - len(table)
    kept, place = np.unique(first, return_inverse=True)
    marked = _with_copies(table, rules[kept], lengths[kept], marks[kept])
    weights = np.append(grammar.weights, _floats(wide_sum_by(place, after[entries], len(kept))))
    is_open = np.zeros(len(marked), bool)
    is_open[len(table) + place[lengths < table.lengths[rules]]] = True
    return Unfinished(Grammar(marked, weights, start=grammar.start), is_open)


def _weights_with_masses(grammar: Grammar, mass: Values) -> tuple[Values, Values]:
    """Per child, its rule's weight times the masses of the later children; per rule, of all.

    Both are 0 for a rule that is in no tree.
    """
    table = grammar.table
    of_child = np.append(mass, wide([1.0]))[table.children.clip(min=-1)]
    whole = wide(grammar.weights * (mass["mantissa"] > 0)[table.parents])
    after = np.empty_like(of_child)
    for depth in reversed(range(table.lengths.max())):
        rules = np.flatnonzero(table.lengths > depth)
        entries = table.offsets[rules] + depth
        after[entries] = whole[rules]
        whole[rules] = times(whole[rules], of_child[entries])
    after[whole["mantissa"][table.rule_of_child] == 0] = 0
    return after, whole


def _with_copies(table: RuleTable, rules: Ints, lengths: Ints, marks: Ints) -> RuleTable:
    """The table, and then these rules under their parents' twins.

    Each keeps so many of its children, and the one at its mark, unless that is -1, is a twin.
    """
    if lengths.sum() > 4 * MOST_RULES:
        raise LimitError(
            f"a rule with {lengths.max():,} children needs a copy for each; split the long rules"
        )
    size, children = len(table.nonterminals), table.children[ranges(table.offsets[rules], lengths)]
    children[(offsets_of(lengths)[:-1] + marks)[marks >= 0]] += size
    return RuleTable(
        table.nonterminals * 2,  # Of the symbols that share a name, the name finds the last.
        table.words,
        np.append(table.parents, table.parents[rules] + size),
        offsets_of(np.append(table.lengths, lengths)),
        np.append(table.children, children),
    )


def _floats(weights: Values) -> Floats:
    result = to_float(weights)
    if np.any((weights["mantissa"] > 0) & ((result == 0) | (result == np.inf))):
        raise LimitError(
            "the weights of some rules' trees are beyond the range of a float; "
            "normalise the grammar (--normalize)"
        )
    return result
