"""The inside and outside sweeps over some sentences, a width at a time.

A span has a row at each *level*. The first holds its x, a *stage* leads from each to the next, and
the last holds its λ and then its ρ. A row stands for itself times exp(its scale). The spans of one
width are neighbours, and each sentence's start at row `first[width, sentence]`.
"""

import math
from typing import Any, NamedTuple

from pcfgkit.engines.low_rank.products import BLOCK_ROOM, pack, packed_room, times_packed
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.runtime.openmp import Team, share
from pcfgkit.simd.float_mode import enter, leave
from pcfgkit.simd.jit import step
from pcfgkit.simd.matrices import copy, moved, multiply, shift_and_scale, turned
from pcfgkit.simd.packs import Values
from pcfgkit.simd.products import Matrix
from pcfgkit.simd.row_products import Terms, sum_products

Levels = tuple[Matrix, Matrix, Matrix, Matrix]
"""Those past the last level repeat it. A level's row step is its size."""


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


def sweep_inside(team: Team, arguments: tuple[Any, ...]) -> None:
    share(_inside_job, team, arguments)


def sweep_outside(team: Team, arguments: tuple[Any, ...]) -> None:
    share(_outside_job, team, arguments)


@step
def _inside_job(
    job: int, begin: int, end: int, spare: Values, sweep: Sweep, inside: Levels, span_scales: Floats
) -> None:
    """From the words' rows at the last level, fill all the others."""
    mode, last, terms = enter(False), sweep.levels - 1, Terms(spare, sweep.term_rows[job])
    for first in range(begin, end, sweep.group):
        sentences = first, min(first + sweep.group, end)
        _pack_stages(sweep, inside, first, first == begin, False, spare)
        _normalize(sweep, inside, last, _rows(sweep, sentences, 1))
        for width in range(2, len(sweep.first)):
            rows = _rows(sweep, sentences, width)
            for sentence in range(*sentences):
                _sum_splits(sweep, inside[0], inside[last], sentence, width, terms)
            _normalize(sweep, inside, 0, rows)
            for level in range(last):
                _apply_stage(sweep, inside, level, rows, False, spare)
                _normalize(sweep, inside, level + 1, rows)
            for row in range(*rows):
                sweep.scales[row] += span_scales[row]
    leave(mode)


@step
def _outside_job(
    job: int,
    begin: int,
    end: int,
    spare: Values,
    sweep: Sweep,
    outside: Levels,
    chart: Matrix,
    seeds: Matrix,
    whole: Ints,
    reach: Floats,
) -> None:
    """The adjoint. Each sentence's row `whole` at the last level but one starts as its seeds."""
    mode, last, terms = enter(False), sweep.levels - 1, Terms(spare, sweep.term_rows[job])
    for first in range(begin, end, sweep.group):
        sentences = first, min(first + sweep.group, end)
        _pack_stages(sweep, outside, first, first == begin, True, spare)
        for width in range(len(sweep.first) - 1, 0, -1):
            rows = _rows(sweep, sentences, width)
            for sentence in range(*sentences):
                _sum_parents(sweep, outside[last], outside[0], chart, sentence, width, terms)
            _normalize_back(sweep, outside, last, rows, reach)
            for level in range(last - 1 if width > 1 else -1, -1, -1):
                _apply_stage(sweep, outside, level, rows, True, spare)
                for sentence in range(*sentences):
                    if level == last - 1 and rows[0] <= whole[sentence] < rows[1]:
                        own = moved(outside[level], whole[sentence], 0)
                        copy(own, (moved(seeds, sentence, 0),), (), 1, own[2])
                _normalize_back(sweep, outside, level, rows, reach)
    leave(mode)


@step
def _rows(sweep: Sweep, sentences: tuple[int, int], width: int) -> tuple[int, int]:
    last = sentences[1] - 1
    end = sweep.first[width, last] + max(sweep.lengths[last] - width + 1, 0)
    return sweep.first[width, sentences[0]], end


