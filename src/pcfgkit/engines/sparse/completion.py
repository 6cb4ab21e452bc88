"""The chart's rows for one column, β_A(i, j) = Σ_Y Σ_m F_AY(i, m) · β_Y(m, j), and their adjoint.

F_AY(m, m) is the weight of A ⇒ Y with nothing beside it. The inside pass gets such steps from the
closure instead. The outside pass does fill that lane, which is how unary rules get their counts.
"""

from pcfgkit.analysis.closure import close, close_adjoint
from pcfgkit.engines.sparse.arrays import SpanRules, SparseGrammar, Work, gate_at
from pcfgkit.engines.sparse.rules import phrasal_pairs, tag_pairs
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    TILE,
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

_ENDS_AT_ONCE = 8


@step
def complete_symbols(
    grammar: SparseGrammar, rules: SpanRules, work: Work, end: int, pitch: int
) -> None:
    """Fill a column of the chart. `pending` holds what the phrasal symbols emit of its word."""
    pending, cell = work.pending, work.cell
    beta, tags, sums, _ = work.inside
    length, column = padded(end + 1), end * grammar.phrasal * pitch
    for symbol in range(grammar.phrasal):
        clear(beta, column + symbol * pitch, length)
        put(beta, column + symbol * pitch + end, value_at(grammar.empty, symbol))
    for middle in range(end - 1, -1, -1):
        if middle == end - 1:
            for at in tag_pairs(grammar, work, middle):
                pair = work.live_pairs[at]
                tag = value_at(tags, (pair["last"] - grammar.phrasal) * pitch + middle)
                parent = pair["parent"] * length + pair["skip"]
                add_scaled(pending, parent, tag, sums, pair["row"], end - pair["skip"])
        for symbol in range(grammar.phrasal):
            put(cell, symbol, value_at(pending, symbol * length + middle))
        if middle == 0 and end == rules.stops_at:
            close(rules.closure, cell)
        else:
            _set_gates(grammar, rules, middle, end)
            close(grammar.closure, cell)
        for symbol in range(grammar.phrasal):
            put(beta, column + symbol * pitch + middle, value_at(cell, symbol))
        for at in phrasal_pairs(grammar, work, middle):
            pair = work.live_pairs[at]
            last, skip = value_at(cell, pair["last"]), pair["skip"]
            if pair["spans"] and live_bits(last):
                parent = pair["parent"] * length + skip
                add_scaled(pending, parent, last, sums, pair["row"], middle - skip)
    for symbol in range(grammar.phrasal):
        bits = 0
        for lane in range(0, length, TILE):
            bits |= live_bits(tile_at(beta, column + symbol * pitch + lane))
        work.ends[symbol] |= (bits != 0) << (end & 63)


@step
def _set_gates(grammar: SparseGrammar, rules: SpanRules, start: int, end: int) -> None:
    for at in rules.gate_steps:
        weight = value_at(rules.weights, gate_at(rules, grammar.closure.target[at], start, end))
        put(grammar.closure.factor, at, weight)


