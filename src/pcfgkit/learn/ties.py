"""The M-step when rules are tied, that is, must have equal weights."""

from typing import NamedTuple

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Floats, Ints, sum_by
from pcfgkit.model.grammar import Grammar

_PLAIN_ROUNDS = 100
_MOST_ROUNDS = 400


def tied_weights(grammar: Grammar, counts: Floats) -> Floats:
    """Maximise Σ count · ln weight while each parent's weights sum to at most 1.

    Mass that is left over goes to the parent's untied rules, none of which then has a count.
    """
    parents, size = grammar.table.parents, len(grammar.nonterminals)
    weights = grammar.weights.copy()
    frozen, ties, _ = grammar.constraints
    is_tied = ties >= 0
    if np.any(is_tied & frozen):
        rule = grammar.rules[int(np.argmax(is_tied & frozen))]
        raise UsageError(f"{rule} is both frozen and tied; freeze its whole group and untie it")
    room = 1 - sum_by(parents, weights * frozen, size)

    # A parent's untied rules act as one more group, which shares out its weight at the end.
    groups = len(grammar.constraints.tie_names)
    tied, untied = np.flatnonzero(is_tied), np.flatnonzero(~is_tied & ~frozen)
    counts = np.where(is_tied, counts, counts.clip(min=0))  # A group's are added up first.
    own_counts = sum_by(parents[untied], counts[untied], size)
    involved = np.unique(parents[tied])
    member_group = np.concatenate([ties[tied], groups + np.arange(len(involved))])
    member_parent = np.searchsorted(involved, np.concatenate([parents[tied], involved]))
    member_counts = np.concatenate([counts[tied], own_counts[involved]])
    group_counts = sum_by(member_group, member_counts, 0).clip(min=0)[member_group]

    is_full = room[involved] < 1e-12
    is_blocked = sum_by(member_group, is_full[member_parent].astype(float), 0) > 0
    group_counts[is_blocked[member_group]] = 0

    is_idle = sum_by(member_parent, group_counts, 0) == 0
    limit = np.where(is_full, 1, room[involved])
    shares = _Dual(member_group, member_parent, group_counts, limit).shares()

    # A group keeps its weight if none of its parents has any count.
    is_busy = sum_by(member_group, 1.0 * ~is_idle[member_parent], 0) > 0
    is_busy |= is_blocked
    weights[tied] = np.where(is_busy[ties[tied]], shares[: len(tied)], weights[tied])
    left = (room - sum_by(parents[tied], weights[tied], size)).clip(min=0)
    claims = np.where(own_counts[parents[untied]] > 0, counts[untied], weights[untied])
    totals = sum_by(parents[untied], claims, size)[parents[untied]]
    weights[untied] = left[parents[untied]] * claims / np.where(totals > 0, totals, 1)
    return weights


class _Dual(NamedTuple):
    """The problem in terms of a Lagrange multiplier per parent.

    A group's price is the sum of its members' parents' multipliers, and its weight is its count
    over its price.
    """

    group: Ints  # Per member, as are the next two.
    parent: Ints
    group_count: Floats
    limit: Floats  # Per parent, what its members may weigh together.

    def shares(self) -> Floats:
        """Each member's weight. A round rescales each multiplier by how full its parent is."""
        multipliers = sum_by(self.parent, self.group_count, 0)
        for done in range(_MOST_ROUNDS):
            if done >= _PLAIN_ROUNDS:
                multipliers = self._newton_step(multipliers)
            _, shares, fullness = self._at(multipliers)
            is_balanced = np.abs(fullness - 1) * multipliers <= 1e-14 * multipliers.max()
            if is_balanced.all() and fullness.max() <= 1 + 1e-13:
                break
            multipliers *= fullness
        excess = np.ones(len(self.group))
        np.maximum.at(excess, self.group, fullness[self.parent])
        return shares / excess[self.group]

    def _at(self, multipliers: Floats) -> tuple[Floats, Floats, Floats]:
        """Each member's price and weight, and how full each parent is."""
        price = sum_by(self.group, multipliers[self.parent], 0)[self.group]
        price[price == 0] = 1
        shares = self.group_count / price
        return price, shares, sum_by(self.parent, shares, 0) / self.limit

    def _newton_step(self, multipliers: Floats) -> Floats:
        """Rescaling alone crawls if a parent is nearly full, or if counts differ widely.

        The unknowns are the relative changes of the multipliers and then of the prices, which keeps
        the system sparse. The diagonal is Coleman and Li's, which keeps multipliers above 0.
        """
        from scipy.sparse import coo_array, diags_array
        from scipy.sparse.linalg import spsolve

        price, shares, fullness = self._at(multipliers)
        parents, groups = len(multipliers), int(self.group.max()) + 1
        part, node = multipliers[self.parent] / price, parents + self.group
        diagonal = diags_array(np.append(np.abs(fullness - 1) + 1e-13, np.ones(groups)))
        values = np.append(shares / self.limit[self.parent], -part)
        places = np.append(self.parent, node), np.append(node, self.parent)
        system = (diagonal + coo_array((values, places), diagonal.shape)).tocsc()
        change = spsolve(system, np.append(fullness - 1, np.zeros(groups)))[:parents]
        change *= 0.9 / max(-change[multipliers > 0].min(), 0.9)
        for _ in range(20):
            dearer = sum_by(self.group, part * change[self.parent], 0)[self.group]
            if (multipliers * self.limit) @ change <= (self.group_count * part) @ np.log1p(dearer):
                stepped: Floats = multipliers * (1 + change)
                return stepped
            change /= 2
        return multipliers
