"""Forward–backward for an automaton that is a hidden Markov model, with vectors over its states.

    u_0 = first                 a_p = u_p ∘ emissions(word p)          u_{p+1} = a_p · moves
    b_{n−1} = last / Z          g_p = b_p ∘ emissions(word p)          b_{p−1} = moves · g_p

Z is a_{n−1} · last. The gradient of a word's emissions is u ∘ b, and that of `moves` is aᵀ · g.
"""

from typing import NamedTuple

from pcfgkit.engines.linear.arrays import Results, Task
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    TILE,
    Values,
    Vector,
    add_value,
    lanes_of,
    live_bits,
    load_like,
    one_of,
    padded,
    put,
    rescaling,
    total,
    value_at,
    zeros_for,
)

GROUP = 4
"""States are taken this many at a time, so that their sums hide each other's latency."""
BAND = 4
"""Up to this many sentences take turns, since each row must wait for the one before."""
# A row's scale takes longer to find than a small model's row does.
_ROWS_PER_SCALE = 8
_ROWS_IN_CACHE = 32


class Tables(NamedTuple):
    """Weights, or their gradient. Each row is padded with zeros to whole vectors."""

    emissions: Values  # As [word, state].
    moves: Values  # As [from, to].
    first: Values
    last: Values
    empty: Values  # The weight of the sentence with no words.


class Chain(NamedTuple):
    states: int  # A multiple of `GROUP`.
    # An item per state if they fit a tile. The compiler knows its length, and unrolls the loops.
    few: tuple[int, ...]
    reads_forwards: bool
    weights: Tables
    moves_back: Values  # As [to, from].


class Rows(NamedTuple):
    """A band's rows: one for each token, or two for each sentence if there is no outside pass."""

    before: Values  # u, which the outside pass replaces by g.
    after: Values  # a.
    scales: Values


def chain_passes(chain: Chain, task: Task, rows: Rows, results: Results, gradient: Tables) -> bool:
    """Returns whether anything underflowed."""
    saved, first = float_mode.enter(task.round_up), 0
    while first < len(task.repeats) and not task.stop[0]:
        end = min(first + BAND, len(task.repeats))
        while task.outside and task.offsets[end] - task.offsets[first] > len(rows.scales):
            end -= 1
        _forward(chain, task, rows, results, first, end)
        if task.outside:
            _backward(chain, task, rows, results, gradient, first, end)
            _add_gradient(chain, task, rows, results, gradient, first, end)
        first = end
    return float_mode.leave(saved)


@step
def pitch_for(states: int) -> int:
    """The length of a row: one narrow vector, or whole tiles."""
    return states if 2 * states <= TILE else padded(states)


@step
def _shape(chain: Chain) -> tuple[Vector, int, int]:
    """A vector of zeros, the states and the pitch."""
    states = len(chain.few) or chain.states
    return zeros_for(chain.few, chain.moves_back), states, pitch_for(states)


@step
def _add_vector(array: Values, at: int, vector: Vector) -> None:
    put(array, at, load_like(vector, array, at) + vector)


@step
def _length(task: Task, sentence: int) -> int:
    length: int = task.offsets[sentence + 1] - task.offsets[sentence]
    return length


@step
def _token(chain: Chain, task: Task, sentence: int, row: int) -> int:
    start, end = task.offsets[sentence], task.offsets[sentence + 1]
    token: int = start + row if chain.reads_forwards else end - 1 - row
    return token


@step
def _place(task: Task, first: int, sentence: int, row: int) -> int:
    """A row's place in the band that starts with sentence `first`."""
    own: int = task.offsets[sentence] - task.offsets[first]
    return own + row if task.outside else 2 * (sentence - first) + (row & 1)


@step
def _times(chain: Chain, row: Values, at: int, matrix: Values, lane: int) -> Vector:
    """One vector of a row times a matrix."""
    zero, states, pitch = _shape(chain)
    a = b = c = d = zero
    for state in range(0, states, GROUP):
        a += value_at(row, at + state) * load_like(zero, matrix, state * pitch + lane)
        b += value_at(row, at + state + 1) * load_like(zero, matrix, (state + 1) * pitch + lane)
        c += value_at(row, at + state + 2) * load_like(zero, matrix, (state + 2) * pitch + lane)
        d += value_at(row, at + state + 3) * load_like(zero, matrix, (state + 3) * pitch + lane)
    return (a + b) + (c + d)