@step
def _packed_at(levels: Levels, stage: int, backward: bool) -> int:
    at = BLOCK_ROOM
    for level in range(stage):
        at += packed_room(levels[level + backward][2], levels[level + 1 - backward][2])
    return at


@step
def _pack_stages(
    sweep: Sweep, levels: Levels, sentence: int, shared_too: bool, backward: bool, spare: Values
) -> None:
    for stage in range(sweep.levels - 1):
        (array, at, row_step, column_step), skip = sweep.stages[stage], sweep.sentence_steps[stage]
        if stage != sweep.span_stage and (skip or shared_too):
            matrix = array, at + sentence * skip, row_step, column_step
            pack(
                spare, _packed_at(levels, stage, backward), turned(matrix) if backward else matrix,
                levels[stage + backward][2], levels[stage + 1 - backward][2], -math.inf,
            )  # fmt: skip


@step
def _apply_stage(
    sweep: Sweep, levels: Levels, stage: int, rows: tuple[int, int], backward: bool, spare: Values
) -> None:
    source = moved(levels[stage + backward], rows[0], 0)
    target, count = moved(levels[stage + 1 - backward], rows[0], 0), rows[1] - rows[0]
    if stage != sweep.span_stage:
        at = _packed_at(levels, stage, backward)
        times_packed(target, source, spare, at, (count, target[2], source[2]), False)
        return
    weights = moved(sweep.stages[stage], rows[0] - sweep.first[2, 0], 0)
    if weights[2] > 1:
        multiply(target, (source, weights), (), count, target[2])
    for row in range(count if weights[2] == 1 else 0):
        factors = 0.0, weights[0][weights[1] + row]
        shift_and_scale(moved(target, row, 0), (moved(source, row, 0),), factors, 1, target[2])


@step
def _sum_splits(
    sweep: Sweep, sums: Matrix, chart: Matrix, sentence: int, width: int, terms: Terms
) -> None:
    rows, scales = sweep.first[:, sentence], sweep.scales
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
        sum_products(
            moved(sums, row, 0), chart, moved(chart, 0, sums[2]), terms, width - 1, sums[2]
        )


@step
def _sum_parents(
    sweep: Sweep,
    outside: Matrix,
    sums_outside: Matrix,
    chart: Matrix,
    sentence: int,
    width: int,
    terms: Terms,
) -> None:
    """λ's comes from each parent that reaches further right, and ρ's from the others."""
    rows, scales, rank = sweep.first[:, sentence], sweep.scales, sums_outside[2]
    for start in range(sweep.lengths[sentence] - width + 1):
        row = rows[width] + start
        for half in (0, rank):
            count = start if half else sweep.lengths[sentence] - start - width
            for rest in range(1, count + 1):
                parent = rows[width + rest] + start - (rest if half else 0)
                sibling = rows[rest] + start + (-rest if half else width)
                terms.rows[rest - 1, 0], terms.rows[rest - 1, 1] = parent, sibling
                terms.logs[rest - 1] = scales[row] + scales[sibling] - sweep.tops[parent]
            siblings = moved(chart, 0, rank - half)
            sum_products(moved(outside, row, half), sums_outside, siblings, terms, count, rank)


@step
def _normalize(sweep: Sweep, inside: Levels, level: int, rows: tuple[int, int]) -> None:
    """Add the floor to each value, then move each row's total into its scale."""
    for row in range(*rows):
        own = moved(inside[level], row, 0)
        total = sweep.totals[level, row] = shift_and_scale(
            own, (own,), (sweep.floor, 1.0), 1, own[2]
        )
        sweep.scales[row] += math.log(total)
        shift_and_scale(own, (own,), (0.0, 1 / total), 1, own[2])


@step
def _normalize_back(
    sweep: Sweep, outside: Levels, level: int, rows: tuple[int, int], reach: Floats
) -> None:
    """The adjoint. Adds to `reach` how much ln Z rises per unit of each row's floor."""
    for row in range(*rows):
        own = moved(outside[level], row, 0)
        reach[row] += shift_and_scale(own, (own,), (0.0, 1 / sweep.totals[level, row]), 1, own[2])