@step
def complete_symbols_adjoint(
    grammar: SparseGrammar, rules: SpanRules, work: Work, end: int, pitch: int
) -> None:
    """Finish a column's outside weights α, and pass them on to the last word's tags."""
    pending, cell, inner = work.pending, work.cell, work.cell[grammar.phrasal :]
    beta, _, sums, _ = work.inside
    alpha, alpha_tags, _, _ = work.outside
    length, column = padded(end + 1), end * grammar.phrasal * pitch
    clear(pending, 0, grammar.phrasal * length)
    for middle in range(end):
        for symbol in range(grammar.phrasal):
            put(cell, symbol, value_at(alpha, column + symbol * pitch + middle))
            put(inner, symbol, value_at(beta, column + symbol * pitch + middle))
        for at in phrasal_pairs(grammar, work, middle):
            pair = work.live_pairs[at]
            if pair["spans"] and (live_bits(value_at(inner, pair["last"])) or not grammar.prune):
                parent, size = pair["parent"] * length + pair["skip"], middle - pair["skip"]
                add_value(cell, pair["last"], dot(pending, parent, sums, pair["row"], size))
        if middle == 0 and end == rules.stops_at:
            close_adjoint(rules.closure, cell)
        else:
            _set_gates(grammar, rules, middle, end)
            close_adjoint(grammar.closure, cell)
        for symbol in range(grammar.phrasal):
            put(pending, symbol * length + middle, value_at(cell, symbol))
            put(alpha, column + symbol * pitch + middle, value_at(cell, symbol))
        if middle == end - 1:
            for at in tag_pairs(grammar, work, middle):
                pair = work.live_pairs[at]
                tag = (pair["last"] - grammar.phrasal) * pitch + middle
                parent, size = pair["parent"] * length + pair["skip"], end - pair["skip"]
                add_value(alpha_tags, tag, dot(pending, parent, sums, pair["row"], size))
    for place, unary in enumerate(grammar.pairs.unary):
        parent, last = (
            grammar.pairs.parent[unary] * length,
            column + grammar.pairs.last[unary] * pitch,
        )
        for lane in range(0, end, TILE):
            uses = tile_at(pending, parent + lane) * tile_at(beta, last + lane)
            put(
                work.unary_sums,
                place * pitch + lane,
                tile_at(work.unary_sums, place * pitch + lane) + uses,
            )


@step
def pairs_adjoint(grammar: SparseGrammar, work: Work, middle: int, words: int, pitch: int) -> None:
    """∂F_AY(i, m) = Σ_j α_A(i, j) · β_Y(m, j) for one column m, in a row per pair.

    Every later column's α is finished by now, so F's adjoint need not be kept between columns.
    """
    beta, tags, _, _ = work.inside
    alpha, _, d_sums, _ = work.outside
    phrasal, lasts, length = grammar.phrasal, work.pending, padded(middle + 1)
    work.reach[:] = -1
    for at in phrasal_pairs(grammar, work, middle):
        pair = work.live_pairs[at]
        row, size = pair["pair"] * length + pair["skip"], length - pair["skip"]
        clear(d_sums, row, size)
        if not pair["spans"]:
            uses = value_at(
                work.unary_sums, grammar.pairs.unary_place[pair["pair"]] * pitch + middle
            )
            put(d_sums, pair["pair"] * length + middle, uses)
            continue
        symbol = pair["last"]
        if work.reach[symbol] < 0:
            work.reach[symbol] = middle
            for end in range(middle + 1, words + 1):
                last = value_at(beta, (end * phrasal + symbol) * pitch + middle)
                put(lasts, symbol * pitch + end, last)
                work.reach[symbol] = max(work.reach[symbol], end * live_bits(last))
        # A few ends at a time, so that their rows stream while each sum stays in a register.
        for first in range(middle + 1, work.reach[symbol] + 1, _ENDS_AT_ONCE):
            stop = min(first + _ENDS_AT_ONCE, work.reach[symbol] + 1)
            for lane in range(0, size, TILE):
                sums = tile_at(d_sums, row + lane)
                for end in range(first, stop):
                    parent = (end * phrasal + pair["parent"]) * pitch + pair["skip"]
                    sums += value_at(lasts, symbol * pitch + end) * tile_at(alpha, parent + lane)
                put(d_sums, row + lane, sums)
    for at in tag_pairs(grammar, work, middle):
        pair = work.live_pairs[at]
        row, size = pair["pair"] * length + pair["skip"], length - pair["skip"]
        parent = ((middle + 1) * phrasal + pair["parent"]) * pitch + pair["skip"]
        clear(d_sums, row, size)
        tag = value_at(tags, (pair["last"] - phrasal) * pitch + middle)
        add_scaled(d_sums, row, tag, alpha, parent, size)
