"""The total weight of each symbol's finite trees: the least root of x = f(x).

f sums, over a symbol's rules, the rule's weight times its nonterminal children's x. Each strongly
connected component is solved by Newton's method from 0, which climbs to the least root, after its
unknowns are scaled by their best trees so that weights of any size fit in float64.

Near a critical point, rounding the weights by ε moves the root by √ε. So weights that sum to 1 but
for rounding are taken to sum to 1, and then the root is exactly 1 unless trees tend to grow.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.graphs import components, derivable, per_child, rules_where_all
from pcfgkit.model.arrays import (
    Bools,
    Floats,
    Ints,
    grouped,
    ranges,
    row_of_each,
    sum_by,
)
from pcfgkit.model.table import RuleTable
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import INFINITE_EXPONENT, is_infinite, times, to_float, wide

# Above this, Newton's linear systems are solved as sparse ones.
_LARGEST_DENSE = 400
# Past this magnification of rounding errors, residuals are computed exactly.
_NEARLY_CRITICAL = 1e3
# Expected growth per generation that rounding can explain.
_NO_GROWTH = 1 + 1e-13
# A cycle that this factor would take to 1 was written as 1, and rounded.
_CYCLE_ROUNDING = 1 + 2.0**-46


class Polynomials(NamedTuple):
    """Term t adds `coefficients[t]` times its factors to unknown `heads[t]`."""

    size: int
    heads: Ints
    coefficients: Floats
    term_of: Ints  # Sorted.
    factors: Ints

    def terms(self, x: Floats) -> Floats:
        values = self.coefficients.copy()
        np.multiply.at(values, self.term_of, x[self.factors])
        return values


def products(weights: Values, term_of: Ints, factors: Values) -> Values:
    """Each wide weight times its wide factors. `term_of` is sorted."""
    result = weights.copy()
    for entries in _by_place(term_of):
        terms = term_of[entries]
        result[terms] = times(result[terms], factors[entries])
    return result


def _by_place(term_of: Ints) -> list[Ints]:
    """Every term's first factor, then every term's second, and so on."""
    order, offsets = grouped(np.arange(len(term_of)) - np.searchsorted(term_of, term_of), 0)
    return [order[start:end] for start, end in pairwise(offsets)]


def tree_weights(table: RuleTable, weights: Floats, allowed: Bools) -> Values:
    """Per nonterminal, the wide weight of its finite trees that use only the allowed rules.

    A sum that diverges gets `INFINITE_EXPONENT`.
    """
    size = len(table.nonterminals)
    allowed = allowed & (weights > 0)
    allowed &= rules_where_all(table, per_child(table, derivable(table, allowed), True))
    entries = np.flatnonzero(allowed[table.rule_of_child] & (table.children >= 0))
    component = components(
        table.parents[table.rule_of_child[entries]], table.children[entries], size
    )
    rules = np.flatnonzero(allowed)
    order, offsets = grouped(component[table.parents[rules]], size)
    result = wide(np.zeros(size))
    for index in np.flatnonzero(np.diff(offsets)):
        own = rules[order[offsets[index] : offsets[index + 1]]]
        members, heads = np.unique(table.parents[own], return_inverse=True)
        children = table.children[ranges(table.offsets[own], table.lengths[own])]
        term_of, children = row_of_each(table.lengths[own])[children >= 0], children[children >= 0]
        inner = component[children] == index
        coefficients = products(wide(weights[own]), term_of[~inner], result[children[~inner]])
        factors = np.searchsorted(members, children[inner])
        shape = Polynomials(len(members), heads, weights[own], term_of[inner], factors)
        root = None if is_infinite(coefficients).any() else _least_root(shape, coefficients)
        result[members] = wide(1.0, INFINITE_EXPONENT) if root is None else root
    return result


def _least_root(shape: Polynomials, coefficients: Values) -> Values | None:
    if _ends_surely(shape._replace(coefficients=to_float(coefficients))):
        return wide(np.ones(shape.size))
    logs = np.log2(coefficients["mantissa"]) + coefficients["exponent"]
    best = np.full(shape.size, -np.inf)
    for _ in range(shape.size + 2):
        before = best.copy()
        np.maximum.at(
            best, shape.heads, logs + sum_by(shape.term_of, best[shape.factors], len(logs))
        )
        if np.all(best <= before + 1e-6):
            break
    else:
        return None  # Trees keep getting heavier as they grow.
    scale = np.round(best)
    shift = sum_by(shape.term_of, scale[shape.factors], len(logs)) - scale[shape.heads]
    scaled = to_float(wide(coefficients["mantissa"], coefficients["exponent"] + shift))
    with np.errstate(all="ignore"):
        root = _newton(shape._replace(coefficients=scaled))
    return None if root is None else wide(root, scale)


def _ends_surely(system: Polynomials) -> bool:
    """Whether the coefficients are the probabilities of a branching process that dies out."""
    heads, size, chances = system.heads, system.size, system.coefficients
    rounding = 2.0**-52 * np.sqrt(np.bincount(heads))
    if np.any(np.abs(sum_by(heads, chances, size) - 1) > 8 * rounding):
        return False
    if not len(system.factors):
        return True
    edges, chances = (heads[system.term_of], system.factors), chances[system.term_of]
    # A chain that almost never ends or branches, as S → S 'a' [1] | 'b' [1e-20], is not rounding.
    is_only_child = np.bincount(system.term_of)[system.term_of] == 1
    chains = neumann_solver(*edges, chances * is_only_child, size)
    if chains is None or chains(np.ones(size)).max() > _NEARLY_CRITICAL:
        return False
    return neumann_solver(*edges, chances / _NO_GROWTH, size) is not None


def _newton(system: Polynomials) -> Floats | None:
    x = np.zeros(system.size)
    if not len(system.factors):
        return sum_by(system.heads, system.coefficients, system.size)
    edges, exact = (system.heads[system.term_of], system.factors), False
    if neumann_solver(*edges, _slopes(system, x) * _CYCLE_ROUNDING, system.size) is None:
        return None
    for _ in range(200 + system.size):
        if exact:
            residual = _exact_residual(system, x)
        else:
            residual = sum_by(system.heads, system.terms(x), system.size) - x
        solve = neumann_solver(*edges, _slopes(system, x), system.size)
        if solve is None:
            # Past the critical point, which is a root if rounding explains what is left.
            return x if np.all(residual <= 2.0**-50 * x) else None
        step = solve(residual)
        x = x + step
        if np.all(np.abs(step) <= 2.0**-52 * x):
            break
        if not exact and np.all(np.abs(step) <= 1e-5 * x):
            exact = bool(np.any(solve(x) > _NEARLY_CRITICAL * x))
            if not exact and np.all(np.abs(step) <= 1e-11 * x):
                break
    # A critical parent would take the square root of the last bit's error, so it must be right.
    rounded = x.astype(np.float32).astype(np.float64)
    is_root = (
        exact and np.allclose(rounded, x, 1e-14, 0) and not _exact_residual(system, rounded).any()
    )
    return rounded if is_root else x


def _slopes(system: Polynomials, x: Floats) -> Floats:
    """For each factor, the derivative of its term with respect to it."""
    is_zero = x[system.factors] == 0
    nonzero = np.where(x == 0, 1.0, x)
    zeros = np.bincount(system.term_of[is_zero], minlength=len(system.heads))
    slopes = system.terms(nonzero)[system.term_of] / nonzero[system.factors]
    return np.where(zeros[system.term_of] == is_zero, slopes, 0.0)


def _exact_residual(system: Polynomials, x: Floats) -> Floats:
    """f(x) − x to twice the precision, since near a double root rounding is all that is left."""
    high, low = system.coefficients.copy(), np.zeros(len(system.heads))
    for entries in _by_place(system.term_of):
        terms, factors = system.term_of[entries], x[system.factors[entries]]
        high[terms], error = _product_and_error(high[terms], factors)
        low[terms] = low[terms] * factors + error
    order, offsets = grouped(system.heads, system.size)
    parts = np.stack([high[order], low[order]], axis=1)
    own = zip(pairwise(offsets), x.tolist(), strict=True)
    return np.array([math.fsum([*parts[a:b].ravel().tolist(), -value]) for (a, b), value in own])


def _product_and_error(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Dekker's product: a·b rounded, and exactly what the rounding lost."""
    a_high, b_high = ((each.view(np.int64) + 2**26 & -(2**27)).view(np.float64) for each in (a, b))
    a_low, b_low, product = a - a_high, b - b_high, a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def neumann_solver(
    rows: Ints, columns: Ints, entries: Floats, size: int
) -> Callable[[Floats], Floats] | None:
    """A function giving (I + M + M² + …)·b for the non-negative M, or None if that diverges."""
    solve: Callable[[Floats], Floats]
    try:
        if size <= _LARGEST_DENSE:
            matrix = sum_by(rows * size + columns, entries, size * size).reshape(size, size)
            solve = np.linalg.inv(np.eye(size) - matrix).__matmul__
        else:
            from scipy.sparse import coo_array, eye_array
            from scipy.sparse.linalg import splu

            sparse = coo_array((entries, (rows, columns)), shape=(size, size))
            solve = splu((eye_array(size) - sparse).tocsc()).solve
    except (np.linalg.LinAlgError, RuntimeError):
        return None
    # The series converges exactly when it maps a positive vector to a positive one.
    gain = solve(np.ones(size))
    return solve if np.all((gain > 0.5) & (gain < np.inf)) else None
