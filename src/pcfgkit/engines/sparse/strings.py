"""The trie's rows for one column, β_Xγ(i, j) = Σ_m β_X(i, m) · β_γ(m, j), and their adjoint."""

from pcfgkit.engines.sparse.arrays import GUARD, SparseGrammar, Work
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    TILE,
    add_scaled,
    add_value,
    clear,
    dot,
    live_bits,
    lowest_bit,
    one_of,
    padded,
    put,
    tile_at,
    value_at,
    zero_of,
    zero_tile_of,
)


@step
def extend_strings(grammar: SparseGrammar, work: Work, end: int, pitch: int) -> int:
    """Walk the trie breadth first, filling a row for each live node. Returns their number."""
    trie, queue, positions = grammar.trie, work.queue, work.positions
    beta, tags, _, rows = work.inside
    length = padded(end + 1)
    next_word, keep_all = work.next_word[end], not grammar.prune
    clear(rows, 0, length + GUARD)
    put(rows, end, one_of(rows))
    queue[0] = 0
    count, entry = 1, 0
    while entry < count:
        node, source = queue[entry], entry * (length + GUARD)
        work.first_child[entry] = first = count
        entry += 1
        if trie.child_start[node] == trie.child_start[node + 1]:
            continue
        splits, starts = _live_positions(work, source, end, keep_all)
        for child in range(trie.child_start[node], trie.child_start[node + 1]):
            # No branch here: which children live is too irregular to predict.
            adjoins = (work.ends[trie.symbol[child]] & starts) != 0
            continues = (trie.lookahead[child] & next_word) != 0
            queue[count] = child
            count += (adjoins & continues) | keep_all
        for new in range(first, count):
            symbol, target = trie.symbol[queue[new]], new * (length + GUARD)
            put(rows, target + length, zero_of(rows))
            if symbol >= grammar.phrasal:
                tag = (symbol - grammar.phrasal) * pitch
                for lane in range(0, length, TILE):
                    rest = tile_at(rows, source + lane + 1)
                    put(rows, target + lane, tile_at(tags, tag + lane) * rest)
                continue
            for lane in range(0, length, TILE):
                sums, split = zero_tile_of(rows), splits - 1
                while split >= 0 and positions[split] >= lane:
                    middle = positions[split]
                    left = (middle * grammar.phrasal + symbol) * pitch
                    sums += tile_at(beta, left + lane) * value_at(rows, source + middle)
                    split -= 1
                put(rows, target + lane, sums)
    work.first_child[count] = count
    return count


@step
def extend_strings_adjoint(
    grammar: SparseGrammar, work: Work, end: int, pitch: int, count: int
) -> None:
    """Pass the outside weights of the column's trie rows down to the symbols in them."""
    beta, tags, _, rows = work.inside
    alpha, alpha_tags, _, d_rows = work.outside
    length = padded(end + 1)
    for entry in range(count - 1, -1, -1):
        if work.first_child[entry] == work.first_child[entry + 1]:
            continue
        source = entry * (length + GUARD)
        splits, _ = _live_positions(work, source, end, not grammar.prune)
        for child in range(work.first_child[entry], work.first_child[entry + 1]):
            symbol, target = grammar.trie.symbol[work.queue[child]], child * (length + GUARD)
            if symbol >= grammar.phrasal:
                tag = (symbol - grammar.phrasal) * pitch
                for lane in range(0, length, TILE):
                    outer, rest, at = tile_at(d_rows, target + lane), source + lane + 1, tag + lane
                    put(alpha_tags, at, tile_at(alpha_tags, at) + outer * tile_at(rows, rest))
                    put(d_rows, rest, tile_at(d_rows, rest) + outer * tile_at(tags, at))
                continue
            for split in range(splits):
                middle = work.positions[split]
                left = (middle * grammar.phrasal + symbol) * pitch
                rest_weight = value_at(rows, source + middle)
                add_scaled(alpha, left, rest_weight, d_rows, target, middle + 1)
                add_value(d_rows, source + middle, dot(beta, left, d_rows, target, middle + 1))


@step
def _live_positions(work: Work, row: int, end: int, keep_all: bool) -> tuple[int, int]:
    """List where a trie row has weight. Returns how many places, and their bits modulo 64."""
    count = folded = 0
    for lane in range(0, end + 1, TILE):
        # After an overflow the lanes past the end may hold NaN, so they are masked.
        bits = (1 << min(TILE, end + 1 - lane)) - 1
        if not keep_all:
            bits &= live_bits(tile_at(work.inside.nodes, row + lane))
        folded |= bits << (lane & 63)
        while bits:
            work.positions[count] = lane + lowest_bit(bits)
            count += 1
            bits &= bits - 1
    return count, folded
