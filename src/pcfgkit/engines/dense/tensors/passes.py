"""The passes over sentences that share their rules, with the checks that keep them exact.

Each kind of score is shifted to at most 0, which cancels because every tree has as many parts of
each kind. When a width's largest value strays from 1, all the sentence's words are scaled anew.

Once anything has underflowed, each later cell is raised by a *floor*: the most that flushing can
have taken from it. The chart then bounds the true one from above, and the outside pass gives the
floors' share of the total, Σ floor · α. A sentence stands if that is below the type's precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pcfgkit.engines.dense.tensors import spans
from pcfgkit.engines.dense.tensors.plan import Plan, clear, scale
from pcfgkit.engines.dense.tensors.spans import cell_at, turned_at
from pcfgkit.engines.dense.tensors.words import sum_over_tags, sum_over_tags_adjoint
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.runtime.openmp import Team, share
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import exponentiate, largest, multiply
from pcfgkit.simd.packs import Values

_STRAY = 2.0**14

Tensors = tuple[Values, Values, Values, Values]
"""Terms [sentence, word, tag], roots [sentence, A], spans [sentence, start, end, label], and flat
rules: a row for each sentence, or one for all."""


class _Sentence(NamedTuple):
    token: int
    length: int
    roots: Values
    spans: Values
    span_shift: float
    bounds: Floats  # By width: at least 1, and at least any value of that width.
    floors: Floats  # By width.


def scored_passes(team: Team, arguments: tuple[Any, ...]) -> None:
    share(_job, team, arguments)


@step
def _job(
    job: int,
    begin: int,
    end: int,
    memory: Values,
    sizes: tuple[int, ...],
    scores: Tensors,
    counts: Tensors,
    shares: Values,
    order: Ints,
    lengths: Ints,
    seeds: Floats,
    ledgers: Floats,
    totals: Floats,
) -> None:
    """For `order[begin:end]`, write ln Z, or NaN if in doubt, and the gradient of Σ seeds · ln Z.

    `sizes` is a `Plan` as a plain tuple, which is quicker to pass. Every job but the first counts
    shared rules in its row of `shares`. A ledger is room for [2, longest + 1].
    """
    own = order[begin] if len(scores[3]) > 1 else 0
    rules, rule_counts = scores[3][own], shares[job] if begin and len(shares) else counts[3][own]
    shift, sentences = _shift(_top(rules)), order[begin:end]
    plan, sentences = Plan(*sizes), sentences[: _still_open(sentences, lengths, totals)]
    while len(sentences):
        _passes(
            plan, memory, (*scores[:3], rules), shift, (*counts[:3], rule_counts),
            sentences, lengths, seeds, ledgers[job], totals,
        )  # fmt: skip
        sure = _still_open(sentences, lengths, totals)
        if sure == len(sentences):
            return
        sentences = sentences[:sure]  # Again, since the counts hold the others' share too.
    clear(rule_counts, 0, len(rule_counts))


@step
def _still_open(sentences: Ints, lengths: Ints, totals: Floats) -> int:
    """Move those that may have a parse and are not in doubt to the front, and count them."""
    count = 0
    for at in sentences:
        if lengths[at] > 1 and not math.isnan(totals[at]):
            sentences[count], count = at, count + 1
    return count


@step
def _passes(
    plan: Plan,
    memory: Values,
    scores: Tensors,
    rule_shift: float,
    counts: Tensors,
    sentences: Ints,
    lengths: Ints,
    seeds: Floats,
    ledger: Floats,
    totals: Floats,
) -> None:
    """If the rules' counts are empty, none are wanted."""
    saved, tokens = float_mode.enter(False), 0
    for at in sentences:
        totals[at] = _place_words(plan, memory, scores[0][at], tokens, lengths[at])
        totals[at] += rule_shift * (lengths[at] - 1)
        tokens += lengths[at]
    sum_over_tags(plan, memory, scores[3], rule_shift, tokens)
    clear(memory, plan.words_outside, tokens * plan.word)
    clear(memory, plan.phrasal_gradient, plan.size * plan.pairs_step)
    rules_flushed, token, wanted = _underflowed(saved), 0, len(counts[3]) > 0
    for at in sentences:
        length, own = lengths[at], scores[2][at]
        shift = _span_shift(own, length)
        sentence = _Sentence(token, length, scores[1][at], own, shift, ledger[0], ledger[1])
        taken, flushed = _inside(plan, memory, sentence, rules_flushed, saved)
        total, doubt = _roots(plan, memory, sentence, seeds[at], flushed, counts[1][at])
        if wanted or flushed:
            doubt += _outside(plan, memory, sentence, counts[2][at])
        if wanted:
            spans.add_phrasal_gradient(plan, memory, length)
            spans.words_adjoint(plan, memory, token, length)
        is_sure = doubt <= np.finfo(memory.dtype).eps * abs(seeds[at])
        totals[at] += total + taken + shift * (length - 1) if is_sure else math.nan
        token += length
    if wanted:
        is_finite, token = sum_over_tags_adjoint(plan, memory, counts[3], tokens), 0
        for at in sentences:
            seed = seeds[at] * (totals[at] > -math.inf)
            if not (
                _read_words(plan, memory, counts[0][at], token, lengths[at], seed) and is_finite
            ):
                totals[at] = math.nan
            token += lengths[at]
    float_mode.leave(saved)


