"""Forward–backward for an automaton that is a hidden Markov model, with vectors over its states.

    u_0 = first                 a_p = u_p ∘ emissions(word p)          u_{p+1} = a_p · moves
    b_{n−1} = last / Z          g_p = b_p ∘ emissions(word p)          b_{p−1} = moves · g_p

Z is a_{n−1} · last. The gradient of a word's emissions is u ∘ b, and that of `moves` is aᵀ · g.
"""

from typing import NamedTuple

from pcfgkit.kernels import float_mode
from pcfgkit.kernels.jit import step
from pcfgkit.kernels.linear.arrays import Results, Task
from pcfgkit.kernels.linear.lanes import rescaling
from pcfgkit.kernels.packs import (
    TILE,
    Pack,
    Values,
    add_scaled,
    add_value,
    dot,
    live_bits,
    one_of,
    padded,
    put,
    tile_at,
    total,
    value_at,
    zero_tile_of,
)
from pcfgkit.model.arrays import Floats

GROUP = 4
"""States are taken this many at a time, so that their sums hide each other's latency."""
# A row's scale takes longer to find than a small model's row does.
_ROWS_PER_SCALE = 8
_ROWS_IN_CACHE = 32


class Tables(NamedTuple):
    """Weights, or their gradient. Each row is padded with zeros to whole tiles."""

    emissions: Values  # As [word, state].
    moves: Values  # As [from, to].
    first: Values
    last: Values
    empty: Values  # The weight of the sentence with no words.


class Chain(NamedTuple):
    states: int  # A multiple of `GROUP`.
    reads_forwards: bool
    weights: Tables
    moves_back: Values  # As [to, from].


class Rows(NamedTuple):
    """Every row, or the last two if there is no outside pass."""

    before: Values  # u, which the outside pass replaces by g.
    after: Values  # a.
    scales: Values
    exponent: Floats


def chain_passes(chain: Chain, task: Task, rows: Rows, results: Results, gradient: Tables) -> bool:
    """Returns whether anything underflowed."""
    saved = float_mode.enter(task.round_up)
    for sentence in range(len(task.repeats)):
        start, end = task.offsets[sentence], task.offsets[sentence + 1]
        token, way = (start, 1) if chain.reads_forwards else (end - 1, -1)
        rows.exponent[0] = 0
        weight = value_at(chain.weights.empty, 0)
        if start < end:
            weight = _forward(chain, task, rows, token, way, end - start)
        put(results.totals, sentence, weight)
        results.exponents[sentence] = rows.exponent[0]
        if task.outside and live_bits(weight) and not task.stop[0]:
            seed = value_at(task.repeats, sentence) / weight
            if start < end:
                _backward(chain, task, rows, results, gradient, seed, token, way, end - start)
                _add_moves(chain, task, rows, gradient.moves, end - start)
            else:
                add_value(gradient.empty, 0, seed)
    return float_mode.leave(saved)


@step
def _times(row: Values, at: int, matrix: Values, lane: int, states: int) -> Pack:
    """One tile of a row times a matrix."""
    pitch = padded(states)
    a = b = c = d = zero_tile_of(row)
    for state in range(0, states, GROUP):
        a += value_at(row, at + state) * tile_at(matrix, state * pitch + lane)
        b += value_at(row, at + state + 1) * tile_at(matrix, (state + 1) * pitch + lane)
        c += value_at(row, at + state + 2) * tile_at(matrix, (state + 2) * pitch + lane)
        d += value_at(row, at + state + 3) * tile_at(matrix, (state + 3) * pitch + lane)
    return (a + b) + (c + d)


@step
def _forward(chain: Chain, task: Task, rows: Rows, token: int, way: int, length: int) -> Pack:
    weights, pitch, kept = chain.weights, padded(chain.states), -1 if task.outside else 1
    here, scale = 0, one_of(rows.scales)
    for row in range(length):
        if task.stop[0]:
            break
        earlier, here = here, (row & kept) * pitch
        word, mass = task.tokens[token + way * row] * pitch, zero_tile_of(rows.after)
        put(rows.scales, row & kept, scale)
        for lane in range(0, pitch, TILE):
            before = tile_at(weights.first, lane)
            if row:
                before = _times(rows.after, earlier, weights.moves, lane, chain.states)
            after = before * (scale * tile_at(weights.emissions, word + lane))
            put(rows.before, here + lane, before)
            put(rows.after, here + lane, after)
            mass += after
        scale = one_of(rows.scales)
        if row % _ROWS_PER_SCALE == 0 and row + 1 < length:
            scale = rescaling(total(mass), rows.exponent)
    return dot(rows.after, here, weights.last, 0, pitch)


@step
def _backward(
    chain: Chain,
    task: Task,
    rows: Rows,
    results: Results,
    gradient: Tables,
    seed: Pack,
    token: int,
    way: int,
    length: int,
) -> None:
    weights, pitch, shares = chain.weights, padded(chain.states), results.shares
    add_scaled(gradient.last, 0, seed, rows.after, (length - 1) * pitch, pitch)
    for row in range(length - 1, -1, -1):
        if task.stop[0]:
            return
        here, place, scale = row * pitch, token + way * row, value_at(rows.scales, row)
        word = task.tokens[place] * pitch
        for lane in range(0, pitch, TILE):
            if row + 1 < length:
                outer = _times(rows.before, here + pitch, chain.moves_back, lane, chain.states)
            else:
                outer = seed * tile_at(weights.last, lane)
            by_word = tile_at(rows.before, here + lane) * scale * outer
            put(gradient.emissions, word + lane, tile_at(gradient.emissions, word + lane) + by_word)
            if shares.states:
                put(rows.before, here + lane, tile_at(rows.after, here + lane) * outer)
                for state in range(lane, min(lane + TILE, len(shares.arc_state))):
                    at = place * shares.states + shares.arc_state[state]
                    add_value(shares.values, at, value_at(rows.before, here + state))
            put(rows.before, here + lane, outer * (scale * tile_at(weights.emissions, word + lane)))
    add_scaled(gradient.first, 0, one_of(rows.scales), rows.before, 0, pitch)


@step
def _add_moves(chain: Chain, task: Task, rows: Rows, gradient: Values, length: int) -> None:
    pitch = padded(chain.states)
    for start in range(0, length - 1, _ROWS_IN_CACHE):
        if task.stop[0]:
            return
        for state in range(0, chain.states, GROUP):
            for lane in range(0, pitch, TILE):
                a = b = c = d = zero_tile_of(gradient)
                for row in range(start, min(start + _ROWS_IN_CACHE, length - 1)):
                    at, onward = row * pitch + state, tile_at(rows.before, (row + 1) * pitch + lane)
                    a += value_at(rows.after, at) * onward
                    b += value_at(rows.after, at + 1) * onward
                    c += value_at(rows.after, at + 2) * onward
                    d += value_at(rows.after, at + 3) * onward
                to = state * pitch + lane
                for sums in a, b, c, d:
                    put(gradient, to, tile_at(gradient, to) + sums)
                    to += pitch
