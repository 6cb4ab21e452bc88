"""Sums over chains of unary rules: x = (I − U)⁻¹ b, as a list of steps x[t] += c·x[s]."""

import math
from typing import NamedTuple

from pcfgkit.model.arrays import Bools, Indices, Ints
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import step, step_by_dtype
from pcfgkit.simd.vectors import Values, add_value, live_bits, put, value_at, zero_of
from pcfgkit.simd.wide import INFINITE_EXPONENT

# A cycle whose weight is this close to 1 was written as 1, and rounded.
_ROUNDING = 2.0**-49
LOG_ROUNDING = 1e-12
"""A cycle whose log weight is no more than this gains nothing but rounding error."""


class Closure(NamedTuple):
    target: Indices
    source: Indices
    factor: Values


class UnaryGraph(NamedTuple):
    """U's entries, by the strongly connected component of their parent, children first."""

    members: Ints  # Component c is members[member_start[c]:member_start[c + 1]].
    member_start: Ints
    edge_start: Ints
    parent: Ints  # The parent's place in its component.
    child: Ints
    child_place: Ints  # The child's place in the same component, or -1.


@step
def close(closure: Closure, cell: Values) -> None:
    """Add to each symbol's inside weight what it gets through unary chains."""
    for at in range(len(closure.target)):
        source = value_at(cell, closure.source[at])
        add_value(cell, closure.target[at], value_at(closure.factor, at) * source)


@step
def close_adjoint(closure: Closure, cell: Values) -> None:
    """Add to each symbol's outside weight what it gets through unary chains."""
    for at in range(len(closure.target) - 1, -1, -1):
        target = value_at(cell, closure.target[at])
        add_value(cell, closure.source[at], value_at(closure.factor, at) * target)


def factorise(
    graph: UnaryGraph, weights: Values, matrix: Values, out: Closure, diverges: Bools, gain: Values
) -> int:
    """Write the closure's steps by Gaussian elimination in each component; return their number.

    `matrix` is room for the largest component. `diverges` is set for each component whose cycles
    sum to infinity. The closure is applied to `gain`, to show how much it can magnify a value.
    """
    count = 0
    for component in range(len(diverges)):
        members = graph.members[graph.member_start[component] : graph.member_start[component + 1]]
        size = len(members)
        for at in range(size * size):
            put(matrix, at, zero_of(matrix))
        for edge in range(graph.edge_start[component], graph.edge_start[component + 1]):
            row, column = graph.parent[edge], graph.child_place[edge]
            if column < 0:
                count = _append(out, count, members[row], graph.child[edge], weights, edge)
            else:
                add_value(matrix, row * size + column, value_at(weights, edge))
        for pivot in range(size):
            diverges[component] |= _eliminate(matrix, size, pivot)
            for row in range(pivot, size):
                at = row * size + pivot
                count = _append(out, count, members[row], members[pivot], matrix, at)
        for pivot in range(size - 1, 0, -1):
            for row in range(pivot):
                at = row * size + pivot
                count = _append(out, count, members[row], members[pivot], matrix, at)
    close(Closure(out.target[:count], out.source[:count], out.factor[:count]), gain)
    return count


@step
def _eliminate(matrix: Values, size: int, pivot: int) -> bool:
    """Sum the pivot's loops into its row, and route later rows' paths through it."""
    diagonal = pivot * size + pivot
    loop = value_at(matrix, diagonal)
    diverges: bool = _replace_by_star(matrix, diagonal)
    star = value_at(matrix, diagonal)
    put(matrix, diagonal, loop * star)
    for at in range(diagonal + 1, (pivot + 1) * size):
        put(matrix, at, star * value_at(matrix, at))
    for row in range(pivot + 1, size):
        into_pivot = value_at(matrix, row * size + pivot)
        if live_bits(into_pivot):
            for column in range(pivot + 1, size):
                onward = value_at(matrix, pivot * size + column)
                add_value(matrix, row * size + column, into_pivot * onward)
    return diverges


def _wide_star(values: Values, at: int) -> bool:
    """Replace a wide u by 1 + u + u² + …, and say whether that diverges."""
    value = values[at]
    loop: float = value["mantissa"] * math.pow(2.0, min(value["exponent"], 2.0))
    diverges = loop > 1 - _ROUNDING
    value["mantissa"] = 1.0 if diverges else 1 / (1 - loop)
    value["exponent"] = INFINITE_EXPONENT if diverges else 0.0
    return diverges


def _best_star(values: Values, at: int) -> bool:
    """Replace a log weight u by that of max(1, u, u², …), and say whether that diverges."""
    diverges: bool = values[at]["log"] > LOG_ROUNDING
    values[at]["log"] = 0.0
    return diverges


_replace_by_star = step_by_dtype(lambda dtype: _best_star if dtype == BEST else _wide_star)


@step
def _append(out: Closure, count: int, target: int, source: int, factors: Values, at: int) -> int:
    if not live_bits(value_at(factors, at)):
        return count
    out.target[count], out.source[count] = target, source
    put(out.factor, count, value_at(factors, at))
    return count + 1
