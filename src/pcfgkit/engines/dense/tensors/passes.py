"""The passes over sentences that share their rules.

Each kind of score is shifted to at most 0, which cancels because every tree has as many parts of
each kind.
"""

import math
from typing import Any

import numpy as np

from pcfgkit.engines.dense.tensors import spans
from pcfgkit.engines.dense.tensors.plan import (
    Plan,
    clear,
)
from pcfgkit.engines.dense.tensors.sentence import (
    Sentence,
    inside,
    outside,
    shift_for,
    start_outside,
    top_of,
    underflowed,
)
from pcfgkit.engines.dense.tensors.words import sum_over_tags, sum_over_tags_adjoint
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import exponentiate
from pcfgkit.simd.tasks import Jobs, for_each_job
from pcfgkit.simd.vectors import Values

Tensors = tuple[Values, Values, Values, Values]
"""Terms [sentence, word, tag], roots [sentence, A], spans [sentence, start, end, label], and flat
rules: a row for each sentence, or one for all."""

_TERMS, _ROOTS, _SPANS, _RULES = range(4)


def tensor_passes(jobs: Jobs, arguments: tuple[Any, ...]) -> None:
    for_each_job(_job, jobs, arguments)


@step
def _job(
    job: int,
    begin: int,
    end: int,
    memory: Values,
    sizes: tuple[int, ...],
    scores: Tensors,
    counts: Tensors,
    job_counts: Values,
    order: Ints,
    lengths: Ints,
    seeds: Floats,
    by_width: Floats,
    totals: Floats,
) -> None:
    """For `order[begin:end]`, write ln Z, or NaN if in doubt, and the gradient of Σ seeds · ln Z.

    `sizes` is a `Plan` as a plain tuple, which is quicker to pass. Every job but the first counts
    shared rules in its row of `job_counts`. `by_width` is room for [job, 2, longest + 1].
    """
    own = order[begin] if len(scores[_RULES]) > 1 else 0
    rules = scores[_RULES][own]
    rule_counts = job_counts[job] if begin and len(job_counts) else counts[_RULES][own]
    shift, sentences = shift_for(top_of(rules)), order[begin:end]
    plan, sentences = Plan(*sizes), sentences[: _still_open(sentences, lengths, totals)]
    while len(sentences):
        _passes(
            plan, memory, (*scores[:3], rules), shift, (*counts[:3], rule_counts),
            sentences, lengths, seeds, by_width[job], totals,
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
    by_width: Floats,
    totals: Floats,
) -> None:
    """If the rules' counts are empty, none are wanted."""
    saved, tokens = float_mode.enter(False), 0
    for at in sentences:
        totals[at] = _place_words(plan, memory, scores[_TERMS][at], tokens, lengths[at])
        totals[at] += rule_shift * (lengths[at] - 1)
        tokens += lengths[at]
    sum_over_tags(plan, memory, scores[_RULES], rule_shift, tokens)
    clear(memory, plan.tag_alpha, tokens * plan.word)
    clear(memory, plan.phrasal_gradient, plan.size * plan.pairs_step)
    rules_flushed, token, wanted = underflowed(saved), 0, len(counts[_RULES]) > 0
    for at in sentences:
        length, own = lengths[at], scores[_SPANS][at]
        shift = _span_shift(own, length)
        sentence = Sentence(token, length, scores[_ROOTS][at], own, shift, by_width[0], by_width[1])
        taken, flushed = inside(plan, memory, sentence, rules_flushed, saved)
        total, doubt = start_outside(plan, memory, sentence, seeds[at], flushed, counts[_ROOTS][at])
        if wanted or flushed:
            doubt += outside(plan, memory, sentence, counts[_SPANS][at])
        if wanted:
            spans.add_phrasal_gradient(plan, memory, length)
            spans.words_adjoint(plan, memory, token, length)
        is_sure = doubt <= np.finfo(memory.dtype).eps * abs(seeds[at])
        totals[at] += total + taken + shift * (length - 1) if is_sure else math.nan
        token += length
    if wanted:
        is_finite, token = sum_over_tags_adjoint(plan, memory, counts[_RULES], tokens), 0
        for at in sentences:
            seed = seeds[at] * (totals[at] > -math.inf)
            is_sound = _read_words(plan, memory, counts[_TERMS][at], token, lengths[at], seed)
            if not (is_sound and is_finite):
                totals[at] = math.nan
            token += lengths[at]
    float_mode.leave(saved)


@step
def _span_shift(scores: Values, length: int) -> float:
    top = -math.inf
    for start in range(length if scores.shape[2] else 0):
        for end in range(start + 2, length + 1):
            top = max(top, top_of(scores[start, end]))
    return shift_for(top)


@step
def _place_words(plan: Plan, memory: Values, terms: Values, token: int, length: int) -> float:
    """Returns what was taken out of ln Z."""
    taken = 0.0
    for word in range(length):
        shift, to = shift_for(top_of(terms[word])), plan.tag_beta + (token + word) * plan.word
        exponentiate((memory, to, 0, 1), (terms[word], 0, 0, 1), shift, 1, plan.tags)
        taken += shift
    return taken


@step
def _read_words(
    plan: Plan, memory: Values, counts: Values, token: int, length: int, seed: float
) -> bool:
    """Write the tags' counts. Returns whether each word's sum to the seed, as overflow forbids."""
    is_sound = True
    for word in range(length):
        at, total = (token + word) * plan.word, 0.0
        for tag in range(plan.tags):
            counts[word, tag] = memory[plan.tag_beta + at + tag] * memory[plan.tag_alpha + at + tag]
            total += counts[word, tag]
        is_sound &= abs(total - seed) <= math.sqrt(np.finfo(memory.dtype).eps) * abs(seed)
    return is_sound
