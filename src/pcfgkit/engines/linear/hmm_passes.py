"""Forward–backward for an automaton that is a hidden Markov model, with vectors over its states.

    u_0 = first                 a_p = u_p ∘ emissions(word p)          u_{p+1} = a_p · moves
    b_{n−1} = last / Z          g_p = b_p ∘ emissions(word p)          b_{p−1} = moves · g_p

Z is a_{n−1} · last. The gradient of a word's emissions is u ∘ b, and that of `moves` is aᵀ · g.
"""

from typing import NamedTuple

from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.linear.passes import States, length_of, position_at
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


class Parameters(NamedTuple):
    """Weights, or their gradient. Each row is padded with zeros to whole vectors."""

    emissions: Values  # As [word, state].
    moves: Values  # As [from, to].
    first: Values
    last: Values
    empty: Values  # The weight of the sentence with no words.


class Model(NamedTuple):
    states: int  # A multiple of `GROUP`.
    # An item per state if they fit a tile. The compiler knows its length, and unrolls the loops.
    few: tuple[int, ...]
    reads_forwards: bool
    weights: Parameters
    moves_back: Values  # As [to, from].


class Band(NamedTuple):
    """A band's rows: one for each token, or two for each sentence if there is no outside pass."""

    before: Values  # u, which the outside pass replaces by g.
    after: Values  # a.
    scales: Values


def hmm_passes(
    model: Model, job: Job, band: Band, report: Report, gradient: Parameters, states: States
) -> None:
    saved, first = float_mode.enter(job.round_up), 0
    while first < len(job.repeats) and not job.stop[0]:
        end = min(first + BAND, len(job.repeats))
        while job.outside and job.offsets[end] - job.offsets[first] > len(band.scales):
            end -= 1
        _forward(model, job, band, report, first, end)
        if job.outside:
            _backward(model, job, band, report, gradient, states, first, end)
            _add_gradient(model, job, band, report, gradient, first, end)
        first = end
    report.underflowed[:] = float_mode.leave(saved)


@step
def pitch_for(states: int) -> int:
    """The length of a row: one narrow vector, or whole tiles."""
    return states if 2 * states <= TILE else padded(states)


@step
def _shape(model: Model) -> tuple[Vector, int, int]:
    """A vector of zeros, the states and the pitch."""
    states = len(model.few) or model.states
    return zeros_for(model.few, model.moves_back), states, pitch_for(states)


@step
def _add_vector(array: Values, at: int, vector: Vector) -> None:
    put(array, at, load_like(vector, array, at) + vector)


@step
def _place(job: Job, first: int, sentence: int, row: int) -> int:
    """A row's place in the band that starts with sentence `first`."""
    own: int = job.offsets[sentence] - job.offsets[first]
    return own + row if job.outside else 2 * (sentence - first) + (row & 1)


@step
def _times(model: Model, row: Values, at: int, matrix: Values, lane: int) -> Vector:
    """One vector of a row times a matrix."""
    zero, states, pitch = _shape(model)
    a = b = c = d = zero
    for state in range(0, states, GROUP):
        a += value_at(row, at + state) * load_like(zero, matrix, state * pitch + lane)
        b += value_at(row, at + state + 1) * load_like(zero, matrix, (state + 1) * pitch + lane)
        c += value_at(row, at + state + 2) * load_like(zero, matrix, (state + 2) * pitch + lane)
        d += value_at(row, at + state + 3) * load_like(zero, matrix, (state + 3) * pitch + lane)
    return (a + b) + (c + d)


