"""One sentence's chart, whose first word is the job's token `token`.

P_YZ(i, j) = Σ_m β_Y(i, m) · β_Z(m, j)
β_A(i, j)  = Σ_YZ w(A → Y Z) · P_YZ(i, j)
           + Σ_X F_i[A, X] · β_X(i + 1, j) + Σ_Y L_j−1[A, Y] · β_Y(i, j − 1)

P sums over the splits into two phrases. α is the adjoint of β.
"""

from pcfgkit.engines.dense.tensors.plan import (
    STRIP,
    Plan,
    Rows,
    by_child_at,
    cell_at,
    first_at,
    last_at,
    product,
)
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import transpose
from pcfgkit.simd.products import add_row_product, even_part
from pcfgkit.simd.vectors import Values, lanes_of


@step
def transpose_words(plan: Plan, memory: Values, token: int, length: int) -> None:
    """Transpose F and L, so that the inside pass has its lanes over parents."""
    cell, either = plan.cell, plan.either
    for word in range(length):
        first = memory, first_at(plan, token + word), either, 1
        last, to = (memory, last_at(plan, token + word), cell, 1), by_child_at(plan, word)
        transpose((memory, to, cell, 1), first, plan.size, either)
        transpose((memory, to + either * cell, cell, 1), last, plan.size, cell)


@step
def _children(plan: Plan, start: int, width: int) -> tuple[Rows, Rows]:
    """A span's left and right children in a chart, with a row for each split into two phrases."""
    lefts = cell_at(plan, start, 2), plan.cell
    return lefts, (cell_at(plan, start + 2, width - 2), plan.start_step - plan.cell)


@step
def _sum_splits(plan: Plan, memory: Values, place: int, start: int, width: int) -> None:
    """Put a span's P in the strip."""
    (lefts, left_step), (rights, right_step) = _children(plan, start, width)
    pairs = plan.pairs + place * plan.pairs_step, plan.cell
    left_beta, right_beta = (plan.beta + lefts, 1, left_step), (plan.beta + rights, right_step)
    product(memory, pairs, left_beta, right_beta, (plan.size, plan.cell, width - 3), False)


@step
def _add_row(
    memory: Values, to: int, row: int, matrix: int, pitch: int, shape: tuple[int, int]
) -> None:
    """Add the product of a row and a matrix of this shape."""
    for column in range(0, shape[1], lanes_of(memory)):
        right = memory, matrix + column, pitch, 0
        add_row_product((memory, to + column, 0, 0), (memory, row, 0, 1), right, shape[0])


@step
def inside_width(plan: Plan, memory: Values, token: int, length: int, width: int) -> None:
    """Add to this width's β, which starts as zeros."""
    size, cell, starts = plan.size, plan.cell, length - width + 1
    for start in range(starts):
        beta, first = plan.beta + cell_at(plan, start, width), by_child_at(plan, start)
        if width == 2:
            tag_beta = plan.tag_beta + (token + start + 1) * plan.word
            _add_row(memory, beta, tag_beta, first + cell * cell, cell, (plan.tags, cell))
            continue
        last = by_child_at(plan, start + width - 1) + plan.either * cell
        right_beta, left_beta = beta + plan.start_step - cell, beta - cell  # One word narrower.
        _add_row(memory, beta, right_beta, first, cell, (size, cell))
        _add_row(memory, beta, left_beta, last, cell, (size, cell))
    start, pairs, rules = 0, (plan.pairs, plan.pairs_step, 1), (plan.phrasal_by_pair, cell)
    while start < starts and width > 3:
        strip = even_part(starts - start, STRIP)
        for place in range(strip):
            _sum_splits(plan, memory, place, start + place, width)
        betas = plan.beta + cell_at(plan, start, width), plan.start_step
        product(memory, betas, pairs, rules, (strip, cell, size * cell), True)
        start += strip


