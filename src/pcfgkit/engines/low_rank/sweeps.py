"""The inside and outside sweeps over some sentences, a width at a time.

A span has a row of β, and one of α, at each *level*. The first level holds its x, a *stage* leads
from each to the next, and the last holds its λ and then its ρ. A row stands for itself times
exp(its scale). The spans of one width are neighbours, and each sentence's start at row
`first[width, sentence]`.
"""

import math
from typing import Any, Final, NamedTuple

from pcfgkit.engines.low_rank.products import AS_IS, BLOCK_ROOM, pack, packed_room, times_packed
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.float_mode import enter, leave
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import Matrix, block_at, copy, multiply, shift_and_scale, transposed
from pcfgkit.simd.products import Terms, sum_products
from pcfgkit.simd.tasks import Jobs, for_each_job
from pcfgkit.simd.vectors import Values

Levels = tuple[Matrix, Matrix, Matrix, Matrix]
"""Those past the last level repeat it."""

_SIZE: Final = 2  # Where a level has its row step, which is the size of a row.


class Sweep(NamedTuple):
    levels: int
    stages: Levels  # Matrices to multiply by, but for the one that holds the spans' weights.
    sentence_steps: tuple[int, int, int, int]  # From one sentence's matrix to the next's.
    span_stage: int
    group: int  # How many sentences to take at once.
    floor: float
    first: Ints
    lengths: Ints
    totals: Floats  # [level, row]: what the row was divided by.
    scales: Floats
    tops: Floats  # The largest scale of a span's splits.
    term_rows: Ints  # Room for [job, split, 2].


def sweep_inside(jobs: Jobs, arguments: tuple[Any, ...]) -> None:
    for_each_job(_inside_job, jobs, arguments)


def sweep_outside(jobs: Jobs, arguments: tuple[Any, ...]) -> None:
    for_each_job(_outside_job, jobs, arguments)


@step
def _inside_job(
    job: int, begin: int, end: int, scratch: Values, sweep: Sweep, beta: Levels, span_scales: Floats
) -> None:
    """From the words' rows at the last level, fill all the others."""
    mode, last, terms = enter(False), sweep.levels - 1, Terms(scratch, sweep.term_rows[job])
    for first in range(begin, end, sweep.group):
        sentences = first, min(first + sweep.group, end)
        _pack_stages(sweep, beta, first, first == begin, False, scratch)
        _normalize(sweep, beta, last, _rows(sweep, sentences, 1))
        for width in range(2, len(sweep.first)):
            rows = _rows(sweep, sentences, width)
            for sentence in range(*sentences):
                _sum_splits(sweep, beta[0], beta[last], sentence, width, terms)
            _normalize(sweep, beta, 0, rows)
            for level in range(last):
                _apply_stage(sweep, beta, level, rows, False, scratch)
                _normalize(sweep, beta, level + 1, rows)
            for row in range(*rows):
                sweep.scales[row] += span_scales[row]
    leave(mode)


@step
def _outside_job(
    job: int,
    begin: int,
    end: int,
    scratch: Values,
    sweep: Sweep,
    alpha: Levels,
    chart: Matrix,
    seeds: Matrix,
    whole: Ints,
    reach: Floats,
) -> None:
    """The adjoint. Each sentence's row `whole` at the last level but one starts as its seeds."""
    mode, last, terms = enter(False), sweep.levels - 1, Terms(scratch, sweep.term_rows[job])
    for first in range(begin, end, sweep.group):
        sentences = first, min(first + sweep.group, end)
        _pack_stages(sweep, alpha, first, first == begin, True, scratch)
        for width in range(len(sweep.first) - 1, 0, -1):
            rows = _rows(sweep, sentences, width)
            for sentence in range(*sentences):
                _sum_parents(sweep, alpha[last], alpha[0], chart, sentence, width, terms)
            _normalize_back(sweep, alpha, last, rows, reach)
            for level in range(last - 1 if width > 1 else -1, -1, -1):
                _apply_stage(sweep, alpha, level, rows, True, scratch)
                for sentence in range(*sentences):
                    if level == last - 1 and rows[0] <= whole[sentence] < rows[1]:
                        own = block_at(alpha[level], whole[sentence], 0)
                        copy(own, (block_at(seeds, sentence, 0),), (), 1, own[_SIZE])
                _normalize_back(sweep, alpha, level, rows, reach)
    leave(mode)


@step
def _rows(sweep: Sweep, sentences: tuple[int, int], width: int) -> tuple[int, int]:
    last = sentences[1] - 1
    end = sweep.first[width, last] + max(sweep.lengths[last] - width + 1, 0)
    return sweep.first[width, sentences[0]], end


@step
def _shape(levels: Levels, stage: int, backward: bool) -> tuple[int, int]:
    """The sizes of the levels that a stage leads from and to."""
    return levels[stage + backward][_SIZE], levels[stage + 1 - backward][_SIZE]


