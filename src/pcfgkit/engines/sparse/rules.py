"""The pairs' rows for one column, F_AY(i, j) = Σ_γ w(A → γ Y) · β_γ(i, j), and their adjoint."""

from pcfgkit.engines.sparse.arrays import GUARD, NO_ROW, SparseGrammar, Work
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    TILE,
    Values,
    add_scaled,
    add_value,
    clear,
    dot,
    live_bits,
    padded,
    put,
    tile_at,
    value_at,
)

# In shorter rows, cutting leading zeros saves less than the irregular loops cost.
_LONGEST_UNCUT = 16


@step
def sum_rules(grammar: SparseGrammar, work: Work, end: int, count: int, used: int) -> int:
    """Fold `count` trie rows into F, where `used` values are taken. Returns how many now are."""
    trie, pairs = grammar.trie, grammar.pairs
    sums, length = work.inside.pairs, padded(end + 1)
    column, next_column = end * len(pairs.parent), (end + 1) * len(pairs.parent)
    row_of = work.pair_row[column:next_column]
    row_of[:] = NO_ROW
    phrasal, tagged, first = 0, 0, used
    for entry in range(count):
        node = work.queue[entry]
        for rule in range(trie.rule_start[node], trie.rule_start[node + 1]):
            pair = trie.rule_pair[rule]
            if grammar.prune and not pairs.lookahead[pair] & work.next_word[end]:
                continue
            if row_of[pair] == NO_ROW:
                is_tag = pairs.last[pair] >= grammar.phrasal
                live = work.live_pairs[next_column - 1 - tagged if is_tag else column + phrasal]
                live["parent"], live["last"] = pairs.parent[pair], pairs.last[pair]
                live["row"] = row_of[pair] = used
                live["pair"], live["skip"], work.pair_skip[column + pair] = pair, 0, 0
                live["spans"] = pairs.unary_place[pair] < 0
                clear(sums, used, length)
                used += length
                tagged += is_tag
                phrasal += not is_tag
            weight, source = value_at(trie.rule_weight, rule), entry * (length + GUARD)
            add_scaled(sums, row_of[pair], weight, work.inside.nodes, source, length)
    work.live_counts[2 * end], work.live_counts[2 * end + 1] = phrasal, tagged
    if grammar.prune and length > _LONGEST_UNCUT:
        return _cut_leading_zeros(grammar, work, end, first, used)
    return used


@step
def _cut_leading_zeros(grammar: SparseGrammar, work: Work, end: int, first: int, last: int) -> int:
    """Pack the column's rows, at `first:last` in F, without their leading tiles of zeros."""
    sums, length, size = work.inside.pairs, padded(end + 1), len(grammar.pairs.parent)
    front, back, used = end * size, (end + 1) * size - 1, first
    front_end = front + work.live_counts[2 * end]
    for row in range(first, last, length):
        is_phrasal = front < front_end and work.live_pairs[front]["row"] == row
        live, skip = work.live_pairs[front if is_phrasal else back], 0
        front, back = front + is_phrasal, back - (not is_phrasal)
        while skip + TILE < length and not live_bits(tile_at(sums, row + skip)):
            skip += TILE
        for lane in range(skip, length, TILE):
            put(sums, used + lane - skip, tile_at(sums, row + lane))
        slot = end * size + live["pair"]
        live["row"], live["skip"] = used, skip
        work.pair_row[slot], work.pair_skip[slot] = used - skip, skip
        used += length - skip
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
            slot = column + trie.rule_pair[rule]
            if work.pair_row[slot] != NO_ROW:
                skip, weight = work.pair_skip[slot], value_at(trie.rule_weight, rule)
                outer, inner, size = trie.rule_pair[rule] * length + skip, row + skip, length - skip
                add_value(gradient, rule, dot(d_sums, outer, work.inside.nodes, inner, size))
                add_scaled(d_rows, inner, weight, d_sums, outer, size)


@step
def phrasal_pairs(grammar: SparseGrammar, work: Work, end: int) -> range:
    """Where `work.live_pairs` lists a column's pairs whose last symbol is phrasal."""
    first = end * len(grammar.pairs.parent)
    return range(first, first + work.live_counts[2 * end])


@step
def tag_pairs(grammar: SparseGrammar, work: Work, end: int) -> range:
    stop = (end + 1) * len(grammar.pairs.parent)
    return range(stop - work.live_counts[2 * end + 1], stop)
