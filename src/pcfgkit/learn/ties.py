"""The M-step when rules are tied, that is, must have equal weights."""

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.grammar import Grammar

_MOST_ROUNDS = 100_000


def tied_weights(grammar: Grammar, counts: Floats) -> Floats:
    """Maximise Σ count · ln weight while each parent's weights sum to at most 1.

    At the optimum a group's weight is its count over the sum of its members' parents' Lagrange
    multipliers. Each round rescales a parent's multiplier by how full the parent is. Mass that is
    left over goes to the parent's untied rules, none of which then has a count.
    """
    parents, size, weights = (
        grammar.table.parents,
        len(grammar.nonterminals),
        grammar.weights.copy(),
    )
    frozen, ties, _ = grammar.constraints
    is_tied = ties >= 0
    if np.any(is_tied & frozen):
        rule = grammar.rules[int(np.argmax(is_tied & frozen))]
        raise UsageError(f"{rule} is both frozen and tied; freeze its whole group and untie it")
    room = 1 - sum_by(parents, weights * frozen, size)

    # A parent's untied rules act as one more group, which shares out its weight at the end.
    groups = len(grammar.constraints.tie_names)
    tied, untied = np.flatnonzero(is_tied), np.flatnonzero(~is_tied & ~frozen)
    own_counts = sum_by(parents[untied], counts[untied], size)
    involved = np.unique(parents[tied])
    member_group = np.concatenate([ties[tied], groups + np.arange(len(involved))])
    member_parent = np.searchsorted(involved, np.concatenate([parents[tied], involved]))
    member_counts = np.concatenate([counts[tied], own_counts[involved]])
    group_counts = sum_by(member_group, member_counts, 0)[member_group]

    is_full = room[involved] < 1e-12
    is_blocked = sum_by(member_group, is_full[member_parent].astype(float), 0) > 0
    group_counts[is_blocked[member_group]] = 0

    multipliers = sum_by(member_parent, group_counts, 0)
    is_idle = multipliers == 0
    limit = np.where(is_full, 1, room[involved])
    for _ in range(_MOST_ROUNDS):
        price = sum_by(member_group, multipliers[member_parent], 0)[member_group]
        shares = np.divide(group_counts, price, np.zeros(len(price)), where=group_counts > 0)
        fullness = sum_by(member_parent, shares, 0) / limit
        if np.all(np.abs(fullness - 1) * multipliers <= 1e-14 * multipliers.max()) and (
            fullness.max() <= 1 + 1e-13
        ):
            break
        multipliers *= fullness
    shares /= max(fullness.max(), 1)

    # A group keeps its weight if none of its parents has any count.
    is_busy = sum_by(member_group, 1.0 * ~is_idle[member_parent], 0) > 0
    is_busy |= is_blocked
    weights[tied] = np.where(is_busy[ties[tied]], shares[: len(tied)], weights[tied])
    left = (room - sum_by(parents[tied], weights[tied], size)).clip(min=0)
    claims = np.where(own_counts[parents[untied]] > 0, counts[untied], weights[untied])
    totals = sum_by(parents[untied], claims, size)[parents[untied]]
    weights[untied] = left[parents[untied]] * claims / np.where(totals > 0, totals, 1)
    return weights