@step
def _underflowed(saved: int) -> bool:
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
def _top(values: Values) -> float:
    return float(np.float64(largest(((values, 0, 0, 1),), 1, len(values))))


@step
def _shift(top: float) -> float:
    return 0.0 if top == -math.inf else top


@step
def _span_shift(scores: Values, length: int) -> float:
    top = -math.inf
    for start in range(length if scores.shape[2] else 0):
        for end in range(start + 2, length + 1):
            top = max(top, _top(scores[start, end]))
    return _shift(top)


@step
def _place_words(plan: Plan, memory: Values, terms: Values, token: int, length: int) -> float:
    """Returns what was taken out of ln Z."""
    taken = 0.0
    for word in range(length):
        shift, to = _shift(_top(terms[word])), plan.words + (token + word) * plan.word
        exponentiate((memory, to, 0, 1), (terms[word], 0, 0, 1), shift, 1, plan.tags)
        taken += shift
    return taken


@step
def _inside(
    plan: Plan, memory: Values, sentence: _Sentence, flushed: bool, saved: int
) -> tuple[float, bool]:
    """Returns what rescaling took out of ln Z, and whether anything has underflowed."""
    token, length, taken = sentence.token, sentence.length, 0.0
    _underflowed(saved)
    _clear_chart(plan, memory, plan.inside, length)
    spans.turn_words(plan, memory, token, length)
    sentence.bounds[:2] = 1
    for width in range(2, length + 1):
        spans.inside_width(plan, memory, token, length, width)
        _weigh_spans(plan, memory, sentence, width, plan.inside)
        flushed |= _underflowed(saved)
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
def _weigh_spans(plan: Plan, memory: Values, sentence: _Sentence, width: int, chart: int) -> None:
    labels, weights = sentence.spans.shape[2], (memory, plan.spare, 0, 1)
    for start in range(sentence.length - width + 1 if labels else 0):
        own, at = sentence.spans[start, start + width], chart + cell_at(plan, start, width)
        exponentiate(weights, (own, 0, 0, 1), sentence.span_shift, 1, labels)
        if labels == 1:
            scale(memory, at, plan.cell, memory[plan.spare])
        else:
            multiply((memory, at, 0, 1), ((memory, at, 0, 1), weights), (), 1, plan.cell)


@step
def _add_floor(plan: Plan, memory: Values, sentence: _Sentence, width: int, flushed: bool) -> float:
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
        cell = memory[plan.inside + cell_at(plan, start, width) :][: plan.size]
        peak = max(peak, _top(cell))
        for symbol in range(len(cell) if flushed else 0):
            cell[symbol] += floor
    bounds[width], sentence.floors[width] = max(peak + floor, 1.0), floor
    return peak