@step
def _forward(model: Model, job: Job, band: Band, report: Report, first: int, end: int) -> None:
    weights, (zero, _, pitch) = model.weights, _shape(model)
    for row in range(length_of(job, first)):
        for sentence in range(first, end):
            if row >= length_of(job, sentence) or job.stop[0]:
                break
            place, scale = _place(job, first, sentence, row), one_of(band.scales)
            here, earlier = place * pitch, _place(job, first, sentence, row - 1) * pitch
            word = job.tokens[position_at(model.reads_forwards, job, sentence, row)] * pitch
            if row % _ROWS_PER_SCALE == 1:
                mass = zero
                for lane in range(0, pitch, lanes_of(zero)):
                    mass += load_like(zero, band.after, earlier + lane)
                scale = rescaling(total(mass), report.exponents[sentence:])
            put(band.scales, place, scale)
            for lane in range(0, pitch, lanes_of(zero)):
                before = load_like(zero, weights.first, lane)
                if row:
                    before = _times(model, band.after, earlier, weights.moves, lane)
                emitted = scale * load_like(zero, weights.emissions, word + lane)
                put(band.before, here + lane, before)
                put(band.after, here + lane, before * emitted)
    for sentence in range(first, end):
        length, weight = length_of(job, sentence), value_at(weights.empty, 0)
        if length:
            here, sums = _place(job, first, sentence, length - 1) * pitch, zero
            for lane in range(0, pitch, lanes_of(zero)):
                sums += load_like(zero, band.after, here + lane) * load_like(
                    zero, weights.last, lane
                )
            weight = total(sums)
        put(report.totals, sentence, weight)


@step
def _backward(
    model: Model,
    job: Job,
    band: Band,
    report: Report,
    gradient: Parameters,
    states: States,
    first: int,
    end: int,
) -> None:
    weights, (zero, _, pitch) = model.weights, _shape(model)
    for row in range(length_of(job, first) - 1, -1, -1):
        for sentence in range(first, end):
            length, weight = length_of(job, sentence), value_at(report.totals, sentence)
            if row >= length or job.stop[0]:
                break
            if not live_bits(weight):
                continue
            place, token = (
                _place(job, first, sentence, row),
                position_at(model.reads_forwards, job, sentence, row),
            )
            here, scale = place * pitch, value_at(band.scales, place)
            word = job.tokens[token] * pitch
            for lane in range(0, pitch, lanes_of(zero)):
                if row + 1 < length:
                    outer = _times(model, band.before, here + pitch, model.moves_back, lane)
                else:
                    seed = value_at(job.repeats, sentence) / weight
                    outer = seed * load_like(zero, weights.last, lane)
                by_word = load_like(zero, band.before, here + lane) * scale * outer
                emitted = scale * load_like(zero, weights.emissions, word + lane)
                _add_vector(gradient.emissions, word + lane, by_word)
                if states.width:
                    put(band.before, here + lane, load_like(zero, band.after, here + lane) * outer)
                    for state in range(lane, min(lane + lanes_of(zero), len(states.of_arc))):
                        at = token * states.width + states.of_arc[state]
                        add_value(states.values, at, value_at(band.before, here + state))
                put(band.before, here + lane, outer * emitted)


@step
def _add_gradient(
    model: Model, job: Job, band: Band, report: Report, gradient: Parameters, first: int, end: int
) -> None:
    """That of all but the emissions."""
    zero, _, pitch = _shape(model)
    for sentence in range(first, end):
        weight = value_at(report.totals, sentence)
        if not live_bits(weight):
            continue
        seed, start = value_at(job.repeats, sentence) / weight, _place(job, first, sentence, 0)
        last = start + length_of(job, sentence) - 1
        if last < start:
            add_value(gradient.empty, 0, seed)
            continue
        for lane in range(0, pitch, lanes_of(zero)):
            _add_vector(gradient.first, lane, load_like(zero, band.before, start * pitch + lane))
            _add_vector(
                gradient.last, lane, seed * load_like(zero, band.after, last * pitch + lane)
            )
        _add_moves(model, job, band, gradient.moves, start, last)


@step
def _add_moves(model: Model, job: Job, band: Band, gradient: Values, first: int, last: int) -> None:
    zero, states, pitch = _shape(model)
    for start in range(first, last, _ROWS_IN_CACHE):
        if job.stop[0]:
            return
        for state in range(0, states, GROUP):
            for lane in range(0, pitch, lanes_of(zero)):
                a = b = c = d = zero
                for row in range(start, min(start + _ROWS_IN_CACHE, last)):
                    at, onward = (
                        row * pitch + state,
                        load_like(zero, band.before, (row + 1) * pitch + lane),
                    )
                    a += value_at(band.after, at) * onward
                    b += value_at(band.after, at + 1) * onward
                    c += value_at(band.after, at + 2) * onward
                    d += value_at(band.after, at + 3) * onward
                to = state * pitch + lane
                for sums in a, b, c, d:
                    _add_vector(gradient, to, sums)
                    to += pitch
