"""The inside and outside passes over a forest."""

from typing import Any

import numpy as np

from pcfgkit.engines.subcategories.arrays import DEAD, UNIT, BlockGrammar, Edges, Forest, Work
from pcfgkit.model.arrays import Floats
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    TILE,
    Values,
    Vector,
    add_value,
    clear,
    padded,
    put,
    tile_at,
    total,
    value_at,
    zero_of,
    zero_tile_of,
)


def block_passes(
    grammar: BlockGrammar,
    forest: Forest,
    work: Work,
    log_probs: Floats,
    posteriors: Values,
    gradient: Values,
) -> None:
    """Set each root's log weight and each edge's posterior, and add ∂ln Z/∂w to `gradient`.

    Z is the product of the roots' weights. An empty `gradient` is not computed. `work` comes with
    the forest's leaves, and with every other item `DEAD`.
    """
    edges, roots, _ = forest
    saved = float_mode.enter(False)
    _inside(grammar, edges, work)
    for root in range(len(roots)):
        power, at = work.powers[roots[root]], roots[root] * grammar.pitch
        log_probs[root] = -np.inf
        if power != DEAD:
            log_probs[root] = np.log(np.float64(work.inside[at])) + power * np.log(2.0)
            work.outside[at] = 1 / work.inside[at]
    for index in range(len(edges) - 1, -1, -1):
        put(posteriors, index, _edge_adjoint(grammar, edges[index], work, gradient))
    float_mode.leave(saved)


@step
def _inside(grammar: BlockGrammar, edges: Edges, work: Work) -> None:
    powers, first = work.powers, 0
    while first < len(edges):
        item, end, power = edges[first]["parent"], first, DEAD
        while end < len(edges) and edges[end]["parent"] == item:
            power = max(power, powers[edges[end]["left"]] + powers[edges[end]["right"]])
            end += 1
        if power > DEAD // 2:
            _fill(grammar, edges[first:end], work, power)
        first = end


@step
def _fill(grammar: BlockGrammar, edges: Edges, work: Work, power: int) -> None:
    """Sum one item's edges in units of 2^power, then scale the sums to a total in [1, 2)."""
    inside, powers, item = work.inside, work.powers, edges[0]["parent"]
    at, length = item * grammar.pitch, padded(grammar.blocks[edges[0]["rule"]]["parent"])
    whole = zero_tile_of(inside)
    for lane in range(0, length, TILE):
        sums = zero_tile_of(inside)
        for edge in edges:
            edge_power = powers[edge["left"]] + powers[edge["right"]]
            if edge_power > DEAD // 2:
                sums += _two_to(grammar, edge_power - power) * _edge(grammar, edge, inside, lane)
        put(inside, at + lane, sums)
        whole += sums
    put(work.outside, at, total(whole))  # Only to read it back as a number.
    if work.outside[at] > 0:
        shift = int(np.float64(work.outside[at]).view(np.int64) >> 52) - 1023
        powers[item] = power + shift
        for lane in range(at, at + length, TILE):
            put(inside, lane, _two_to(grammar, -shift) * tile_at(inside, lane))
    clear(work.outside, at, length)


@step
def _two_to(grammar: BlockGrammar, power: int) -> Vector:
    middle = len(grammar.twos) // 2
    return value_at(grammar.twos, middle + min(max(power, -middle), middle - 1))


@step
def _edge(grammar: BlockGrammar, edge: Any, inside: Values, lane: int) -> Vector:
    """Σ_bc w[b, c, a] · β_left[b] · β_right[c], for a tile of a."""
    block, sums = grammar.blocks[edge["rule"]], zero_tile_of(inside)
    left, right = edge["left"] * grammar.pitch, edge["right"] * grammar.pitch
    at, row, size = block["at"] + lane, padded(block["parent"]), block["right"]
    for b in range(block["left"]):
        part = _combination(grammar.weights, at + b * size * row, row, inside, right, size)
        sums += value_at(inside, left + b) * part
    return sums


@step
def _combination(
    rows: Values, at: int, stride: int, factors: Values, of: int, count: int
) -> Vector:
    """Σ_k factors[of + k] · the tile at rows[at + k · stride]."""
    sums = zero_tile_of(rows)
    for k in range(count):
        sums += value_at(factors, of + k) * tile_at(rows, at + k * stride)
    return sums


@step
def _edge_adjoint(grammar: BlockGrammar, edge: Any, work: Work, gradient: Values) -> Vector:
    """Pass an item's outside weights to an edge's children and rule. Returns its posterior."""
    inside, outside, powers = work
    posterior = zero_of(inside)
    if min(powers[edge["parent"]], powers[edge["left"]], powers[edge["right"]]) == DEAD:
        return posterior
    scale = _two_to(grammar, powers[edge["left"]] + powers[edge["right"]] - powers[edge["parent"]])
    block, weights = grammar.blocks[edge["rule"]], grammar.weights
    left, right = edge["left"] * grammar.pitch, edge["right"] * grammar.pitch
    row, lefts, rights = padded(block["parent"]), block["left"], block["right"]
    for lane in range(0, row, TILE):
        outer = scale * tile_at(outside, edge["parent"] * grammar.pitch + lane)
        at = block["at"] + lane
        for c in range(rights):
            part = _combination(weights, at + c * row, rights * row, inside, left, lefts)
            share = total(outer * part)
            add_value(outside, right + c, share)
            posterior += share * value_at(inside, right + c)
        for b in range(lefts):
            first = at + b * rights * row
            if edge["left"] != UNIT:
                part = _combination(weights, first, row, inside, right, rights)
                add_value(outside, left + b, total(outer * part))
            if len(gradient):
                factor = outer * value_at(inside, left + b)
                for c in range(rights):
                    term = factor * value_at(inside, right + c)
                    put(gradient, first + c * row, tile_at(gradient, first + c * row) + term)
    return posterior
