"""Splits each rule as A → γ Y and shares the strings γ in a trie."""

from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.graphs import spread
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Bools, Ints, offsets_of, ranges, row_of_each


class Splits(NamedTuple):
    """Each way to choose the last child of a rule that covers any words, in the trie's order.

    The children after it must be able to derive nothing. So a rule with k nullable children has at
    most k + 1 splits, not 2^k variants.
    """

    rule: Ints
    last_entry: Ints  # Y's place in `table.children`.
    pair: Ints
    node: Ints
    is_unary: Bools  # Y is phrasal and all of γ is nullable.
    pair_parent: Ints
    pair_last: Ints
    pair_lookahead: Ints
    word_bit: Ints
    node_parent: Ints
    node_symbol: Ints
    node_lookahead: Ints
    child_start: Ints
    split_start: Ints


def split_rules(symbols: Symbols, child_is_nullable: Bools) -> Splits:
    table, rules = symbols.table, symbols.phrasal_rules
    entries = ranges(table.offsets[rules], table.lengths[rules])
    rule = rules[row_of_each(table.lengths[rules])]
    solid_before = offsets_of((~child_is_nullable).astype(np.int64))
    can_begin = solid_before[entries] == solid_before[table.offsets[rule]]
    can_end = solid_before[entries + 1] == solid_before[table.offsets[rule + 1]]

    word_bit = _word_bits(symbols)
    corners = symbols.children[entries[can_begin]]
    lookahead = spread(corners, symbols.parents(rule[can_begin]), word_bit)

    entries, rule, can_begin = entries[can_end], rule[can_end], can_begin[can_end]
    node, node_parent, node_symbol = _build_trie(symbols, entries, table.offsets[rule])
    order = np.argsort(node, kind="stable")
    entries, rule, can_begin, node = entries[order], rule[order], can_begin[order], node[order]
    last = symbols.children[entries]
    pairs, pair = np.unique(last * symbols.phrasal + symbols.parents(rule), return_inverse=True)
    pair_last, pair_parent = np.divmod(pairs, symbols.phrasal)

    size = len(node_symbol)
    own_lookahead = np.zeros(size, np.int64)
    np.bitwise_or.at(own_lookahead, node, lookahead[last])
    return Splits(
        rule=rule,
        last_entry=entries,
        pair=pair,
        node=node,
        is_unary=can_begin & (last < symbols.phrasal),
        pair_parent=pair_parent,
        pair_last=pair_last,
        pair_lookahead=lookahead[pair_last],
        word_bit=word_bit,
        node_parent=node_parent,
        node_symbol=node_symbol,
        node_lookahead=spread(np.arange(1, size), node_parent[1:], own_lookahead),
        child_start=1 + offsets_of(np.bincount(node_parent[1:], minlength=size)),
        split_start=offsets_of(np.bincount(node, minlength=size)),
    )


def _word_bits(symbols: Symbols) -> Ints:
    """One of 64 bits for each symbol that emits words or has no rules, and 0 for the rest.

    Any choice is correct. Fewer items pass the filter if a word's symbols have few bits between
    them, so a symbol that can rewrite as another emitter, as smoothed tags do, shares its bit.
    """
    table, rules = symbols.table, symbols.phrasal_rules
    emits = np.bincount(symbols.entry_symbol, minlength=symbols.count) > 0
    emits[: symbols.phrasal] |= np.bincount(symbols.parents(rules), minlength=symbols.phrasal) == 0
    unary = rules[table.lengths[rules] == 1]
    parents, children = symbols.parents(unary), symbols.children[table.offsets[unary]]
    family = np.arange(symbols.count)
    family[parents[emits[children]]] = children[emits[children]]
    bits = np.zeros(symbols.count, np.int64)
    bits[emits] = 1 << (np.unique(family[emits], return_inverse=True)[1] & 63)
    return bits


def _build_trie(symbols: Symbols, ends: Ints, starts: Ints) -> tuple[Ints, Ints, Ints]:
    """Each string's node, and each node's parent and symbol, numbered breadth first."""
    node = np.zeros(len(ends), np.int64)
    levels, size, depth = [np.zeros(1, np.int64)], 1, 1
    growing = np.flatnonzero(ends > starts)
    while len(growing):
        keys = node[growing] * symbols.count + symbols.children[ends[growing] - depth]
        level, place = np.unique(keys, return_inverse=True)
        node[growing] = size + place
        levels.append(level)
        size += len(level)
        growing = growing[ends[growing] - depth > starts[growing]]
        depth += 1
    parent, symbol = np.divmod(np.concatenate(levels), symbols.count)
    return node, parent, symbol
