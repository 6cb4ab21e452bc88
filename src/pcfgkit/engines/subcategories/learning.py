"""What split-merge training reads off the passes over fixed trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.subcategories.arrays import BlockGrammar, Edges, Work
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd import float_mode
from pcfgkit.simd.vectors import TILE, Values, padded, put, tile_at, value_at, zero_tile_of


def blend_counts(
    grammar: BlockGrammar, rules: Ints, factors: Values, gradients: NDArray[Any], counts: Values
) -> None:
    """counts = keep · counts + gain · w · Σ gradients, for these rules. Clears the gradients.

    `factors` holds each rule's keep and gain in turn.
    """
    saved = float_mode.enter(False)
    for place in range(len(rules)):
        block = grammar.blocks[rules[place]]
        keep, gain = value_at(factors, 2 * place), value_at(factors, 2 * place + 1)
        size = padded(block["parent"]) * block["left"] * block["right"]
        for at in range(block["at"], block["at"] + size, TILE):
            sums = zero_tile_of(counts)
            for job in range(len(gradients)):
                sums += tile_at(gradients[job], at)
                put(gradients[job], at, zero_tile_of(counts))
            fresh = gain * tile_at(grammar.weights, at) * sums
            put(counts, at, keep * tile_at(counts, at) + fresh)
    float_mode.leave(saved)


def add_merge_losses(
    grammar: BlockGrammar, edges: Edges, work: Work, first_pair: Ints, shares: Floats, out: Floats
) -> None:
    """Add the log likelihood that each node would lose if two siblings were one symbol there.

    Subcategories 2k and 2k + 1 of a rule's parent are pair `first_pair[rule] + k`, and `shares`
    is the part of each pair's uses that falls to the first (Petrov et al. 2006, section 2.3).
    """
    inside, outside, _ = work
    for edge in edges:
        for k in range(grammar.blocks[edge["rule"]]["parent"] // 2):
            pair, at = first_pair[edge["rule"]] + k, edge["parent"] * grammar.pitch + 2 * k
            # The split symbols' terms of the tree's weight, 1, give way to the merged one's.
            lost = (np.float64(inside[at]) - inside[at + 1]) * (
                (1 - shares[pair]) * outside[at] - shares[pair] * outside[at + 1]
            )
            out[pair] -= np.log(max(1 - lost, 1e-7))
