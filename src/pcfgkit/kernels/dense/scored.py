"""The passes over one batch whose words, roots and spans have log scores, in float32 or float64.

Each kind of score is shifted to at most 0, which cancels because every tree has as many parts of
each kind. When a width's largest value strays from 1, all the sentence's words are scaled anew.

Once anything has underflowed, each later cell is raised by a *floor*: the most that flushing can
have taken from it. The chart then bounds the true one from above, and the outside pass gives the
floors' share of the total, Σ floor · α. A sentence stands if that is below the type's precision.
"""

import math
from typing import NamedTuple

import numpy as np

from pcfgkit.kernels import float_mode
from pcfgkit.kernels.dense.arrays import (
    DenseGrammar,
    Rules,
    Work,
    binary_sizes,
    in_lanes,
    pitch_for,
    row_at,
)
from pcfgkit.kernels.dense.phrasal import apply_phrasal
from pcfgkit.kernels.dense.product import lanes_of, lanewise_product
from pcfgkit.kernels.dense.tagged import apply_tagged, sum_over_tags, sum_over_tags_adjoint
from pcfgkit.kernels.jit import step
from pcfgkit.kernels.packs import Values
from pcfgkit.model.arrays import Floats, Ints

_STRAY = 2.0**14

Tensors = tuple[Values, Values, Values]
"""Terms [sentence, word, tag], roots [sentence, A] and spans [sentence, start, end, label]."""


class _Batch(NamedTuple):
    """Arrays other than the tensors are indexed by a sentence's place in the batch."""

    sentences: Ints  # In the tensors.
    lengths: Ints
    scores: Tensors
    counts: Tensors
    logs: Floats  # What has been taken out of ln Z.
    tops: Floats  # The spans' shift.
    factors: Floats
    bounds: Floats  # [place, width]: at least 1, and at least any value of that width.
    floors: Floats  # [place, width]
    doubts: Floats  # The floors' share of the total; inf or NaN if the results are unfit.


def scored_passes(
    sizes: tuple[int, int, int],
    rules: tuple[Values, Values],
    flushed: bool,
    scores: Tensors,
    counts: Tensors,
    sentences: Ints,
    lengths: Ints,
    seeds: Floats,
    outside: bool,
    memory: tuple[Values, Values, Values, Values, Values, Values],
    ledger: Floats,
    totals: Floats,
) -> None:
    """Per sentence, ln Z without the rules' shift, or NaN if it is in doubt.

    `sizes` are the tags, the phrasal symbols and the slab, `rules` the flat weights and room for
    the gradient of Σ seeds · ln Z, and `flushed` whether any weight was. The longest sentence is
    first, and the shortest has two words. `ledger` is zeros, as [3, batch, max(length + 1, 4)].
    """
    (tags, size, slab), (weights, flat), lanes = sizes, rules, lanes_of(rules[0])
    count, length, cut = len(sentences), lengths[0], binary_sizes(tags, size, lanes)[0]
    grammar = DenseGrammar(tags, size, 2, slab, Rules(weights, weights[cut:], weights))
    work = Work(0, count, length, pitch_for(count * length, lanes), *memory)
    each = ledger[0]
    batch = _Batch(
        sentences, lengths, scores, counts,
        each[:, 0], each[:, 1], each[:, 2], ledger[1], ledger[2], each[:, 3],
    )  # fmt: skip
    saved = float_mode.enter(False)
    _zero(work.inside, row_at(grammar, work, length + 1))
    for place in range(count):
        _words(grammar, work, batch, place)
    sum_over_tags(grammar, work)
    for width in range(2, length + 1):
        _apply(grammar, work, batch, width, False, flat)
        flushed |= float_mode.leave(saved)
        float_mode.enter(False)
        _finish_width(grammar, work, batch, width, flushed)
    _zero(work.outside, row_at(grammar, work, length + 1))
    for place in range(count):
        totals[place] = _roots(grammar, work, batch, place, seeds[place], flushed)
    if outside or flushed:
        _zero(flat, cut)
        for width in range(length, 1, -1):
            _read_width(grammar, work, batch, width)
            _apply(grammar, work, batch, width, True, flat)
        sum_over_tags_adjoint(grammar, work, flat[cut:], False)
        for place in range(count):
            _read_words(grammar, work, batch, place, seeds[place] * (totals[place] > -math.inf))
    for place in range(count):
        if not batch.doubts[place] <= np.finfo(weights.dtype).eps * abs(seeds[place]):
            totals[place] = math.nan
    float_mode.leave(saved)