@step
def _packed_at(levels: Levels, stage: int, backward: bool) -> int:
    at = BLOCK_ROOM
    for level in range(stage):
        at += packed_room(*_shape(levels, level, backward))
    return at


@step
def _pack_stages(
    sweep: Sweep, levels: Levels, sentence: int, shared_too: bool, backward: bool, scratch: Values
) -> None:
    for stage in range(sweep.levels - 1):
        (array, at, row_step, column_step), skip = sweep.stages[stage], sweep.sentence_steps[stage]
        if stage != sweep.span_stage and (skip or shared_too):
            matrix = array, at + sentence * skip, row_step, column_step
            to = _packed_at(levels, stage, backward)
            depth, columns = _shape(levels, stage, backward)
            pack(scratch, to, transposed(matrix) if backward else matrix, depth, columns, AS_IS)


@step
def _apply_stage(
    sweep: Sweep, levels: Levels, stage: int, rows: tuple[int, int], backward: bool, scratch: Values
) -> None:
    source = block_at(levels[stage + backward], rows[0], 0)
    target, count = block_at(levels[stage + 1 - backward], rows[0], 0), rows[1] - rows[0]
    if stage != sweep.span_stage:
        at = _packed_at(levels, stage, backward)
        times_packed(target, source, scratch, at, (count, target[_SIZE], source[_SIZE]), False)
        return
    weights = block_at(sweep.stages[stage], rows[0] - sweep.first[2, 0], 0)
    if weights[_SIZE] > 1:
        multiply(target, (source, weights), (), count, target[_SIZE])
    for row in range(count if weights[_SIZE] == 1 else 0):
        factors = 0.0, weights[0][weights[1] + row]
        to, own = block_at(target, row, 0), block_at(source, row, 0)
        shift_and_scale(to, (own,), factors, 1, to[_SIZE])


@step
def _sum_splits(
    sweep: Sweep, sums: Matrix, chart: Matrix, sentence: int, width: int, terms: Terms
) -> None:
    rows, scales, rank = sweep.first[:, sentence], sweep.scales, sums[_SIZE]
    lefts, rights = chart, block_at(chart, 0, rank)  # λ and ρ
    for start in range(sweep.lengths[sentence] - width + 1):
        row, top = rows[width] + start, -math.inf
        for split in range(1, width):
            left, right = rows[split] + start, rows[width - split] + start + split
            terms.rows[split - 1, 0], terms.rows[split - 1, 1] = left, right
            top = max(top, scales[left] + scales[right])
        scales[row], sweep.tops[row] = top, top if top > -math.inf else 0
        for term in range(width - 1):
            left, right = terms.rows[term, 0], terms.rows[term, 1]
            terms.logs[term] = scales[left] + scales[right] - sweep.tops[row]
        sum_products(block_at(sums, row, 0), lefts, rights, terms, width - 1, rank)


@step
def _sum_parents(
    sweep: Sweep,
    alpha: Matrix,
    sums_alpha: Matrix,
    chart: Matrix,
    sentence: int,
    width: int,
    terms: Terms,
) -> None:
    """λ's comes from each parent that reaches further right, and ρ's from the others."""
    rows, scales, rank = sweep.first[:, sentence], sweep.scales, sums_alpha[_SIZE]
    for start in range(sweep.lengths[sentence] - width + 1):
        row = rows[width] + start
        for half in (0, rank):
            count = start if half else sweep.lengths[sentence] - start - width
            for rest in range(1, count + 1):
                parent = rows[width + rest] + start - (rest if half else 0)
                sibling = rows[rest] + start + (-rest if half else width)
                terms.rows[rest - 1, 0], terms.rows[rest - 1, 1] = parent, sibling
                terms.logs[rest - 1] = scales[row] + scales[sibling] - sweep.tops[parent]
            siblings = block_at(chart, 0, rank - half)
            sum_products(block_at(alpha, row, half), sums_alpha, siblings, terms, count, rank)


@step
def _normalize(sweep: Sweep, beta: Levels, level: int, rows: tuple[int, int]) -> None:
    """Add the floor to each value, then move each row's total into its scale."""
    for row in range(*rows):
        own = block_at(beta[level], row, 0)
        total = shift_and_scale(own, (own,), (sweep.floor, 1.0), 1, own[_SIZE])
        sweep.totals[level, row] = total
        sweep.scales[row] += math.log(total)
        shift_and_scale(own, (own,), (0.0, 1 / total), 1, own[_SIZE])


@step
def _normalize_back(
    sweep: Sweep, alpha: Levels, level: int, rows: tuple[int, int], reach: Floats
) -> None:
    """The adjoint. Adds to `reach` how much ln Z rises per unit of each row's floor."""
    for row in range(*rows):
        own, total = block_at(alpha[level], row, 0), sweep.totals[level, row]
        reach[row] += shift_and_scale(own, (own,), (0.0, 1 / total), 1, own[_SIZE])