@step
def outside_width(plan: Plan, memory: Values, token: int, length: int, width: int) -> None:
    """Pass this width's α to narrower spans."""
    size, cell, starts = plan.size, plan.cell, length - width + 1
    for start in range(starts):
        alpha, first = plan.alpha + cell_at(plan, start, width), first_at(plan, token + start)
        if width == 2:
            tag_alpha = plan.tag_alpha + (token + start + 1) * plan.word
            _add_row(memory, tag_alpha, alpha, first + cell, plan.either, (size, plan.word))
            continue
        last = last_at(plan, token + start + width - 1)
        right_alpha, left_alpha = alpha + plan.start_step - cell, alpha - cell
        _add_row(memory, right_alpha, alpha, first, plan.either, (size, cell))
        _add_row(memory, left_alpha, alpha, last, cell, (size, cell))
    start, pairs, rules = 0, (plan.pairs, plan.pairs_step), (plan.phrasal, plan.pairs_step)
    while start < starts and width > 3:
        strip = even_part(starts - start, STRIP)
        alphas = plan.alpha + cell_at(plan, start, width), plan.start_step, 1
        product(memory, pairs, alphas, rules, (strip, size * cell, size), False)
        for place in range(strip):
            _sum_splits_adjoint(plan, memory, place, start + place, width)
        start += strip


@step
def _sum_splits_adjoint(plan: Plan, memory: Values, place: int, start: int, width: int) -> None:
    """α(child) += β(its sibling) · ∂P."""
    cell, pairs = plan.cell, plan.pairs + place * plan.pairs_step
    lefts, rights = _children(plan, start, width)
    transpose((memory, plan.scratch, cell, 1), (memory, pairs, cell, 1), plan.size, cell)
    for children, siblings, by_sibling in ((rights, lefts, pairs), (lefts, rights, plan.scratch)):
        alphas = plan.alpha + children[0], children[1]
        betas = plan.beta + siblings[0], siblings[1], 1
        product(memory, alphas, betas, (by_sibling, cell), (width - 3, cell, plan.size), True)


@step
def add_phrasal_gradient(plan: Plan, memory: Values, length: int) -> None:
    """Σ_span α_A · P_YZ, a full strip at a time. Forming P again costs less than storing it."""
    size, cell, held = plan.size, plan.cell, 0
    gradient, pairs = (plan.phrasal_gradient, plan.pairs_step), (plan.pairs, plan.pairs_step)
    for width in range(4, length + 1):
        for start in range(length - width + 1):
            _sum_splits(plan, memory, held, start, width)
            alpha = memory[plan.alpha + cell_at(plan, start, width) :]
            copy = memory[plan.parents + held * cell :]
            for symbol in range(cell):
                copy[symbol] = alpha[symbol]
            held += 1
            if held == STRIP or width == length:
                alphas = plan.parents, 1, cell
                product(memory, gradient, alphas, pairs, (size, size * cell, held), True)
                held = 0


@step
def words_adjoint(plan: Plan, memory: Values, token: int, length: int) -> None:
    """Replace F and L by their adjoints, Σ_width α_A(the span) · β(the rest of it)."""
    size, cell, either = plan.size, plan.cell, plan.either
    back = cell - plan.start_step  # To the next wider span with the same end.
    for word in range(length):
        first, after = first_at(plan, token + word), length - 1 - word
        alphas = plan.alpha + cell_at(plan, word, 3), 1, cell
        betas = plan.beta + cell_at(plan, word + 1, 2), cell
        product(memory, (first, either), alphas, betas, (size, cell, max(after - 1, 0)), False)
        alphas = plan.alpha + cell_at(plan, word, 2), 1, 0
        betas = plan.tag_beta + (token + word + 1) * plan.word, 0
        by_tag = first + cell, either
        product(memory, by_tag, alphas, betas, (size, plan.word, min(after, 1)), False)
        alphas = plan.alpha + cell_at(plan, word - 2, 3), 1, back
        betas = plan.beta + cell_at(plan, word - 2, 2), back
        last = last_at(plan, token + word), cell
        product(memory, last, alphas, betas, (size, cell, max(word - 1, 0)), False)
