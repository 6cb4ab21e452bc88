"""Recognises a grammar that recurses at one end of its rules only, and unfolds it to an automaton.

A node stands for a symbol followed by another node, and node 0 for nothing. So A → X Y takes the
node (A, k) to (X, (Y, k)), and the nodes are finite if only a rule's last child leads back to its
parent. A grammar that recurses on the left is unfolded with its rules reversed.
"""

from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.graphs import components, derivable, per_child, rules_where_all, spread
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Bools, Ints, grouped, ranges

# A symbol is copied for each thing that can follow it. Past this growth a chart is cheaper.
_MOST_GROWTH, _ALWAYS_ALLOWED = 8, 2000


class Automaton(NamedTuple):
    """Each link takes its `target` node to its `source` node, by a rule or by `len(table)`."""

    nodes: int
    root: int
    is_mirrored: bool
    late_nodes: Ints  # Those whose edges choose a rule after its first tag has been read.
    edge_target: Ints
    edge_source: Ints
    edge_rule: Ints
    arc_target: Ints
    arc_source: Ints
    arc_rule: Ints
    arc_symbol: Ints  # The arc reads any word that this symbol emits. Sorted.
    arc_parent: Ints  # The symbol whose rule holds that word.

    def reading_forwards(self) -> "Automaton":
        """One that gives the same weights and reads the first word first. It builds no trees."""
        if self.is_mirrored:
            return self
        swap = np.arange(self.nodes)
        swap[[0, self.root]] = self.root, 0
        return self._replace(
            is_mirrored=True,
            edge_target=swap[self.edge_source],
            edge_source=swap[self.edge_target],
            arc_target=swap[self.arc_source],
            arc_source=swap[self.arc_target],
        )


def automaton_of(symbols: Symbols, strings: Ints) -> Automaton | None:
    """None unless the rules that a tree can use are left- or right-linear.

    The rules `strings` are left to the lexicon.
    """
    table = symbols.table
    if _has_doubling(symbols):
        return None
    rules = np.setdiff1d(_useful_rules(symbols, np.ones(len(table), bool)), strings, True)
    emitters = np.union1d(symbols.entry_symbol, symbols.parents(strings))
    entries = ranges(table.offsets[rules], table.lengths[rules])
    entries = entries[symbols.children[entries] < symbols.phrasal]
    rule = table.rule_of_child[entries]
    parents, children = symbols.parents(rule), symbols.children[entries]
    is_inner = {False: entries + 1 < table.offsets[rule + 1], True: entries > table.offsets[rule]}
    component = components(parents, children, symbols.phrasal)
    recurses = component[parents] == component[children]
    for is_mirrored in sorted(is_inner, key=lambda side: int(is_inner[side].sum())):
        if not np.any(recurses & is_inner[is_mirrored]):
            found = _Unfolder(symbols, rules, emitters, is_mirrored).unfold()
            if found:
                return found
    return None


def _has_doubling(symbols: Symbols) -> bool:
    """Whether a few rules show that some A → A A is useful. This rules out a dense grammar fast."""
    table = symbols.table
    allowed = table.lengths < 2
    pairs = np.flatnonzero(table.lengths == 2)
    twins = pairs[table.children[table.offsets[pairs]] == table.children[table.offsets[pairs] + 1]]
    allowed[twins] = True
    doubling = twins[table.children[table.offsets[twins]] == table.parents[twins]]
    return len(doubling) > 0 and bool(np.isin(doubling, _useful_rules(symbols, allowed)).any())


def _useful_rules(symbols: Symbols, allowed: Bools) -> Ints:
    """The rules, other than lexical ones, of the trees that the allowed rules make."""
    table = symbols.table
    finishes = allowed & rules_where_all(table, per_child(table, derivable(table, allowed), True))
    entries = finishes[table.rule_of_child] & (table.children >= 0)
    is_start = (symbols.of_nonterminal == 0).astype(np.int64)
    used = spread(table.parents[table.rule_of_child[entries]], table.children[entries], is_start)
    rules = symbols.phrasal_rules[finishes[symbols.phrasal_rules]]
    useful: Ints = rules[used[table.parents[rules]] > 0]
    return useful


