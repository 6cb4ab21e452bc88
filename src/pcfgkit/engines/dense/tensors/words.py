"""The steps that touch every rule, for all a job's tokens at once and a few parents at a time.

Per token, F[A, X] = Σ_T w(A → T X) · β_T and L[A, Y] = Σ_T w(A → Y T) · β_T.
"""

import math

from pcfgkit.engines.dense.tensors.plan import Plan, Rows, clear, first_at, last_at, product
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import block_at, exponentiate, multiply, transpose
from pcfgkit.simd.products import lanewise_product, write_counts
from pcfgkit.simd.vectors import Values, lanes_of


@step
def _tag_first(plan: Plan, parent: int) -> Rows:
    either, within = plan.either, parent % plan.group
    return plan.tag_first + ((parent - within) * plan.tags + within) * either, plan.group * either


@step
def sum_over_tags(plan: Plan, memory: Values, scores: Values, shift: float, tokens: int) -> None:
    """Take the exp of the scores, and fill F and L while the weights are in the cache."""
    size, tags, cell, word = plan.size, plan.tags, plan.cell, plan.word
    symbols, either = size + tags, plan.either
    # The last token is never a first child, and the first two never follow a phrase.
    clear(memory, first_at(plan, tokens - 1), plan.first_step)
    clear(memory, plan.as_last, 2 * plan.last_step)
    for parent in range(size - 1, -1, -1):  # The search for `shift` left the last in the cache.
        at, (first, pitch) = parent * symbols**2, _tag_first(plan, parent)
        phrasal = plan.phrasal + parent * plan.pairs_step
        last = plan.tag_last + parent * size * word
        for to, to_step, row, column, rows, columns in (
            (phrasal, cell, 0, 0, size, size),
            (last, word, 0, size, size, tags),
            (first, pitch, size, 0, tags, size),
            (first + cell, pitch, size, size, tags, tags),
        ):
            source = scores, at + row * symbols + column, symbols, 1
            exponentiate((memory, to, to_step, 1), source, shift, rows, columns)
        firsts, betas = (plan.as_first + parent * either, plan.first_step), (plan.tag_beta, word, 1)
        product(memory, firsts, betas, (first, pitch), (tokens - 1, either, tags), False)
        transpose((memory, plan.scratch, cell, 1), (memory, last, word, 1), size, word)
        lasts = last_at(plan, 2) + parent * cell, plan.last_step
        betas = plan.tag_beta + 2 * word, word, 1
        product(memory, lasts, betas, (plan.scratch, cell), (tokens - 2, cell, tags), False)
    by_parent = memory, plan.phrasal, plan.pairs_step, 1
    transpose((memory, plan.phrasal_by_pair, cell, 1), by_parent, size, size * cell)


@step
def sum_over_tags_adjoint(plan: Plan, memory: Values, counts: Values, tokens: int) -> bool:
    """Pass the adjoints of F and L to the words, and to the rules if there is room for `counts`.

    Returns whether the counts are finite.
    """
    size, tags, cell, word = plan.size, plan.tags, plan.cell, plan.word
    lanes, either, is_finite = lanes_of(memory), plan.either, True
    for parent in range(size):
        if parent % plan.group == 0:
            first, pitch = _tag_first(plan, parent)
            lanewise_product(
                (memory, plan.lane_sums, tags * lanes, lanes),
                (memory, plan.as_first + parent * either, plan.first_step, lanes),
                (memory, first, lanes, pitch),
                tokens - 1, tags, min(plan.group, size - parent) * either // lanes, parent > 0,
            )  # fmt: skip
        alphas = plan.tag_alpha + 2 * word, word
        lasts = last_at(plan, 2) + parent * cell, plan.last_step, 1
        rules = plan.tag_last + parent * size * word, word
        product(memory, alphas, lasts, rules, (tokens - 2, word, size), True)
        if len(counts):
            is_finite &= _count_rules(plan, memory, counts, tokens, parent)
    for token in range(tokens - 1):
        for tag in range(tags):
            sums, total = memory[plan.lane_sums + (token * tags + tag) * lanes :], 0.0
            for lane in range(lanes):
                total += sums[lane]
            memory[plan.tag_alpha + token * word + tag] += total
    return is_finite


@step
def _count_rules(plan: Plan, memory: Values, counts: Values, tokens: int, parent: int) -> bool:
    """counts = gradient · weights, for one parent."""
    size, tags, cell, word = plan.size, plan.tags, plan.cell, plan.word
    symbols, either, (first, pitch) = size + tags, plan.either, _tag_first(plan, parent)
    own, at = (counts, parent * symbols**2, symbols, 1), parent * plan.pairs_step
    phrasal = (memory, plan.phrasal_gradient + at, cell, 1), (memory, plan.phrasal + at, cell, 1)
    total = multiply(own, phrasal, (), size, size) + write_counts(
        block_at(own, 0, size),
        (memory, plan.tag_last + parent * size * word, word, 1),
        (memory, last_at(plan, 2) + parent * cell, 1, plan.last_step),
        (memory, plan.tag_beta + 2 * word, word, 1),
        (size, tags, tokens - 2),
    )
    for column, padded_column, columns in (0, 0, size), (size, cell, tags):
        total += write_counts(
            block_at(own, size, column),
            (memory, first + padded_column, pitch, 1),
            (memory, plan.tag_beta, 1, word),
            (memory, plan.as_first + parent * either + padded_column, plan.first_step, 1),
            (tags, columns, tokens - 1),
        )
    return math.isfinite(total)
