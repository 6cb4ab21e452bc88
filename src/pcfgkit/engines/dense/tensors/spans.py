"""One sentence's chart, whose first word is the job's token `token`.

P_YZ(i, j) = Σ_m β_Y(i, m) · β_Z(m, j)
β_A(i, j)  = Σ_YZ w(A → Y Z) · P_YZ(i, j)
           + Σ_X F_i[A, X] · β_X(i + 1, j) + Σ_Y L_j−1[A, Y] · β_Y(i, j − 1)
"""

from pcfgkit.engines.dense.tensors.plan import STRIP, Plan, product
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import transpose
from pcfgkit.simd.packs import Values
from pcfgkit.simd.products import add_row_product, even_part, lanes_of


@step
def cell_at(plan: Plan, start: int, width: int) -> int:
    return start * plan.chart_step + width * plan.cell


@step
def turned_at(plan: Plan, word: int) -> int:
    return plan.turned + word * (2 * plan.cell + plan.word) * plan.cell


@step
def turn_words(plan: Plan, memory: Values, token: int, length: int) -> None:
    """Transpose F and L, so that the inside pass has its lanes over parents."""
    cell, either = plan.cell, plan.cell + plan.word
    for word in range(length):
        first = memory, plan.as_first + (token + word) * plan.first_step, either, 1
        last = memory, plan.as_last + (token + word) * plan.last_step, cell, 1
        transpose((memory, turned_at(plan, word), cell, 1), first, plan.size, either)
        transpose((memory, turned_at(plan, word) + either * cell, cell, 1), last, plan.size, cell)


@step
def _sum_splits(plan: Plan, memory: Values, place: int, start: int, width: int) -> None:
    """Put a span's P in the strip."""
    product(
        memory,
        (plan.pairs + place * plan.pairs_step, plan.cell),
        (plan.inside + cell_at(plan, start, 2), 1, plan.cell),
        (plan.inside + cell_at(plan, start + 2, width - 2), plan.chart_step - plan.cell),
        (plan.size, plan.cell, width - 3), False,
    )  # fmt: skip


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
    """Add to cells that start as zeros."""
    size, cell, inside, starts = plan.size, plan.cell, plan.inside, length - width + 1
    for start in range(starts):
        own, first = inside + cell_at(plan, start, width), turned_at(plan, start)
        if width == 2:
            word = plan.words + (token + start + 1) * plan.word
            _add_row(memory, own, word, first + cell * cell, cell, (plan.tags, cell))
            continue
        last = turned_at(plan, start + width - 1) + (cell + plan.word) * cell
        _add_row(memory, own, own + plan.chart_step - cell, first, cell, (size, cell))
        _add_row(memory, own, own - cell, last, cell, (size, cell))
    start = 0
    while start < starts and width > 3:
        strip = even_part(starts - start, STRIP)
        for place in range(strip):
            _sum_splits(plan, memory, place, start + place, width)
        product(
            memory,
            (inside + cell_at(plan, start, width), plan.chart_step),
            (plan.pairs, plan.pairs_step, 1),
            (plan.phrasal_turned, cell),
            (strip, cell, size * cell), True,
        )  # fmt: skip
        start += strip


@step
def outside_width(plan: Plan, memory: Values, token: int, length: int, width: int) -> None:
    """Pass this width's outside weights to narrower spans."""
    size, cell, outside, starts = plan.size, plan.cell, plan.outside, length - width + 1
    either = cell + plan.word
    for start in range(starts):
        own = outside + cell_at(plan, start, width)
        first = plan.as_first + (token + start) * plan.first_step
        if width == 2:
            word = plan.words_outside + (token + start + 1) * plan.word
            _add_row(memory, word, own, first + cell, either, (size, plan.word))
            continue
        last = plan.as_last + (token + start + width - 1) * plan.last_step
        _add_row(memory, own + plan.chart_step - cell, own, first, either, (size, cell))
        _add_row(memory, own - cell, own, last, cell, (size, cell))
    start = 0
    while start < starts and width > 3:
        strip = even_part(starts - start, STRIP)
        product(
            memory,
            (plan.pairs, plan.pairs_step),
            (outside + cell_at(plan, start, width), plan.chart_step, 1),
            (plan.phrasal, plan.pairs_step),
            (strip, size * cell, size), False,
        )  # fmt: skip
        for place in range(strip):
            _sum_splits_adjoint(plan, memory, place, start + place, width)
        start += strip


@step
def _sum_splits_adjoint(plan: Plan, memory: Values, place: int, start: int, width: int) -> None:
    cell, pairs = plan.cell, plan.pairs + place * plan.pairs_step
    lefts = cell_at(plan, start, 2), cell
    rights = cell_at(plan, start + 2, width - 2), plan.chart_step - cell
    transpose((memory, plan.spare, cell, 1), (memory, pairs, cell, 1), plan.size, cell)
    for children, siblings, by_sibling in ((rights, lefts, pairs), (lefts, rights, plan.spare)):
        product(
            memory,
            (plan.outside + children[0], children[1]),
            (plan.inside + siblings[0], siblings[1], 1),
            (by_sibling, cell),
            (width - 3, cell, plan.size), True,
        )  # fmt: skip


@step
def add_phrasal_gradient(plan: Plan, memory: Values, length: int) -> None:
    """Σ_span α_A · P_YZ, a full strip at a time. Forming P again costs less than storing it."""
    cell, held = plan.cell, 0
    for width in range(4, length + 1):
        for start in range(length - width + 1):
            _sum_splits(plan, memory, held, start, width)
            own = memory[plan.outside + cell_at(plan, start, width) :]
            copy = memory[plan.parents + held * cell :]
            for symbol in range(cell):
                copy[symbol] = own[symbol]
            held += 1
            if held == STRIP or width == length:
                product(
                    memory,
                    (plan.phrasal_gradient, plan.pairs_step),
                    (plan.parents, 1, cell),
                    (plan.pairs, plan.pairs_step),
                    (plan.size, plan.size * cell, held), True,
                )  # fmt: skip
                held = 0


@step
def words_adjoint(plan: Plan, memory: Values, token: int, length: int) -> None:
    """Replace F and L by their adjoints, Σ_width α_A(the span) · β(the rest of it)."""
    size, cell, either = plan.size, plan.cell, plan.cell + plan.word
    back = cell - plan.chart_step  # To the next wider span with the same end.
    for word in range(length):
        first, after = plan.as_first + (token + word) * plan.first_step, length - 1 - word
        product(
            memory,
            (first, either),
            (plan.outside + cell_at(plan, word, 3), 1, cell),
            (plan.inside + cell_at(plan, word + 1, 2), cell),
            (size, cell, max(after - 1, 0)), False,
        )  # fmt: skip
        product(
            memory,
            (first + cell, either),
            (plan.outside + cell_at(plan, word, 2), 1, 0),
            (plan.words + (token + word + 1) * plan.word, 0),
            (size, plan.word, min(after, 1)), False,
        )  # fmt: skip
        product(
            memory,
            (plan.as_last + (token + word) * plan.last_step, cell),
            (plan.outside + cell_at(plan, word - 2, 3), 1, back),
            (plan.inside + cell_at(plan, word - 2, 2), back),
            (size, cell, max(word - 1, 0)), False,
        )  # fmt: skip
