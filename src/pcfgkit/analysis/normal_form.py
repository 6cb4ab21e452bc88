"""Chomsky normal form, with the same weight for every sentence.

Rules are cut to two children, then lose their empty children, and last their unary chains. Weights
are wide values on the way, so only a final one can be too small for a float.
"""

import logging
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.closure import close
from pcfgkit.analysis.empties import Empties, name_some
from pcfgkit.analysis.graphs import per_child, rules_where_all
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.analysis.usage import usage
from pcfgkit.errors import DivergenceError, GrammarError, LimitError
from pcfgkit.model.arrays import Bools, Ints, grouped, offsets_of, ranges, row_of_each
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.markov import is_markovized, part_of
from pcfgkit.model.rule import Rule
from pcfgkit.model.table import RuleTable, check_rule_count
from pcfgkit.model.unknown import ANY_WORD
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import is_infinite, over, times, to_float, wide, wide_sum_by

_MISSING = np.iinfo(np.int64).max


class _Rules(NamedTuple):
    parent: Ints
    left: Ints
    right: Ints
    """A rule of one child has `_MISSING` here, and an empty rule on the left too."""
    weight: Values

    def only(self, rules: Bools | Ints) -> "_Rules":
        return _Rules(self.parent[rules], self.left[rules], self.right[rules], self.weight[rules])

    def plus(self, *others: "_Rules") -> "_Rules":
        return _Rules(*map(np.concatenate, zip(self, *others, strict=True)))

    def table(self, names: list[str], words: tuple[str, ...]) -> RuleTable:
        children = np.stack([self.left, self.right], axis=1)
        offsets = offsets_of(np.count_nonzero(children != _MISSING, axis=1))
        return RuleTable(names, words, self.parent, offsets, children[children != _MISSING])


@takes_grammar
def to_cnf(grammar: Grammar) -> Grammar:
    """A grammar of rules `A -> B C` and `A -> 'word'` that gives each sentence the same weight.

    If the empty sentence has weight, the start symbol has an empty rule and is nobody's child.
    Rules that no tree uses are left out. A normalised grammar whose trees all end stays normalised.
    """
    table, start = grammar.table, grammar.start_index
    if _is_cnf(table, start):
        return grammar
    if grammar.constraints.exist or grammar.pseudocounts.any():
        logging.getLogger("pcfgkit").warning(
            "the normal form has other rules, so none is frozen or tied or has a pseudo-count"
        )
    used, names = usage(grammar).used, [*table.nonterminals]
    if not used[start]:
        raise GrammarError(f"{grammar.start!r} derives no sentence; `pcfgkit check` says why")
    is_live = used[table.parents] & rules_where_all(table, per_child(table, used, True))
    rules = _binarized(grammar, np.flatnonzero(is_live & (grammar.weights > 0)), names)
    binary = Grammar(rules.table(names, table.words), to_float(rules.weight), start=grammar.start)
    empty, emits = Empties(binary.table).weights(binary.weights), usage(binary).emits
    _refuse_infinite(table, is_infinite(empty), "empty trees")
    rules = _without_unaries(_without_empties(rules, empty, emits), table, len(names), start)

    start_rules = rules.only(rules.parent == start)
    if empty[start]["mantissa"]:
        if start in rules.left or start in rules.right:
            start = len(names)
            names.append(next(_fresh_names(table, "S", 0)))
        nothing = np.array([_MISSING])
        empty_rule = _Rules(np.array([start]), nothing, nothing, empty[[grammar.start_index]])
        start_rules = start_rules._replace(parent=np.full_like(start_rules.parent, start))
        start_rules = start_rules.plus(empty_rule)
    rules = start_rules.plus(rules.only(rules.parent != start))
    if grammar.is_normalized and empty["mantissa"].any():
        rules = _rescaled(rules, empty, start)
    return _finished(rules, names, table, start)


def _is_cnf(table: RuleTable, start: int) -> bool:
    words = np.bincount(table.rule_of_child[table.children < 0], minlength=len(table))
    may_be_empty = (table.parents == start) & (start not in table.children)
    return bool(np.all((table.lengths + words == 2) | ((table.lengths == 0) & may_be_empty)))


def _fresh_names(table: RuleTable, stem: str, first: int) -> Iterator[str]:
    """No word has one either, since some formats have no quotes."""
    for number in count(first):
        name = f"{stem}{number}"
        # The trees of a treebank's grammar show only the treebank's nodes.
        name = part_of(name) if stem == "X" and is_markovized(table) else name
        if name not in table.nonterminal_index and name not in table.word_index:
            yield name


def _binarized(grammar: Grammar, live: Ints, names: list[str]) -> _Rules:
    """A new symbol, added to `names`, for each word among other children and each rule's tail."""
    table, fresh = grammar.table, _fresh_names(grammar.table, "X", 1)
    helpers: dict[tuple[int, int], int] = {}

    def helper(left: int, right: int = _MISSING) -> int:
        if (left, right) not in helpers:
            helpers[left, right] = len(names)
            names.append(next(fresh))
        return helpers[left, right]

    lengths, starts = table.lengths[live], table.offsets[live]
    padded = np.append(table.children, [0, 0])
    left, right = (np.where(lengths > side, padded[starts + side], _MISSING) for side in (0, 1))
    for at in np.flatnonzero((lengths > 2) | ((lengths == 2) & (np.minimum(left, right) < 0))):
        children = table.children[starts[at] : starts[at] + lengths[at]].tolist()
        left[at], *middle, tail = (helper(code) if code < 0 else code for code in children)
        for code in reversed(middle):
            tail = helper(code, tail)
        right[at] = tail
    added = np.array([(code, *pair) for pair, code in helpers.items()], np.int64).reshape(-1, 3).T
    own = _Rules(table.parents[live], left, right, wide(grammar.weights[live]))
    return own.plus(_Rules(added[0], added[1], added[2], wide(np.ones(len(helpers)))))


