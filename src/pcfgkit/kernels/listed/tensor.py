"""One unlabelled bracket of a dense grammar, with vectors over symbols.

The sparse kernel's vectors run over starts, of which a bracket has too few to fill them.
"""

from pcfgkit.kernels.batch import Job
from pcfgkit.kernels.closure import close, close_adjoint
from pcfgkit.kernels.jit import step
from pcfgkit.kernels.listed.arrays import Items, Tensor
from pcfgkit.kernels.packs import (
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
    zero_tile_of,
)
from pcfgkit.kernels.sparse.arrays import SparseGrammar


@step
def fill_cells(grammar: SparseGrammar, tensor: Tensor, items: Items, job: Job, item: int) -> None:
    """Set the weights of the item's entries."""
    lexicon, cells, size = grammar.lexicon, tensor.inside, items.size[item]
    symbols, pitch, parents = grammar.symbols, padded(grammar.symbols), padded(grammar.phrasal)
    for end in range(1, size + 1):
        if job.stop[0]:
            return
        cell, child = _cell(grammar, end - 1, end), items.first[item] + end - 1
        clear(cells, cell, pitch)
        for entry in range(lexicon.start[child], lexicon.start[child + 1]):
            symbol = lexicon.symbol[entry]
            weight = value_at(lexicon.weight, entry) * value_at(job.scales, child)
            add_value(cells, cell + symbol, weight)
            if symbol >= grammar.phrasal:
                add_scaled(cells, cell, weight, tensor.weights, _unary(grammar, symbol), parents)
        close(grammar.closure, cells[cell:])
        for start in range(end - 2, -1, -1):
            cell = _cell(grammar, start, end)
            clear(cells, cell, pitch)
            lefts, rights = _sum_splits(grammar, tensor, items, item, start, end)
            for lane in range(0, parents, TILE):
                for left in range(lefts):
                    if not _any_live(tensor.products, left * pitch, rights):
                        continue
                    sums = zero_tile_of(cells)
                    for right in range(rights):
                        rules = tile_at(tensor.weights, (left * symbols + right) * parents + lane)
                        sums += rules * value_at(tensor.products, left * pitch + right)
                    put(cells, cell + lane, tile_at(cells, cell + lane) + sums)
            if end - start < size:
                close(grammar.closure, cells[cell:])
    top = _cell(grammar, 0, size)
    for symbol in range(grammar.phrasal):
        put(lexicon.weight, lexicon.start[item] + symbol, value_at(cells, top + symbol))


@step
def fill_cells_adjoint(
    grammar: SparseGrammar, tensor: Tensor, items: Items, job: Job, item: int, counts: Values
) -> None:
    """Turn the outside weights of the item's entries into its children's counts."""
    lexicon, size, parents = grammar.lexicon, items.size[item], padded(grammar.phrasal)
    cells, d_cells = tensor.inside, tensor.outside
    clear(d_cells, 0, _cell(grammar, 0, size + 1))
    top = _cell(grammar, 0, size)
    for symbol in range(grammar.phrasal):
        put(d_cells, top + symbol, value_at(counts, lexicon.start[item] + symbol))
    for end in range(size, 0, -1):
        if job.stop[0]:
            return
        child = items.first[item] + end - 1
        for start in range(end):
            cell = _cell(grammar, start, end)
            if end - start < size:
                close_adjoint(grammar.closure, d_cells[cell:])
                for symbol in range(_extent(grammar, items, item, start, end)):
                    weight, rules = value_at(cells, cell + symbol), _unary(grammar, symbol)
                    add_scaled(tensor.gradient, rules, weight, d_cells, cell, parents)
            if start < end - 1:
                _split_adjoint(grammar, tensor, items, item, start, end)
        cell = _cell(grammar, end - 1, end)
        for entry in range(lexicon.start[child], lexicon.start[child + 1]):
            symbol = lexicon.symbol[entry]
            outer = value_at(d_cells, cell + symbol)
            if symbol >= grammar.phrasal:
                outer += dot(tensor.weights, _unary(grammar, symbol), d_cells, cell, parents)
            weight = value_at(lexicon.weight, entry) * value_at(job.scales, child)
            put(counts, entry, weight * outer)


@step
def _split_adjoint(
    grammar: SparseGrammar, tensor: Tensor, items: Items, item: int, start: int, end: int
) -> None:
    cells, d_cells, products = tensor.inside, tensor.outside, tensor.products
    pitch, parents = padded(grammar.symbols), padded(grammar.phrasal)
    cell = _cell(grammar, start, end)
    lefts, rights = _sum_splits(grammar, tensor, items, item, start, end)
    for left in range(lefts):
        if not _any_live(products, left * pitch, rights):
            continue
        for right in range(rights):
            at, rules = left * pitch + right, (left * grammar.symbols + right) * parents
            product = value_at(products, at)
            if live_bits(product):
                add_scaled(tensor.gradient, rules, product, d_cells, cell, parents)
                put(products, at, dot(tensor.weights, rules, d_cells, cell, parents))
    for middle in range(start + 1, end):
        before, after = _cell(grammar, start, middle), _cell(grammar, middle, end)
        length = _extent(grammar, items, item, middle, end)
        for left in range(_extent(grammar, items, item, start, middle)):
            weight = value_at(cells, before + left)
            if live_bits(weight):
                add_value(d_cells, before + left, dot(products, left * pitch, cells, after, length))
                add_scaled(d_cells, after, weight, products, left * pitch, length)


@step
def _sum_splits(
    grammar: SparseGrammar, tensor: Tensor, items: Items, item: int, start: int, end: int
) -> tuple[int, int]:
    """Fill `products`. Returns how many rows and columns it has."""
    cells, pitch = tensor.inside, padded(grammar.symbols)
    lefts = _extent(grammar, items, item, start, start + 1)
    rights = _extent(grammar, items, item, end - 1, end)
    clear(tensor.products, 0, lefts * pitch)
    for middle in range(start + 1, end):
        before, after = _cell(grammar, start, middle), _cell(grammar, middle, end)
        length = _extent(grammar, items, item, middle, end)
        for left in range(_extent(grammar, items, item, start, middle)):
            weight = value_at(cells, before + left)
            if live_bits(weight):
                add_scaled(tensor.products, left * pitch, weight, cells, after, length)
    return lefts, rights


@step
def _any_live(values: Values, at: int, length: int) -> bool:
    bits = 0
    for lane in range(0, length, TILE):
        bits |= live_bits(tile_at(values, at + lane))
    return bits != 0


@step
def _extent(grammar: SparseGrammar, items: Items, item: int, start: int, end: int) -> int:
    """How many leading symbols can have weight on a span. Tags need a word."""
    if end - start > 1 or items.size[items.first[item] + start] > 1:
        return grammar.phrasal
    return grammar.symbols


@step
def _cell(grammar: SparseGrammar, start: int, end: int) -> int:
    return (end * (end - 1) // 2 + start) * padded(grammar.symbols)


@step
def _unary(grammar: SparseGrammar, child: int) -> int:
    return (grammar.symbols * grammar.symbols + child) * padded(grammar.phrasal)