class _Bundles:
    """Rules A → 'word' B that differ only in the word. One leads, and is unfolded for them all."""

    def __init__(self, symbols: Symbols, rules: Ints, is_mirrored: bool) -> None:
        table = symbols.table
        pairs = rules[table.lengths[rules] == 2]
        pairs = pairs[table.children[table.offsets[pairs] + is_mirrored] < 0]
        rests = symbols.children[table.offsets[pairs] + (not is_mirrored)]
        keys = table.parents[pairs] * symbols.count + rests
        _, first, bundle = np.unique(keys, return_index=True, return_inverse=True)
        leader = np.arange(len(table) + 1)
        leader[pairs] = pairs[first][bundle]
        self.leaders = rules[leader[rules] == rules]
        self._members, self._starts = grouped(leader, len(leader))
        self.sizes = np.diff(self._starts)
        self._symbols, self._is_mirrored = symbols, is_mirrored

    def undone(self, arcs: Ints) -> Ints:
        """With a copy of a leader's arc for each other rule of its bundle."""
        leaders, sizes = arcs[:, 2], self.sizes[arcs[:, 2]]
        arcs, is_copy = arcs.repeat(sizes, axis=0), (sizes > 1).repeat(sizes)
        arcs[:, 2] = self._members[ranges(self._starts[leaders], sizes)]
        places = self._symbols.table.offsets[arcs[is_copy, 2]] + self._is_mirrored
        arcs[is_copy, 3] = self._symbols.children[places]
        return arcs


class _Unfolder:
    def __init__(self, symbols: Symbols, rules: Ints, emitters: Ints, is_mirrored: bool) -> None:
        table = symbols.table
        self._is_mirrored, self._no_rule = is_mirrored, len(table)
        self._first_word = len(table.nonterminals)
        self._emitters = set(emitters.tolist())
        self._most_links = _MOST_GROWTH * (len(table) + len(table.children)) + _ALWAYS_ALLOWED
        self._rules: dict[int, list[tuple[int, list[int]]]] = {}
        self._bundles = _Bundles(symbols, rules, is_mirrored)
        rules = self._bundles.leaders
        sides: dict[int, tuple[set[int], set[tuple[int, ...]]]] = {}
        for rule, parent in zip(rules.tolist(), symbols.parents(rules).tolist(), strict=True):
            children = symbols.children[table.offsets[rule] : table.offsets[rule + 1]]
            right = children.tolist()[:: -1 if is_mirrored else 1]
            self._rules.setdefault(parent, []).append((rule, right))
            if right and symbols.phrasal <= right[0] < self._first_word:
                parents, rests = sides.setdefault(right[0], (set(), set()))
                parents.add(parent)
                rests.add(tuple(right[1:]))
        self._read_first = {tag for tag, side in sides.items() if len(side[0]) <= len(side[1])}
        """Tags that are read once per parent, before the rule is chosen, which takes fewer arcs."""
        self._count = 1
        self._late: list[int] = []
        self._nodes: dict[tuple[int, int, int], int] = {}
        self._pending: list[tuple[int, int, int]] = []
        self._edges: list[tuple[int, int, int]] = []
        self._arcs: list[tuple[int, int, int, int, int]] = []

    def unfold(self) -> Automaton | None:
        root = self._node(0, 0, 0)
        for key in self._pending:  # It grows meanwhile.
            self._expand(self._nodes[key], *key)
            if len(self._edges) + len(self._arcs) + self._count > self._most_links:
                return None
        edges = np.array(self._edges, np.int64).reshape(-1, 3)
        arcs = np.array(self._arcs, np.int64).reshape(-1, 5)
        if self._bundles.sizes[arcs[:, 2]].sum() > self._most_links:
            return None
        arcs = self._bundles.undone(arcs)
        arcs = arcs[np.argsort(arcs[:, 3], kind="stable")]
        return Automaton(
            self._count,
            root,
            self._is_mirrored,
            np.array(self._late, np.int64),
            *edges.T.copy(),
            *arcs.T.copy(),
        )

    def _new_node(self) -> int:
        self._count += 1
        return self._count - 1

    def _node(self, symbol: int, rest: int, parent: int) -> int:
        key = symbol, rest, parent if symbol >= self._first_word else symbol
        if key not in self._nodes:
            self._nodes[key] = self._new_node()
            self._pending.append(key)
        return self._nodes[key]

    def _expand(self, node: int, symbol: int, rest: int, parent: int) -> None:
        if symbol in self._emitters:
            self._arcs.append((node, rest, self._no_rule, symbol, parent))
        after_tag: dict[int, int] = {}
        for rule, right in self._rules.get(symbol, ()):
            tail = rest
            for child in right[:0:-1]:
                tail = self._node(child, tail, symbol)
            if not right:
                self._edges.append((node, tail, rule))
            elif (first := right[0]) >= self._first_word:
                self._arcs.append((node, tail, rule, first, symbol))
            elif first in self._read_first:
                if first not in after_tag:
                    after_tag[first] = self._new_node()
                    self._late.append(after_tag[first])
                    self._arcs.append((node, after_tag[first], self._no_rule, first, first))
                self._edges.append((after_tag[first], tail, rule))
            else:
                self._edges.append((node, self._node(first, tail, symbol), rule))
