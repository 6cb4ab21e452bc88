"""One sentence's inside and outside passes, with the checks that keep them exact.

When a width's largest β strays from 1, all the sentence's words are scaled anew.

Once anything has underflowed, each later cell is raised by a *floor*: the most that flushing can
have taken from it. The chart then bounds the true one from above, and the outside pass gives the
floors' share of the total, Σ floor · α. A sentence stands if that is below the type's precision.
"""

import math
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.dense.tensors import spans
from pcfgkit.engines.dense.tensors.plan import (
    Plan,
    by_child_at,
    cell_at,
    clear,
    first_at,
    last_at,
    scale,
)
from pcfgkit.model.arrays import Floats
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import exponentiate, largest, multiply
from pcfgkit.simd.vectors import Values

_STRAY = 2.0**14


class Sentence(NamedTuple):
    token: int
    length: int
    roots: Values
    spans: Values
    span_shift: float
    bounds: Floats  # By width: at least 1, and at least any value of that width.
    floors: Floats  # By width.


@step
def underflowed(saved: int) -> bool:
    """Since this was last asked."""
    result = float_mode.leave(saved)
    float_mode.enter(False)
    return result


@step
def _weight(log: float) -> float:
    """exp, but through a product, which is sure to raise the underflow flag if it should."""
    root = 0.0 if log == -math.inf else math.exp(-700.0 if log < -1400 else log / 2)
    return root * root


@step
def top_of(values: Values) -> float:
    return float(np.float64(largest(((values, 0, 0, 1),), 1, len(values))))


@step
def shift_for(top: float) -> float:
    return 0.0 if top == -math.inf else top


@step
def inside(
    plan: Plan, memory: Values, sentence: Sentence, flushed: bool, saved: int
) -> tuple[float, bool]:
    """Returns what rescaling took out of ln Z, and whether anything has underflowed."""
    token, length, taken = sentence.token, sentence.length, 0.0
    underflowed(saved)
    _clear_chart(plan, memory, plan.beta, length)
    spans.transpose_words(plan, memory, token, length)
    sentence.bounds[:2] = 1
    for width in range(2, length + 1):
        spans.inside_width(plan, memory, token, length, width)
        _weigh_spans(plan, memory, sentence, width, plan.beta)
        flushed |= underflowed(saved)
        peak = _add_floor(plan, memory, sentence, width, flushed)
        if width < length and (_STRAY < peak < math.inf or 0 < peak < 1 / _STRAY):
            _rescale(plan, memory, sentence, width, peak ** (-1 / width))
            taken += length / width * math.log(peak)
    return taken, flushed


@step
def _clear_chart(plan: Plan, memory: Values, chart: int, length: int) -> None:
    for start in range(length - 1):
        clear(memory, chart + cell_at(plan, start, 2), (length - start - 1) * plan.cell)


@step
def _weigh_spans(plan: Plan, memory: Values, sentence: Sentence, width: int, chart: int) -> None:
    labels, weights = sentence.spans.shape[2], (memory, plan.scratch, 0, 1)
    for start in range(sentence.length - width + 1 if labels else 0):
        own, at = sentence.spans[start, start + width], chart + cell_at(plan, start, width)
        exponentiate(weights, (own, 0, 0, 1), sentence.span_shift, 1, labels)
        if labels == 1:
            scale(memory, at, plan.cell, memory[plan.scratch])
        else:
            multiply((memory, at, 0, 1), ((memory, at, 0, 1), weights), (), 1, plan.cell)


@step
def _add_floor(plan: Plan, memory: Values, sentence: Sentence, width: int, flushed: bool) -> float:
    """Returns the width's largest value before that."""
    bounds, floor, peak = sentence.bounds, 0.0, 0.0
    for split in range(1, width if flushed else 0):
        floor += bounds[split] * bounds[width - split]
    # For each pair of children, both, the rule and their products can each lose the least
    # normal number, and the children can again at each rescaling.
    floor *= np.finfo(memory.dtype).tiny * np.float64(
        (plan.size + plan.tags) ** 2 * (2 * width + 8)
    )
    for start in range(sentence.length - width + 1):
        cell = memory[plan.beta + cell_at(plan, start, width) :][: plan.size]
        peak = max(peak, top_of(cell))
        for symbol in range(len(cell) if flushed else 0):
            cell[symbol] += floor
    bounds[width], sentence.floors[width] = max(peak + floor, 1.0), floor
    return peak