@step
def _zero(array: Values, length: int) -> None:
    for at in range(length):
        array[at] = 0


@step
def _weight(log: float) -> float:
    """exp, but through a product, which is sure to raise the underflow flag if it should."""
    root = 0.0 if log == -math.inf else math.exp(-700.0 if log < -1400 else log / 2)
    return root * root


@step
def _top(scores: Values, top: float) -> float:
    for score in scores:
        top = max(top, np.float64(score))
    return top


@step
def _shift(top: float) -> float:
    return 0.0 if top == -math.inf else top


@step
def _words(grammar: DenseGrammar, work: Work, batch: _Batch, place: int) -> None:
    sentence, length, top = batch.sentences[place], batch.lengths[place], -math.inf
    terms, spans = batch.scores[0][sentence], batch.scores[2][sentence]
    for word in range(length):
        shift = _shift(_top(terms[word], -math.inf))
        batch.logs[place] += shift
        at = lanes_of(terms) + word * work.batch + place
        for tag in range(grammar.tags):
            work.inside[at + tag * work.pitch] = _weight(terms[word, tag] - shift)
        for end in range(word + 2, length + 1):
            top = _top(spans[word, end], top)
    batch.tops[place], batch.bounds[place, 1] = _shift(top), 1
    batch.logs[place] += _shift(top) * (length - 1)


@step
def _apply(
    grammar: DenseGrammar, work: Work, batch: _Batch, width: int, outside: bool, gradient: Values
) -> None:
    if outside:
        _weigh_spans(grammar, work, batch, width, work.outside)
    apply_phrasal(grammar, work, width, outside, gradient)
    apply_tagged(grammar, work, width, outside)
    if not outside:
        _weigh_spans(grammar, work, batch, width, work.inside)


@step
def _weigh_spans(
    grammar: DenseGrammar, work: Work, batch: _Batch, width: int, chart: Values
) -> None:
    spans, row, weight = batch.scores[2], row_at(grammar, work, width), 1.0
    for place in range(work.batch if spans.shape[3] else 0):
        for start in range(batch.lengths[place] - width + 1):
            own = spans[batch.sentences[place], start, start + width]
            for symbol in range(grammar.phrasal):
                if symbol < len(own):
                    weight = _weight(own[symbol] - batch.tops[place])
                chart[row + symbol * work.pitch + start * work.batch + place] *= weight


@step
def _finish_width(
    grammar: DenseGrammar, work: Work, batch: _Batch, width: int, flushed: bool
) -> None:
    """Add the floors, and rescale if need be."""
    row, strays, symbols = row_at(grammar, work, width), False, grammar.tags + grammar.phrasal
    for place in range(work.batch):
        bounds, floor, peak = batch.bounds[place], 0.0, 0.0
        for split in range(1, width if flushed else 0):
            floor += bounds[split] * bounds[width - split]
        # For each pair of children, both, the rule and their products can each lose the least
        # normal number, and the children can again at each rescaling.
        floor *= np.finfo(work.inside.dtype).tiny * np.float64(symbols**2 * (2 * width + 8))
        for symbol in range(grammar.phrasal):
            cells = work.inside[row + symbol * work.pitch + place :]
            for start in range(batch.lengths[place] - width + 1):
                value = np.float64(cells[start * work.batch])
                peak = value if value > peak else peak
                cells[start * work.batch] = value + floor
        bounds[width], batch.floors[place, width] = max(peak + floor, 1.0), floor
        batch.factors[place] = peak ** (-1 / width) if 0 < peak < math.inf else 1.0
        strays |= peak > _STRAY or 0 < peak < 1 / _STRAY
    if strays and width < work.length:
        _rescale(grammar, work, batch, width)