@step
def _rescale(plan: Plan, memory: Values, sentence: _Sentence, widest: int, factor: float) -> None:
    """Multiply each word by the factor, and so a span by a power of it."""
    token, length, bounds = sentence.token, sentence.length, sentence.bounds
    scale(memory, plan.words + token * plan.word, length * plan.word, factor)
    for word in range(token, token + length):
        first, last = plan.as_first + word * plan.first_step, plan.as_last + word * plan.last_step
        scale(memory, first, plan.size * (plan.cell + plan.word), factor)
        scale(memory, last, plan.size * plan.cell, factor)
    scale(memory, plan.turned, turned_at(plan, length) - plan.turned, factor)
    bounds[1] = max(bounds[1] * factor, 1.0)
    for width in range(2, widest + 1):
        power = factor**width
        bounds[width] = max(bounds[width] * power, 1.0)
        sentence.floors[width] *= power
        for start in range(length - width + 1):
            scale(memory, plan.inside + cell_at(plan, start, width), plan.cell, power)


@step
def _roots(
    plan: Plan, memory: Values, sentence: _Sentence, seed: float, flushed: bool, counts: Values
) -> tuple[float, float]:
    """Start the outside pass. Returns ln Z, and the doubt so far: inf if the result is unfit."""
    scores, length, tiny = sentence.roots, sentence.length, np.finfo(memory.dtype).tiny
    inside = memory[plan.inside + cell_at(plan, 0, length) :]
    outside = memory[plan.outside + cell_at(plan, 0, length) :]
    shift, total, is_live = _shift(_top(scores)), 0.0, False
    _clear_chart(plan, memory, plan.outside, length)
    for symbol in range(plan.size):
        total += _weight(scores[symbol] - shift) * inside[symbol]
        is_live |= scores[symbol] > -math.inf and inside[symbol] > 0
    # Below this bound, what the outside pass flushes is too small a count to matter.
    bound = _top(sentence.bounds[: length + 1])
    if not (total < math.inf and bound**3 * tiny < 1):
        return math.nan, math.inf
    if total == 0:
        # The roots' own weights may be what underflowed.
        return -math.inf, math.inf if flushed or is_live else 0.0
    for symbol in range(plan.size):
        outside[symbol] = seed * _weight(scores[symbol] - shift) / total
        counts[symbol] = outside[symbol] * inside[symbol]
    return math.log(total) + shift, abs(seed) * tiny * bound * plan.size * length / total


@step
def _outside(plan: Plan, memory: Values, sentence: _Sentence, counts: Values) -> float:
    """Write the spans' counts, and return the floors' share of the total."""
    doubt, labels = 0.0, counts.shape[2]
    for width in range(sentence.length, 1, -1):
        floor, reach = sentence.floors[width], 0.0
        for start in range(sentence.length - width + 1 if floor or labels else 0):
            at, own, count = cell_at(plan, start, width), counts[start, start + width], 0.0
            inside, outside = memory[plan.inside + at :], memory[plan.outside + at :]
            for symbol in range(plan.size):
                reach += outside[symbol]
                # A cell that holds only its floor may be one that no tree has.
                here = inside[symbol] * outside[symbol] if inside[symbol] > 2 * floor else 0.0
                count += here
                if labels > 1:
                    own[symbol] = here
            if labels == 1:
                own[0] = count
        doubt += floor * abs(reach)
        _weigh_spans(plan, memory, sentence, width, plan.outside)
        spans.outside_width(plan, memory, sentence.token, sentence.length, width)
    return doubt


@step
def _read_words(
    plan: Plan, memory: Values, counts: Values, token: int, length: int, seed: float
) -> bool:
    """Write the tags' counts. Returns whether each word's sum to the seed, as overflow forbids."""
    is_sound = True
    for word in range(length):
        at, total = (token + word) * plan.word, 0.0
        for tag in range(plan.tags):
            counts[word, tag] = (
                memory[plan.words + at + tag] * memory[plan.words_outside + at + tag]
            )
            total += counts[word, tag]
        is_sound &= abs(total - seed) <= math.sqrt(np.finfo(memory.dtype).eps) * abs(seed)
    return is_sound
