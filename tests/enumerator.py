"""Lists the derivations of any kind of input, one by one. It shares no code with the engines.

A cycle gives infinitely many, so each cycle of a tested grammar has a *light* rule, and the list
stops where so many of those have been used that the rest weigh too little to see.
"""

import math
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

import pcfgkit as pk

LIGHT = 1e-4
_MORE_LIGHT_RULES = 3
_MOST_TREES = 1500


class TooManyTreesError(Exception):
    pass


class Input(NamedTuple):
    edges: tuple
    """Each is (start, end, word, weight, tag)."""
    spans: tuple = ()
    """Each is ((start, end, label), weight)."""
    brackets: tuple = ()
    non_crossing: bool = False
    pairs: tuple | None = None

    @property
    def length(self):
        return max((edge[1] for edge in self.edges), default=0)


class Node(NamedTuple):
    symbol: str
    start: int
    end: int
    rule: int | None
    """None for a tag that an edge gives to a word which the grammar lacks."""
    children: tuple
    """Nodes, and the numbers of edges."""
    weight: float
    """Of its rules and edges."""
    light_rules: int

    def nodes(self):
        yield self
        for child in self.children:
            if isinstance(child, Node):
                yield from child.nodes()

    def leaves(self):
        """Each edge, with the node right above it."""
        for child in self.children:
            yield from child.leaves() if isinstance(child, Node) else [(child, self)]


def label_of(symbol):
    return re.split(r"\^<(?:under|part|sub)1>", symbol)[0]


def is_hidden(symbol):
    return "^<part1>" in symbol


def has_label(symbol, label):
    return not is_hidden(symbol) and label in (None, symbol, label_of(symbol))


def readings(grammar, given):
    """(edge, symbol, rule, weight) for each way that one node can read one edge."""
    lexical = [
        (number, rule)
        for number, rule in enumerate(grammar.rules)
        if len(rule.children) == 1 and rule.children[0].is_word
    ]
    for edge, (_, _, word, weight, tag) in enumerate(given.edges):
        own = [(n, r) for n, r in lexical if tag in (None, r.parent, label_of(r.parent))]
        if tag is not None and word not in grammar.words:
            yield from ((edge, tag, None, weight) for tag in sorted({r.parent for _, r in own}))
        for number, rule in own:
            if rule.children[0].name == word:
                yield edge, rule.parent, number, weight * rule.weight


def subtrees(grammar, given, most_light_rules):
    """By (symbol, start, end). Spans, brackets and pairs are not heeded yet."""
    rules = [
        (number, rule)
        for number, rule in enumerate(grammar.rules)
        if rule.weight and not (len(rule.children) == 1 and rule.children[0].is_word)
    ]
    found, read = defaultdict(list), [*readings(grammar, given)]

    def rows(children, start, end, spare):
        if not children:
            yield from [((), 1.0, 0)] * (start == end)
            return
        name, is_word = children[0]
        for middle in range(start if children[1:] else end, end + 1):
            firsts = [(node, *node[5:]) for node in found[name, start, middle]]
            if is_word:
                firsts = [
                    (edge, own[3], 0)
                    for edge, own in enumerate(given.edges)
                    if (*own[:3], own[4]) == (start, middle, name, None) and own[3]
                ]
            rests = firsts and [*rows(children[1:], middle, end, spare)]
            within = [[rest for rest in rests if rest[2] <= most] for most in range(spare + 1)]
            for first, weight, light in firsts if rests else ():
                for rest, more, lighter in within[spare - light] if light <= spare else ():
                    yield (first, *rest), weight * more, light + lighter

    for width in range(given.length + 1):
        for start in range(given.length - width + 1):
            span, is_growing = (start, start + width), True
            while is_growing:
                cell = defaultdict(list)
                for edge, symbol, number, weight in read:
                    if given.edges[edge][:2] == span and weight:
                        cell[symbol].append(Node(symbol, *span, number, (edge,), weight, 0))
                for number, rule in rules:
                    own = int(rule.weight <= LIGHT)
                    for row, weight, light in rows(rule.children, *span, most_light_rules - own):
                        node = Node(
                            rule.parent, *span, number, row, weight * rule.weight, light + own
                        )
                        cell[rule.parent].append(node)
                        if len(cell[rule.parent]) > _MOST_TREES:
                            raise TooManyTreesError
                is_growing = any(len(own) > len(found[s, *span]) for s, own in cell.items())
                found.update({(symbol, *span): own for symbol, own in cell.items()})
    return found


