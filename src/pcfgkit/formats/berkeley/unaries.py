"""Recovers a grammar's own unary rules from their closure.

The export gives, for each pair of substates, the weight of the rule or of the best chain of two
rules, whichever is more. In such a chain, a link may be the sum of chains between two labels that
have no rule.
"""

import numpy as np

from pcfgkit.model.arrays import Floats, Ints, sum_by

_ROUNDING = 1e-9


def own_weights(
    parents: Ints, children: Ints, weights: Floats, labels: Ints, room: Floats
) -> Floats:
    """Each exported unary rule's weight without chains: 0 if it is only a chain or an identity.

    Args:
        labels: Each symbol's label, as a number.
        room: The weight that each symbol's other rules leave for its unary ones.
    """
    from scipy.sparse import csr_array

    size = len(labels)
    # The trainer removes X over X from its trees.
    weights = np.where(labels[parents] == labels[children], 0, weights)
    closed = csr_array((weights, (parents, children)), (size, size))
    is_chain, exceeds_chains = np.zeros((2, len(weights)), bool)
    for parent in np.unique(parents[weights > 0]):
        own = np.flatnonzero(parents == parent)
        chains = weights[own, None] * closed[children[own]][:, children[own]].toarray()
        is_chain[own] = np.isclose(chains, weights[own], _ROUNDING, 0).any(axis=0)
        exceeds_chains[own] = weights[own] > chains.sum(axis=0) * (1 + _ROUNDING)
    pairs = labels[parents] * size + labels[children]
    has_rule = np.isin(pairs, pairs[exceeds_chains])
    found = np.where(has_rule & ~is_chain, weights, 0)
    # A rule that weighs less than a chain is hidden by it, and shows only as missing weight.
    for may_hide in (has_rule, ~has_rule):
        bounds = np.where(may_hide & (found == 0), weights, 0)
        missing, most = room - sum_by(parents, found, size), sum_by(parents, bounds, size)
        is_short = (missing > _ROUNDING) & (most > 0)
        shares = np.divide(np.minimum(missing, most), most, np.zeros(size), where=is_short)
        found += bounds * shares[parents]
    return found
