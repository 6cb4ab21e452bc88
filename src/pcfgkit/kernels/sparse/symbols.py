"""The chart's rows for one column, β_A(i, j) = Σ_Y Σ_m F_AY(i, m) · β_Y(m, j), and their adjoint.

F_AY(m, m) is the weight of A ⇒ Y with nothing beside it. The inside pass gets such steps from the
closure instead. The outside pass does fill that lane, which is how unary rules get their counts.
"""

from pcfgkit.kernels.closure import close, close_adjoint
from pcfgkit.kernels.jit import step
from pcfgkit.kernels.packs import (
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
from pcfgkit.kernels.sparse.arrays import SparseGrammar, Work
from pcfgkit.kernels.sparse.rules import phrasal_pairs, tag_pairs


@step
def complete_symbols(grammar: SparseGrammar, work: Work, end: int, pitch: int) -> None:
    """Fill a column of the chart. `pending` holds what the phrasal symbols emit of its word."""
    pending, cell = work.pending, work.cell
    chart, tags, sums, _ = work.inside
    length, column = padded(end + 1), end * grammar.phrasal * pitch
    for symbol in range(grammar.phrasal):
        clear(chart, column + symbol * pitch, length)
        put(chart, column + symbol * pitch + end, value_at(grammar.empty, symbol))
    for middle in range(end - 1, -1, -1):
        if middle == end - 1:
            for at in tag_pairs(grammar, work, middle):
                pair = work.live_pairs[at]
                tag = value_at(tags, (pair["last"] - grammar.phrasal) * pitch + middle)
                add_scaled(pending, pair["parent"] * length, tag, sums, pair["row"], end)
        for symbol in range(grammar.phrasal):
            put(cell, symbol, value_at(pending, symbol * length + middle))
        close(grammar.closure, cell)
        for symbol in range(grammar.phrasal):
            put(chart, column + symbol * pitch + middle, value_at(cell, symbol))
        for at in phrasal_pairs(grammar, work, middle):
            pair = work.live_pairs[at]
            skip = pair["skip"]
            parent, row = pair["parent"] * length + skip, pair["row"] + skip
            add_scaled(pending, parent, value_at(cell, pair["last"]), sums, row, middle - skip)
    for symbol in range(grammar.phrasal):
        bits = 0
        for lane in range(0, length, TILE):
            bits |= live_bits(tile_at(chart, column + symbol * pitch + lane))
        work.ends[symbol] |= (bits != 0) << (end & 63)


@step
def complete_symbols_adjoint(grammar: SparseGrammar, work: Work, end: int, pitch: int) -> None:
    """Finish a column's outside weights α, and pass them on to F and to the last word's tags."""
    pending, cell = work.pending, work.cell
    chart, tags, sums, _ = work.inside
    d_chart, d_tags, d_sums, _ = work.outside
    length, column = padded(end + 1), end * grammar.phrasal * pitch
    clear(pending, 0, grammar.phrasal * length)
    for middle in range(end):
        for symbol in range(grammar.phrasal):
            put(cell, symbol, value_at(d_chart, column + symbol * pitch + middle))
        for at in phrasal_pairs(grammar, work, middle):
            pair = work.live_pairs[at]
            skip = pair["skip"]
            parent, row = pair["parent"] * length + skip, pair["row"] + skip
            add_value(cell, pair["last"], dot(pending, parent, sums, row, middle - skip))
        close_adjoint(grammar.closure, cell)
        for symbol in range(grammar.phrasal):
            put(pending, symbol * length + middle, value_at(cell, symbol))
            put(d_chart, column + symbol * pitch + middle, value_at(cell, symbol))
        for at in phrasal_pairs(grammar, work, middle):
            pair = work.live_pairs[at]
            skip = pair["skip"]
            parent, row = pair["parent"] * length + skip, pair["row"] + skip
            last = value_at(chart, column + pair["last"] * pitch + middle)
            add_scaled(d_sums, row, last, pending, parent, middle + 1 - skip)
        if middle == end - 1:
            for at in tag_pairs(grammar, work, middle):
                pair = work.live_pairs[at]
                tag = (pair["last"] - grammar.phrasal) * pitch + middle
                parent, row = pair["parent"] * length, pair["row"]
                add_value(d_tags, tag, dot(pending, parent, sums, row, end))
                add_scaled(d_sums, row, value_at(tags, tag), pending, parent, end)