@step
def _rescale(plan: Plan, memory: Values, sentence: Sentence, widest: int, factor: float) -> None:
    """Multiply each word by the factor, and so a span by a power of it."""
    token, length, bounds = sentence.token, sentence.length, sentence.bounds
    scale(memory, plan.tag_beta + token * plan.word, length * plan.word, factor)
    for word in range(token, token + length):
        scale(memory, first_at(plan, word), plan.size * plan.either, factor)
        scale(memory, last_at(plan, word), plan.size * plan.cell, factor)
    scale(memory, plan.by_child, by_child_at(plan, length) - plan.by_child, factor)
    bounds[1] = max(bounds[1] * factor, 1.0)
    for width in range(2, widest + 1):
        power = factor**width
        bounds[width] = max(bounds[width] * power, 1.0)
        sentence.floors[width] *= power
        for start in range(length - width + 1):
            scale(memory, plan.beta + cell_at(plan, start, width), plan.cell, power)


@step
def start_outside(
    plan: Plan, memory: Values, sentence: Sentence, seed: float, flushed: bool, counts: Values
) -> tuple[float, float]:
    """Start the outside pass. Returns ln Z, and the doubt so far: inf if the result is unfit."""
    scores, length, tiny = sentence.roots, sentence.length, np.finfo(memory.dtype).tiny
    beta = memory[plan.beta + cell_at(plan, 0, length) :]
    alpha = memory[plan.alpha + cell_at(plan, 0, length) :]
    shift, total, is_live = shift_for(top_of(scores)), 0.0, False
    _clear_chart(plan, memory, plan.alpha, length)
    for symbol in range(plan.size):
        total += _weight(scores[symbol] - shift) * beta[symbol]
        is_live |= scores[symbol] > -math.inf and beta[symbol] > 0
    # Below this bound, what the outside pass flushes is too small a count to matter.
    bound = top_of(sentence.bounds[: length + 1])
    if not (total < math.inf and bound**3 * tiny < 1):
        return math.nan, math.inf
    if total == 0:
        # The roots' own weights may be what underflowed.
        return -math.inf, math.inf if flushed or is_live else 0.0
    for symbol in range(plan.size):
        alpha[symbol] = seed * _weight(scores[symbol] - shift) / total
        counts[symbol] = alpha[symbol] * beta[symbol]
    return math.log(total) + shift, abs(seed) * tiny * bound * plan.size * length / total


@step
def outside(plan: Plan, memory: Values, sentence: Sentence, counts: Values) -> float:
    """Write the spans' counts, and return the floors' share of the total."""
    doubt, labels = 0.0, counts.shape[2]
    for width in range(sentence.length, 1, -1):
        floor, reach = sentence.floors[width], 0.0
        for start in range(sentence.length - width + 1 if floor or labels else 0):
            at, own, count = cell_at(plan, start, width), counts[start, start + width], 0.0
            beta, alpha = memory[plan.beta + at :], memory[plan.alpha + at :]
            for symbol in range(plan.size):
                reach += alpha[symbol]
                # A cell that holds only its floor may be one that no tree has.
                here = beta[symbol] * alpha[symbol] if beta[symbol] > 2 * floor else 0.0
                count += here
                if labels > 1:
                    own[symbol] = here
            if labels == 1:
                own[0] = count
        doubt += floor * abs(reach)
        _weigh_spans(plan, memory, sentence, width, plan.alpha)
        spans.outside_width(plan, memory, sentence.token, sentence.length, width)
    return doubt
