"""One bracket of any grammar, by the sparse kernel's rows."""

from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.sparse.arrays import SparseGrammar, Weights, Work, place_of
from pcfgkit.engines.sparse.completion import complete_symbols_adjoint
from pcfgkit.engines.sparse.passes import clear_outside, inside_pass, outside_pass
from pcfgkit.engines.sparse.rules import phrasal_pairs, tag_pairs
from pcfgkit.kernels.listed.arrays import Items
from pcfgkit.simd.jit import step
from pcfgkit.simd.packs import Values, add_value, padded, put, value_at, zero_of


@step
def fill_rows(grammar: SparseGrammar, items: Items, job: Job, work: Work, item: int) -> None:
    """Set the weights of the item's entries."""
    lexicon, size = grammar.lexicon, items.size[item]
    inside_pass(grammar, job, work, items.first[item], size)
    entry = lexicon.start[item]
    if items.is_labelled[item]:
        rows, at = _ending(grammar, work.inside, lexicon.symbol[entry], 0, size)
        put(lexicon.weight, entry, value_at(rows, at))
        return
    # The chart's own top cell has been closed under unary rules, so its splits are summed again.
    for symbol in range(grammar.phrasal):
        put(lexicon.weight, entry + symbol, zero_of(lexicon.weight))
    for turn in range(1, size + 1):
        middle, places = _last_children(grammar, work, turn, size)
        for place in places:
            pair = work.live_pairs[place]
            rows, at = _ending(grammar, work.inside, pair["last"], middle, size)
            if not pair["skip"]:
                weight = value_at(work.inside.pairs, pair["row"]) * value_at(rows, at)
                add_value(lexicon.weight, entry + pair["parent"], weight)


@step
def fill_rows_adjoint(
    grammar: SparseGrammar,
    items: Items,
    job: Job,
    work: Work,
    item: int,
    report: Report,
    gradient: Values,
) -> None:
    """Turn the outside weights of the item's entries into its children's counts."""
    entry, size = grammar.lexicon.start[item], items.size[item]
    clear_outside(grammar, work, size)
    if items.is_labelled[item]:
        label = grammar.lexicon.symbol[entry]
        d_rows, at = _ending(grammar, work.outside, label, 0, size)
        put(d_rows, at, value_at(report.leaf_counts, entry))
        if items.closure[item]:  # The steps up from the label were not taken, so get no count.
            put(work.inside.chart, at, zero_of(gradient))
    else:
        for turn in range(1, size + 1):
            middle, places = _last_children(grammar, work, turn, size)
            for place in places:
                pair = work.live_pairs[place]
                outer = value_at(report.leaf_counts, entry + pair["parent"])
                d_rows, at = _ending(grammar, work.outside, pair["last"], middle, size)
                if not pair["skip"]:
                    add_value(d_rows, at, outer * value_at(work.inside.pairs, pair["row"]))
    complete_symbols_adjoint(grammar, work, size, padded(size + 1))
    if not items.is_labelled[item]:  # Only now, so that the top cell takes no unary steps.
        for symbol in range(grammar.phrasal):
            d_rows, at = _ending(grammar, work.outside, symbol, 0, size)
            put(d_rows, at, value_at(report.leaf_counts, entry + symbol))
            put(work.inside.chart, at, zero_of(gradient))
    outside_pass(grammar, job, work, items.first[item], size, report, gradient)


@step
def _ending(
    grammar: SparseGrammar, rows: Weights, symbol: int, start: int, end: int
) -> tuple[Values, int]:
    """Where a symbol's weight is, for a span that ends with the last child."""
    return place_of(grammar, rows, symbol, start, end, padded(end + 1))


@step
def _last_children(grammar: SparseGrammar, work: Work, turn: int, size: int) -> tuple[int, range]:
    """A split and its live pairs: those that end in a phrase in turn, then those in a tag."""
    if turn < size:
        return turn, phrasal_pairs(grammar, work, turn)
    return size - 1, tag_pairs(grammar, work, size - 1)
