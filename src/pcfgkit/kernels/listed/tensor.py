"""One unlabelled bracket of a dense grammar, with vectors over symbols.

The sparse kernel's vectors run over starts, of which a bracket has too few to fill them.
On spans of three children or more, a rule with a tag comes from a sum made once per word.
"""

from pcfgkit.analysis.closure import close, close_adjoint
from pcfgkit.engines.job import Job
from pcfgkit.engines.sparse.arrays import SparseGrammar
from pcfgkit.kernels.listed.arrays import Items, Tensor
from pcfgkit.simd.jit import step
from pcfgkit.simd.packs import (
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
    zero_of,
    zero_tile_of,
)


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
        if size > 2:
            _sum_tags(grammar, tensor, end - 1)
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
                        tile = tile_at(tensor.weights, (left * symbols + right) * parents + lane)
                        sums += tile * value_at(tensor.products, left * pitch + right)
                    put(cells, cell + lane, tile_at(cells, cell + lane) + sums)
            for side in range(2 * (end - start > 2)):
                rules, sibling = _tag_and_sibling(grammar, start, end, side)
                for symbol in range(grammar.phrasal * (grammar.phrasal < symbols)):
                    weight = value_at(cells, sibling + symbol)
                    add_scaled(
                        cells, cell, weight, tensor.beside, rules + symbol * parents, parents
                    )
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
    clear(tensor.d_beside, 0, _beside(grammar, size, 0) * (size > 2))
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
        if size > 2:
            _sum_tags_adjoint(grammar, tensor, end - 1)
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
    for left in range(lefts):
        for right in range(rights, padded(rights)):
            put(products, left * pitch + right, zero_of(products))
    for side in range(2 * (end - start > 2)):
        rules, sibling = _tag_and_sibling(grammar, start, end, side)
        for symbol in range(grammar.phrasal * (grammar.phrasal < grammar.symbols)):
            at, row = sibling + symbol, rules + symbol * parents
            add_scaled(tensor.d_beside, row, value_at(cells, at), d_cells, cell, parents)
            add_value(d_cells, at, dot(tensor.beside, row, d_cells, cell, parents))
    for middle in range(start + 1, end):
        before, after = _cell(grammar, start, middle), _cell(grammar, middle, end)
        for left in range(lefts):
            weight = value_at(cells, before + left)
            if live_bits(weight):
                add_value(d_cells, before + left, dot(products, left * pitch, cells, after, rights))
                add_scaled(d_cells, after, weight, products, left * pitch, rights)


@step
def _sum_splits(
    grammar: SparseGrammar, tensor: Tensor, items: Items, item: int, start: int, end: int
) -> tuple[int, int]:
    """Fill `products`. Returns how many rows and columns it has."""
    cells, pitch = tensor.inside, padded(grammar.symbols)
    lefts = _extent(grammar, items, item, start, end - 1)
    rights = _extent(grammar, items, item, start + 1, end)
    clear(tensor.products, 0, lefts * pitch)
    for middle in range(start + 1, end):
        before, after = _cell(grammar, start, middle), _cell(grammar, middle, end)
        for left in range(lefts):
            weight = value_at(cells, before + left)
            if live_bits(weight):
                add_scaled(tensor.products, left * pitch, weight, cells, after, rights)
    return lefts, rights


@step
def _sum_tags(grammar: SparseGrammar, tensor: Tensor, child: int) -> None:
    parents, cell = padded(grammar.phrasal), _cell(grammar, child, child + 1)
    clear(tensor.beside, _beside(grammar, child, 0), 2 * grammar.phrasal * parents)
    for tag in range(grammar.phrasal, grammar.symbols):
        weight = value_at(tensor.inside, cell + tag)
        for row in range(2 * grammar.phrasal * live_bits(weight)):
            rules, at = _tag_rules(grammar, tag, row), _beside(grammar, child, 0) + row * parents
            add_scaled(tensor.beside, at, weight, tensor.weights, rules, parents)


@step
def _sum_tags_adjoint(grammar: SparseGrammar, tensor: Tensor, child: int) -> None:
    parents, cell = padded(grammar.phrasal), _cell(grammar, child, child + 1)
    for tag in range(grammar.phrasal, grammar.symbols):
        weight = value_at(tensor.inside, cell + tag)
        for row in range(2 * grammar.phrasal * live_bits(weight)):
            rules, at = _tag_rules(grammar, tag, row), _beside(grammar, child, 0) + row * parents
            add_scaled(tensor.gradient, rules, weight, tensor.d_beside, at, parents)
            outer = dot(tensor.weights, rules, tensor.d_beside, at, parents)
            add_value(tensor.outside, cell + tag, outer)


@step
def _tag_rules(grammar: SparseGrammar, tag: int, row: int) -> int:
    """The rules behind a row of `beside`: first those with the tag on the left, then the right."""
    left, right = (tag, row) if row < grammar.phrasal else (row - grammar.phrasal, tag)
    return (left * grammar.symbols + right) * padded(grammar.phrasal)


@step
def _tag_and_sibling(grammar: SparseGrammar, start: int, end: int, side: int) -> tuple[int, int]:
    """The summed rules of a span's first or last child, and the cell of the rest of the span."""
    if side == 0:
        return _beside(grammar, start, 0), _cell(grammar, start + 1, end)
    return _beside(grammar, end - 1, 1), _cell(grammar, start, end - 1)


@step
def _beside(grammar: SparseGrammar, child: int, side: int) -> int:
    return (2 * child + side) * grammar.phrasal * padded(grammar.phrasal)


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