def pairs_of(tree):
    return tuple(
        (node.start, node.end - 1)
        for node in tree.nodes()
        if node.children[1:] and {type(node.children[0]), type(node.children[-1])} == {int}
    )


def weight_of(tree, given):
    """With the weights of its spans, and 0 unless it has the brackets and pairs."""
    nodes = [node for node in tree.nodes() if not is_hidden(node.symbol)]
    if given.pairs is not None and sorted(pairs_of(tree)) != sorted(given.pairs):
        return 0.0
    for span in {bracket[:2] for bracket in given.brackets}:
        if given.non_crossing:
            a, b = span
            if any(a < start < b < end or start < a < end < b for _, start, end, *_ in nodes):
                return 0.0
            continue
        chain = (node.symbol for node in nodes if node[1:3] == span)  # Each node is used up.
        labels = [bracket[2] for bracket in given.brackets if bracket[:2] == span]
        if not all(any(has_label(symbol, label) for symbol in chain) for label in labels):
            return 0.0
    return tree.weight * math.prod(
        weight
        for (*span, label), weight in given.spans
        if any([*node[1:3]] == span and has_label(node.symbol, label) for node in nodes)
    )


def derivations(grammar, given):
    """The weight of each tree that has any, and the `subtrees` that they were chosen from."""
    most = _MORE_LIGHT_RULES
    while True:
        parts = subtrees(grammar, given, most)
        trees = {tree: weight_of(tree, given) for tree in parts[grammar.start, 0, given.length]}
        trees = {tree: weight for tree, weight in trees.items() if weight}
        needed = _MORE_LIGHT_RULES + min((tree.light_rules for tree in trees), default=0)
        if trees and needed <= most:
            return trees, parts
        if not trees and most > _MORE_LIGHT_RULES:
            return trees, parts
        most = max(needed, most + 1)


def as_tree(node, given):
    """The tree that a user sees."""

    def shown(child):
        if isinstance(child, int):
            return [given.edges[child][2]]
        children = [each for own in child.children for each in shown(own)]
        is_spliced = is_hidden(child.symbol) and child is not node
        return children if is_spliced else [pk.Tree(label_of(child.symbol), children)]

    return shown(node)[0]


def total_weight(grammar, given, end, goes_on=False, hole=None):
    """Of the edges up to `end`, by iterating matrices over the positions until nothing changes.

    With `goes_on` any words may follow, which gives a prefix's weight. A `hole` is a symbol and
    span whose words are left out, which gives its outside weight.
    """
    names = {symbol: 0 for rule in grammar.rules for symbol in rule.children}
    names |= {pk.Symbol(name): 0 for name in grammar.nonterminals}
    fixed = {symbol: np.zeros((end + 1, end + 1)) for symbol in names}

    def is_read(start, stop):
        return stop <= end and not (hole and start < hole[2] and hole[1] < stop)

    for start, stop, word, weight, tag in given.edges:
        if is_read(start, stop) and tag is None and word in grammar.words:
            fixed[pk.Symbol(word, is_word=True)][start, stop] += weight
    for edge, symbol, _, weight in readings(grammar, given):
        start, stop, *_, tag = given.edges[edge]
        if is_read(start, stop) and tag is not None:
            fixed[pk.Symbol(symbol)][start, stop] += weight
    for word in grammar.words if goes_on else ():
        fixed[pk.Symbol(word, is_word=True)][end, end] = 1
    if hole:
        fixed[pk.Symbol(hole[0])][hole[1:]] = 1
    values, rules = fixed, [(pk.Symbol(r.parent), r.children, r.weight) for r in grammar.rules]
    for _ in range(3000):
        before, values = values, {symbol: own.copy() for symbol, own in fixed.items()}
        for parent, children, weight in rules:
            term = weight * np.eye(end + 1)
            for child in children:
                term = term @ before[child]
            values[parent] += term
        if all((own - before[symbol] <= 1e-14 * own).all() for symbol, own in values.items()):
            return values[pk.Symbol(grammar.start)][0, end]
    raise AssertionError("the sums have not converged")
