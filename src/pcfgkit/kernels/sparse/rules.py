"""The pairs' rows for one column, F_AY(i, j) = Σ_γ w(A → γ Y) · β_γ(i, j), and their adjoint."""

from pcfgkit.kernels.jit import step
from pcfgkit.kernels.packs import (
    TILE,
    Values,
    add_scaled,
    add_value,
    clear,
    dot,
    live_bits,
    padded,
    tile_at,
    value_at,
)
from pcfgkit.kernels.sparse.arrays import GUARD, SparseGrammar, Work

# Skipping fewer leading zeros than this saves less than the irregular loops cost.
_SKIP = 64


@step
def sum_rules(grammar: SparseGrammar, work: Work, end: int, count: int, used: int) -> int:
    """Fold `count` trie rows into F, where `used` values are taken. Returns how many now are."""
    trie, pairs = grammar.trie, grammar.pairs
    sums, length = work.inside.pairs, padded(end + 1)
    column, next_column = end * len(pairs.parent), (end + 1) * len(pairs.parent)
    row_of = work.pair_row[column:next_column]
    row_of[:] = -1
    phrasal = tagged = 0
    for entry in range(count):
        node = work.queue[entry]
        for rule in range(trie.rule_start[node], trie.rule_start[node + 1]):
            pair = trie.rule_pair[rule]
            if grammar.prune and not pairs.lookahead[pair] & work.next_word[end]:
                continue
            if row_of[pair] < 0:
                is_tag = pairs.last[pair] >= grammar.phrasal
                live = work.live_pairs[next_column - 1 - tagged if is_tag else column + phrasal]
                live["parent"], live["last"] = pairs.parent[pair], pairs.last[pair]
                live["row"] = row_of[pair] = used
                clear(sums, used, length)
                used += length
                tagged += is_tag
                phrasal += not is_tag
            weight, source = value_at(trie.rule_weight, rule), entry * (length + GUARD)
            add_scaled(sums, row_of[pair], weight, work.inside.nodes, source, length)
    work.live_counts[2 * end], work.live_counts[2 * end + 1] = phrasal, tagged
    for at in range(column, column + phrasal):
        live, lane = work.live_pairs[at], 0
        if grammar.prune and length > _SKIP:
            while lane + TILE < length and not live_bits(tile_at(sums, live["row"] + lane)):
                lane += TILE
        live["skip"] = lane & -_SKIP
    return used


@step
def sum_rules_adjoint(
    grammar: SparseGrammar, work: Work, end: int, count: int, gradient: Values
) -> None:
    """Pass F's outside weights to the trie's rows, and to the gradient of the rules' weights."""
    trie, length = grammar.trie, padded(end + 1)
    _, _, d_sums, d_rows = work.outside
    column = end * len(grammar.pairs.parent)
    clear(d_rows, 0, count * (length + GUARD))
    for entry in range(count):
        node, row = work.queue[entry], entry * (length + GUARD)
        for rule in range(trie.rule_start[node], trie.rule_start[node + 1]):
            outer = work.pair_row[column + trie.rule_pair[rule]]
            if outer >= 0:
                add_value(gradient, rule, dot(d_sums, outer, work.inside.nodes, row, length))
                add_scaled(d_rows, row, value_at(trie.rule_weight, rule), d_sums, outer, length)


@step
def phrasal_pairs(grammar: SparseGrammar, work: Work, end: int) -> range:
    """Where `work.live_pairs` lists a column's pairs whose last symbol is phrasal."""
    first = end * len(grammar.pairs.parent)
    return range(first, first + work.live_counts[2 * end])


@step
def tag_pairs(grammar: SparseGrammar, work: Work, end: int) -> range:
    stop = (end + 1) * len(grammar.pairs.parent)
    return range(stop - work.live_counts[2 * end + 1], stop)
