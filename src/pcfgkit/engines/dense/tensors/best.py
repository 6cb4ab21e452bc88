"""The best tree, by the recurrences of `spans` with max for sum, and + for product, in float64."""

import math
from typing import NamedTuple

from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import largest, raise_to


class Tables(NamedTuple):
    """All start as -inf. Symbols are numbered as in the rules: phrasal ones, and then tags."""

    chart: Floats  # [start, end, symbol]
    as_first: Floats  # [word, A, X]
    as_last: Floats  # [word, A, Y]
    pairs: Floats  # [Y, Z]


def best_tree(
    terms: Floats, roots: Floats, spans: Floats, rules: Floats, tables: Tables, nodes: Ints
) -> bool:
    """Returns whether there is one, and fills `nodes` with (start, end, symbol).

    The root is first, and the k-th phrase's children are nodes 2k + 1 and 2k + 2.
    """
    length, size, chart = len(terms), len(roots), tables.chart
    _best_over_tags(terms, rules, tables)
    for width in range(2, length + 1):
        for start in range(length - width + 1):
            _fill_cell(rules, tables, start, start + width)
            for parent in range(size):
                chart[start, start + width, parent] += spans[start, start + width, parent]
    top = -math.inf
    for symbol in range(size):
        if chart[0, length, symbol] + roots[symbol] > top:
            top = chart[0, length, symbol] + roots[symbol]
            _set(nodes[0], 0, length, symbol)
    count = 1
    for at in range(len(nodes) if top > -math.inf else 0):
        start, end, symbol = nodes[at]
        if end - start > 1:
            _choose_children(rules[symbol], chart, size, start, end, nodes[count : count + 2])
            count += 2
    return top > -math.inf


@step
def _best_over_tags(terms: Floats, rules: Floats, tables: Tables) -> None:
    (size, symbols, _), tags = rules.shape, terms.shape[1]
    for word in range(len(terms)):
        for tag in range(tags):
            tables.chart[word, word + 1, size + tag] = terms[word, tag]
    for parent in range(size):
        for word in range(len(terms)):
            first = tables.as_first[word, parent], 0, 0, 1
            for tag in range(tags):
                own = rules[parent, size + tag], 0, 0, 1
                raise_to(first, (first, own), (terms[word, tag],), 1, symbols)
            for left in range(size):
                ways = (rules[parent, left], size, 0, 1), (terms[word], 0, 0, 1)
                tables.as_last[word, parent, left] = largest(ways, 1, tags)


@step
def _fill_cell(rules: Floats, tables: Tables, start: int, end: int) -> None:
    (size, symbols, _), chart = rules.shape, tables.chart
    tables.pairs[:] = -math.inf
    for middle in range(start + 2, end - 1):
        for left in range(size):
            pairs, right = (tables.pairs[left], 0, 0, 1), (chart[middle, end], 0, 0, 1)
            raise_to(pairs, (pairs, right), (chart[start, middle, left],), 1, size)
    for parent in range(size):
        first = (tables.as_first[start, parent], 0, 0, 1), (chart[start + 1, end], 0, 0, 1)
        last = (tables.as_last[end - 1, parent], 0, 0, 1), (chart[start, end - 1], 0, 0, 1)
        both = (rules[parent], 0, symbols, 1), (tables.pairs, 0, size, 1)
        tagged = max(largest(first, 1, symbols), largest(last, 1, size))
        chart[start, end, parent] = max(tagged, largest(both, size, size))


@step
def _choose_children(
    rules: Floats, chart: Floats, size: int, start: int, end: int, children: Ints
) -> None:
    top = -math.inf
    for middle in range(start + 1, end):
        for left in range(size, len(rules)) if middle == start + 1 else range(size):
            for right in range(size, len(rules)) if middle == end - 1 else range(size):
                score = rules[left, right] + chart[start, middle, left] + chart[middle, end, right]
                if score >= top:
                    top = score
                    _set(children[0], start, middle, left)
                    _set(children[1], middle, end, right)


@step
def _set(node: Ints, start: int, end: int, symbol: int) -> None:
    node[0], node[1], node[2] = start, end, symbol