def _without_empties(rules: _Rules, empty: Values, emits: Bools) -> _Rules:
    """`A -> B C` also gives `A -> B` times the weight of C's empty trees, and likewise `A -> C`."""
    pairs = rules.only(rules.right != _MISSING)
    for kept, lost in (pairs.left, pairs.right), (pairs.right, pairs.left):
        weights = times(pairs.weight, empty[lost])
        shorter = _Rules(pairs.parent, kept, np.full_like(kept, _MISSING), weights)
        rules = rules.plus(shorter.only(weights["mantissa"] > 0))
    has_words = _per_code(emits, rules.left, True) & _per_code(emits, rules.right, True)
    return rules.only(has_words & (rules.left != _MISSING))


def _per_code(values: Values, codes: Ints, otherwise: object) -> Values:
    """A value for each nonterminal that has one, and `otherwise` for words and missing children."""
    padded = np.append(values, np.array([otherwise], values.dtype))
    return padded[np.where(codes < 0, len(values), codes.clip(max=len(values)))]


def _without_unaries(rules: _Rules, table: RuleTable, size: int, start: int) -> _Rules:
    """Each symbol gets the other rules of those below it, times the weight of all chains there."""
    is_unary = (rules.right == _MISSING) & (rules.left >= 0)
    unary, rules = rules.only(is_unary), rules.only(~is_unary)
    closed = UnarySteps(unary.parent, unary.left, size).close(unary.weight)
    _refuse_infinite(table, closed.diverges, "unary cycles")
    # A symbol that only unary rules led to is not needed any more.
    is_needed = np.isin(np.arange(size), np.concatenate([rules.left, rules.right, [start]]))
    order, offsets = grouped(rules.parent, size)
    alone = np.setdiff1d(np.flatnonzero(is_needed), unary.left)
    sizes, nothing = np.diff(offsets), wide(np.zeros(size))
    chains = [(alone, alone, wide(np.ones(len(alone))))]
    for bottom in np.unique(unary.left):
        column = nothing.copy()
        column[bottom] = wide(1.0)
        kernel(close, "wide")(closed.closure, column)
        tops = np.flatnonzero(column["mantissa"] * is_needed)
        chains.append((tops, np.full_like(tops, bottom), column[tops]))
    tops, bottoms, weights = map(np.concatenate, zip(*chains, strict=True))
    check_rule_count(int(sizes[bottoms].sum()))
    copies, chain = order[ranges(offsets[bottoms], sizes[bottoms])], row_of_each(sizes[bottoms])
    weights = times(rules.weight[copies], weights[chain])

    # A parent may get the same children from several symbols, and those rules add.
    pairs = np.stack([rules.left, rules.right], axis=1)
    pairs, pair_of = np.unique(pairs, axis=0, return_inverse=True)
    keys, key_of = np.unique(
        tops[chain] * len(pairs) + pair_of.ravel()[copies], return_inverse=True
    )
    parents, places = np.divmod(keys, len(pairs))
    sums = wide_sum_by(key_of, weights, len(keys))
    return _Rules(parents, pairs[places, 0], pairs[places, 1], sums)


def _refuse_infinite(table: RuleTable, flags: Bools, what: str) -> None:
    if flags.any():
        raise DivergenceError(
            f"the {what} of {name_some(table, flags[: len(table.nonterminals)])} have infinite "
            "weight, so there is no normal form; normalise the grammar (--normalize)"
        )


def _rescaled(rules: _Rules, empty: Values, start: int) -> _Rules:
    """Each symbol's weights given that it is not empty. In a tree, these factors cancel."""
    shares = 1 - to_float(empty)
    shares[(shares <= 0) | (np.arange(len(shares)) == start)] = 1
    parent, left, right = (
        wide(_per_code(shares, codes, 1)) for codes in (rules.parent, rules.left, rules.right)
    )
    return rules._replace(weight=over(times(rules.weight, times(left, right)), parent))


def _finished(rules: _Rules, names: list[str], original: RuleTable, start: int) -> Grammar:
    weights = to_float(rules.weight)
    is_lost = ~np.isclose(to_float(over(wide(weights), rules.weight)), 1, 1e-12, 0)
    if is_lost.any():
        rule = Rule(*rules.only(is_lost).table(names, original.words)[0])
        raise LimitError(
            f"in the normal form, the weight of {rule} is out of a float's range; "
            "first remove the rules whose weights are nearly 0, or normalise the grammar"
        )
    if ANY_WORD in original.word_index:
        # A word that only useless rules had would be unknown from now on, and so gain weight.
        dead = np.setdiff1d(~np.arange(len(original.words)), rules.left)
        zeros = np.zeros(len(dead))
        parents, missing = np.full_like(dead, start), np.full_like(dead, _MISSING)
        rules = rules.plus(_Rules(parents, dead, missing, wide(zeros)))
    table = rules.table(names, original.words).trimmed()
    return Grammar(table, to_float(rules.weight), start=names[start])