@step
def _forward(chain: Chain, task: Task, rows: Rows, results: Results, first: int, end: int) -> None:
    weights, (zero, _, pitch) = chain.weights, _shape(chain)
    for row in range(_length(task, first)):
        for sentence in range(first, end):
            if row >= _length(task, sentence) or task.stop[0]:
                break
            place, scale = _place(task, first, sentence, row), one_of(rows.scales)
            here, earlier = place * pitch, _place(task, first, sentence, row - 1) * pitch
            word = task.tokens[_token(chain, task, sentence, row)] * pitch
            if row % _ROWS_PER_SCALE == 1:
                mass = zero
                for lane in range(0, pitch, lanes_of(zero)):
                    mass += load_like(zero, rows.after, earlier + lane)
                scale = rescaling(total(mass), results.exponents[sentence:])
            put(rows.scales, place, scale)
            for lane in range(0, pitch, lanes_of(zero)):
                before = load_like(zero, weights.first, lane)
                if row:
                    before = _times(chain, rows.after, earlier, weights.moves, lane)
                emitted = scale * load_like(zero, weights.emissions, word + lane)
                put(rows.before, here + lane, before)
                put(rows.after, here + lane, before * emitted)
    for sentence in range(first, end):
        length, weight = _length(task, sentence), value_at(weights.empty, 0)
        if length:
            here, sums = _place(task, first, sentence, length - 1) * pitch, zero
            for lane in range(0, pitch, lanes_of(zero)):
                sums += load_like(zero, rows.after, here + lane) * load_like(
                    zero, weights.last, lane
                )
            weight = total(sums)
        put(results.totals, sentence, weight)


@step
def _backward(
    chain: Chain, task: Task, rows: Rows, results: Results, gradient: Tables, first: int, end: int
) -> None:
    weights, shares, (zero, _, pitch) = chain.weights, results.shares, _shape(chain)
    for row in range(_length(task, first) - 1, -1, -1):
        for sentence in range(first, end):
            length, weight = _length(task, sentence), value_at(results.totals, sentence)
            if row >= length or task.stop[0]:
                break
            if not live_bits(weight):
                continue
            place, token = _place(task, first, sentence, row), _token(chain, task, sentence, row)
            here, scale = place * pitch, value_at(rows.scales, place)
            word = task.tokens[token] * pitch
            for lane in range(0, pitch, lanes_of(zero)):
                if row + 1 < length:
                    outer = _times(chain, rows.before, here + pitch, chain.moves_back, lane)
                else:
                    seed = value_at(task.repeats, sentence) / weight
                    outer = seed * load_like(zero, weights.last, lane)
                by_word = load_like(zero, rows.before, here + lane) * scale * outer
                emitted = scale * load_like(zero, weights.emissions, word + lane)
                _add_vector(gradient.emissions, word + lane, by_word)
                if shares.states:
                    put(rows.before, here + lane, load_like(zero, rows.after, here + lane) * outer)
                    for state in range(lane, min(lane + lanes_of(zero), len(shares.arc_state))):
                        at = token * shares.states + shares.arc_state[state]
                        add_value(shares.values, at, value_at(rows.before, here + state))
                put(rows.before, here + lane, outer * emitted)


@step
def _add_gradient(
    chain: Chain, task: Task, rows: Rows, results: Results, gradient: Tables, first: int, end: int
) -> None:
    """That of all but the emissions."""
    zero, _, pitch = _shape(chain)
    for sentence in range(first, end):
        weight = value_at(results.totals, sentence)
        if not live_bits(weight):
            continue
        seed, start = value_at(task.repeats, sentence) / weight, _place(task, first, sentence, 0)
        last = start + _length(task, sentence) - 1
        if last < start:
            add_value(gradient.empty, 0, seed)
            continue
        for lane in range(0, pitch, lanes_of(zero)):
            _add_vector(gradient.first, lane, load_like(zero, rows.before, start * pitch + lane))
            _add_vector(
                gradient.last, lane, seed * load_like(zero, rows.after, last * pitch + lane)
            )
        _add_moves(chain, task, rows, gradient.moves, start, last)


@step
def _add_moves(
    chain: Chain, task: Task, rows: Rows, gradient: Values, first: int, last: int
) -> None:
    zero, states, pitch = _shape(chain)
    for start in range(first, last, _ROWS_IN_CACHE):
        if task.stop[0]:
            return
        for state in range(0, states, GROUP):
            for lane in range(0, pitch, lanes_of(zero)):
                a = b = c = d = zero
                for row in range(start, min(start + _ROWS_IN_CACHE, last)):
                    at, onward = (
                        row * pitch + state,
                        load_like(zero, rows.before, (row + 1) * pitch + lane),
                    )
                    a += value_at(rows.after, at) * onward
                    b += value_at(rows.after, at + 1) * onward
                    c += value_at(rows.after, at + 2) * onward
                    d += value_at(rows.after, at + 3) * onward
                to = state * pitch + lane
                for sums in a, b, c, d:
                    _add_vector(gradient, to, sums)
                    to += pitch