@step
def _rescale(grammar: DenseGrammar, work: Work, batch: _Batch, widest: int) -> None:
    """Multiply each word by its sentence's factor, and so a span by a power of that."""
    lanes, tags, size = lanes_of(work.inside), grammar.tags, grammar.phrasal
    columns, rows = in_lanes(work.length * work.batch, lanes), (tags + 2 * size) * size
    factors = work.outside  # Not yet in use.
    for width in range(1, widest + 1):
        for place in range(work.batch):
            factor = batch.factors[place] ** width
            batch.bounds[place, width] = max(batch.bounds[place, width] * factor, 1.0)
            batch.floors[place, width] *= factor
            for column in range(place, columns, work.batch):
                factors[column] = factor
        first, count = (lanes, tags) if width == 1 else (row_at(grammar, work, width), size)
        for column in range(0, columns, lanes):
            _multiply(work.inside, first + column, work.pitch, count, factors, column)
            if width == 1:
                _multiply(work.siblings, column * rows, lanes, rows, factors, column)
    for place in range(work.batch):
        batch.logs[place] -= batch.lengths[place] * math.log(batch.factors[place])


@step
def _multiply(array: Values, at: int, pitch: int, rows: int, factors: Values, column: int) -> None:
    vectors = (array, at, pitch, 0)
    lanewise_product(vectors, vectors, (factors, column, 0, 0), rows, 1, 1, False)


@step
def _roots(
    grammar: DenseGrammar, work: Work, batch: _Batch, place: int, seed: float, flushed: bool
) -> float:
    """Start the outside pass, and return ln Z."""
    sentence, length, tiny = (
        batch.sentences[place],
        batch.lengths[place],
        np.finfo(work.inside.dtype).tiny,
    )
    scores, counts = batch.scores[1][sentence], batch.counts[1][sentence]
    row, shift, total = row_at(grammar, work, length) + place, _shift(_top(scores, -math.inf)), 0.0
    for symbol in range(grammar.phrasal):
        total += _weight(scores[symbol] - shift) * work.inside[row + symbol * work.pitch]
    # Below this bound, what the outside pass flushes is too small a count to matter.
    largest = _top(batch.bounds[place, : length + 1], 1.0)
    if not (total < math.inf and largest**3 * tiny < 1):
        batch.doubts[place] = math.inf
    if total == 0 and not flushed:
        # The roots' own weights may be what underflowed.
        for symbol in range(grammar.phrasal):
            if scores[symbol] > -math.inf and work.inside[row + symbol * work.pitch] > 0:
                batch.doubts[place] = math.inf
        return -math.inf
    batch.doubts[place] += abs(seed) * tiny * largest * grammar.phrasal * length / total
    for symbol in range(grammar.phrasal):
        at, outside = row + symbol * work.pitch, seed * _weight(scores[symbol] - shift) / total
        work.outside[at], counts[symbol] = outside, outside * work.inside[at]
    return float(math.log(total) + shift + batch.logs[place])


@step
def _read_width(grammar: DenseGrammar, work: Work, batch: _Batch, width: int) -> None:
    """Write the spans' counts, and add up the floors' share."""
    spans, row = batch.counts[2], row_at(grammar, work, width)
    for place in range(work.batch):
        floor, outside = batch.floors[place, width], 0.0
        for start in range(batch.lengths[place] - width + 1 if floor or spans.shape[3] else 0):
            own, count = spans[batch.sentences[place], start, start + width], 0.0
            for symbol in range(grammar.phrasal):
                at = row + symbol * work.pitch + start * work.batch + place
                outside += work.outside[at]
                # A cell that holds only its floor may be one that no tree has.
                here = work.inside[at] * work.outside[at] if work.inside[at] > 2 * floor else 0.0
                count += here
                if len(own) > 1:
                    own[symbol] = here
            if len(own) == 1:
                own[0] = count
        batch.doubts[place] += floor * abs(outside)


@step
def _read_words(grammar: DenseGrammar, work: Work, batch: _Batch, place: int, seed: float) -> None:
    """Write the tags' counts. Each word's must sum to the seed, which shows any overflow."""
    terms = batch.counts[0][batch.sentences[place]]
    for word in range(batch.lengths[place]):
        total = 0.0
        for tag in range(grammar.tags):
            at = lanes_of(terms) + tag * work.pitch + word * work.batch + place
            terms[word, tag] = work.inside[at] * work.outside[at]
            total += terms[word, tag]
        if not abs(total - seed) <= math.sqrt(np.finfo(terms.dtype).eps) * abs(seed):
            batch.doubts[place] = math.inf
