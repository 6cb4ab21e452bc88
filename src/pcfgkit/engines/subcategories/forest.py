"""A forest from a sentence's chart under the unsplit grammar, and the forest's best tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.subcategories.arrays import UNIT, Edges
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.simd.jit import step


class Rules(NamedTuple):
    """The unsplit rules over categories, where a unary rule has `categories` for its left child."""

    categories: int
    start: Ints  # Those of A with left child B are at start[A · (categories + 1) + B] and on.
    rule: Ints
    right: Ints
    log_weight: Floats


class Candidates(NamedTuple):
    """The likely items of a chart, by span. Span (i, j) is number i · (length + 1) + j."""

    length: int
    first: Ints  # Per span, its first candidate.
    size: Ints
    category: Ints
    log_inside: Floats
    log_outside: Floats  # Over the sentence's weight.
    first_reading: Ints  # Per candidate and one more. A reading is a lexical rule and its leaf.
    lexical_rule: Ints
    leaf: Ints
    leaves: int
    place: NDArray[np.int32]  # Per span and category, its candidate or -1.


def grow_forest(
    rules: Rules, chart: Candidates, least: float, items: Ints, waiting: Bools, edges: Edges
) -> int:
    """List the edges whose log posterior is at least `least`, and return how many there are.

    Only as many as fit are written. `items` gets each candidate's item, or stays UNIT if it has no
    edges. A span's candidates are taken so that the fewest unary edges point at later ones, and
    those edges are dropped, which breaks cycles at their weakest.
    """
    count, item, side = 0, chart.leaves, chart.length + 1
    for width in range(1, side):
        for start in range(side - width):
            span = start * side + start + width
            for _ in range(chart.size[span]):
                parent = _most_independent(rules, chart, span, waiting)
                before = count
                for at in range(chart.first_reading[parent], chart.first_reading[parent + 1]):
                    count = _add(edges, count, item, chart.lexical_rule[at], chart.leaf[at], UNIT)
                need = least - chart.log_outside[parent]
                row = chart.category[parent] * (rules.categories + 1)
                unary = row + rules.categories
                count = _join(rules, chart, unary, span, need, items, item, UNIT, edges, count)
                for middle in range(start + 1, start + width):
                    head, tail = start * side + middle, middle * side + start + width
                    for left in range(chart.first[head], chart.first[head] + chart.size[head]):
                        if items[left] != UNIT and chart.size[tail]:
                            at, rest = row + chart.category[left], need - chart.log_inside[left]
                            count = _join(
                                rules, chart, at, tail, rest, items, item, items[left], edges, count
                            )
                if count > before:
                    items[parent] = item
                    item += 1
    return count


@step
def _most_independent(rules: Rules, chart: Candidates, span: int, waiting: Bools) -> int:
    """Take the span's waiting candidate with the least posterior of unary edges to the others."""
    best, lowest = -1, np.inf
    for parent in range(chart.first[span], chart.first[span] + chart.size[span]):
        if waiting[parent] and lowest > 0:
            unary, needs = (chart.category[parent] + 1) * (rules.categories + 1) - 1, 0.0
            for at in range(rules.start[unary], rules.start[unary + 1]):
                child = chart.place[span * rules.categories + rules.right[at]]
                if child >= 0 and waiting[child]:
                    edge = rules.log_weight[at] + chart.log_inside[child]
                    needs += np.exp(chart.log_outside[parent] + edge)
            if best < 0 or needs < lowest:
                best, lowest = parent, needs
    waiting[best] = False
    return best


@step
def _join(
    rules: Rules,
    chart: Candidates,
    row: int,
    span: int,
    need: float,
    items: Ints,
    parent: int,
    left: int,
    edges: Edges,
    count: int,
) -> int:
    """Add an edge for each rule of the row whose right child on the span is heavy enough."""
    for at in range(rules.start[row], rules.start[row + 1]):
        right = chart.place[span * rules.categories + rules.right[at]]
        is_item = right >= 0 and items[right] != UNIT
        if is_item and rules.log_weight[at] + chart.log_inside[right] >= need:
            count = _add(edges, count, parent, rules.rule[at], left, items[right])
    return count


@step
def _add(edges: Edges, count: int, parent: int, rule: int, left: int, right: int) -> int:
    if count < len(edges):
        edge = edges[count]
        edge["parent"], edge["rule"], edge["left"], edge["right"] = parent, rule, left, right
    return count + 1


def best_edges(edges: Edges, scores: Floats, totals: Floats, choices: Ints) -> None:
    """For each item, the greatest sum of scores over its trees, and the top edge of that tree.

    `totals` comes with 0 for the leaves, and -inf for the rest.
    """
    for index in range(len(edges)):
        edge = edges[index]
        score = scores[index] + totals[edge["left"]] + totals[edge["right"]]
        if score > totals[edge["parent"]]:
            totals[edge["parent"]], choices[edge["parent"]] = score, index
