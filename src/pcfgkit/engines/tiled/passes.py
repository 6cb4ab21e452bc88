"""The inside and outside passes over a job's sentences, as stages that threads share."""

from pcfgkit.engines.job import Job, Report, Spans
from pcfgkit.engines.tiled.arrays import (
    Chart,
    Scratch,
    Strip,
    TiledGrammar,
    cell_at,
    factor_at,
    flag_at,
    pitch_of,
    place_slabs,
    slab_at,
    tile_bits,
    vector_at,
    zero_vector_of,
)
from pcfgkit.engines.tiled.cells import fill_cells, fill_cells_adjoint
from pcfgkit.engines.tiled.factors import count_factors, fill_factors
from pcfgkit.engines.tiled.products import BY_COLUMNS, BY_ROWS, add_far_splits, copy_to_panels
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.simd import float_mode
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.tasks import NO_TASK, claim_task, finish_task
from pcfgkit.simd.vectors import live_bits, put

_PAGE = 512  # In values.


def tiled_passes(
    grammar: TiledGrammar,
    job: Job,
    scratch: Scratch,
    spans: Spans,
    report: Report,
    gradient: Floats,
    parts: int,
    counters: Ints,
    thread: int,
) -> bool:
    """Add each term's ∂ln Z/∂w to `gradient`. The rest is as in `run_together`.

    A sentence's stages are its factors, each diagonal going up, each going down, and its counts.
    Each stage is cut into `parts` tasks.
    """
    task, earlier = claim_task(counters, thread, parts), 0
    for sentence in range(len(report.totals)):
        length = job.offsets[sentence + 1] - job.offsets[sentence]
        bits = tile_bits(grammar.program, length)
        chart = Chart(scratch.values, scratch.slabs, bits, (length >> bits) + 1)
        last = chart.tiles * (1 + job.outside) + 1
        while NO_TASK < task < earlier + (last + 1) * parts:
            stage, part = divmod(task - earlier, parts)
            saved = float_mode.enter(job.round_up)
            if job.stop[0]:
                pass
            elif 0 < stage < last:
                spare = scratch.spare[len(scratch.spare) // parts * part :]
                own = Scratch(
                    scratch.values,
                    scratch.slabs,
                    scratch.panels,
                    scratch.is_live,
                    scratch.has_weight,
                    spare,
                )
                _run_stage(grammar, job, chart, own, spans, sentence, stage - 1, part, parts)
            elif stage == 0:
                if parts > 1 and sentence == 0:
                    factors = factor_at(chart, 2 * grammar.program.factors, 0)
                    _touch_pages(scratch.values[factors:], part, parts)
                    _touch_pages(scratch.panels, part, parts)
                if part == 0:
                    place_slabs(grammar.program, chart, job.outside)
                    scratch.has_weight[: flag_at(chart, chart.tiles, 0)] = False
                    fill_factors(grammar, job, chart, sentence)
            elif part == 0:
                report.totals[sentence] = chart.values[cell_at(chart, 0, 0, length)]
                if job.outside and report.totals[sentence]:
                    count_factors(grammar, job, chart, sentence, spans, report, gradient)
            if float_mode.leave(saved) and stage <= chart.tiles:
                report.underflowed[sentence] = True
            finish_task(counters)
            task = claim_task(counters, thread, parts)
        earlier += (last + 1) * parts
    return task != NO_TASK


@step
def _touch_pages(values: Floats, part: int, parts: int) -> None:
    """Later the threads reach each new page together, and both would wait while it is cleared."""
    values[len(values) * part // parts : len(values) * (part + 1) // parts : _PAGE] = 0.0


@step
def _run_stage(
    grammar: TiledGrammar,
    job: Job,
    chart: Chart,
    scratch: Scratch,
    spans: Spans,
    sentence: int,
    turn: int,
    part: int,
    parts: int,
) -> None:
    program, length = grammar.program, job.offsets[sentence + 1] - job.offsets[sentence]
    is_outside = turn >= chart.tiles
    diagonal = 2 * chart.tiles - 1 - turn if is_outside else turn
    vectors = (chart.tiles - diagonal + LANES - 1) // LANES
    strip = Strip(diagonal, vectors * part // parts * LANES, vectors * (part + 1) // parts * LANES)
    root = cell_at(chart, 0, 0, length)
    if strip.first == strip.stop or (is_outside and not chart.values[root]):
        return
    items = range(program.items * is_outside, program.items * (1 + is_outside))
    for item in items:
        _clear(chart, item, strip)
    if turn == chart.tiles:
        seed = job.repeats[sentence] / chart.values[root]
        chart.values[cell_at(chart, program.items, 0, length)] = seed
    panels = program.panels[int(job.outside)]
    add_far_splits(program, panels, chart, scratch, strip, is_outside)
    run = _next_run(chart, scratch.has_weight, strip, strip.first, is_outside)
    while run.first < run.stop:
        if is_outside:
            fill_cells_adjoint(program, grammar.steps, chart, run)
        else:
            fill_cells(program, grammar.steps, chart, run)
            for lane in range(run.first, run.stop, LANES):
                is_live = _any_weight(chart, program.items, diagonal, lane)
                scratch.has_weight[flag_at(chart, diagonal, lane)] = is_live
        for symbol in range(
            grammar.phrasal * (len(spans.posteriors if is_outside else spans.inside) > 0)
        ):
            _record(chart, run, spans, sentence, symbol, (program.items + symbol) * is_outside)
        run = _next_run(chart, scratch.has_weight, strip, run.stop, is_outside)
    for item in items:
        for way in (BY_ROWS, BY_COLUMNS):
            if diagonal and panels[item, way] >= 0:
                copy_to_panels(chart, scratch, strip, item, panels[item, way], way)


@step
def _next_run(chart: Chart, has_weight: Bools, strip: Strip, first: int, is_outside: bool) -> Strip:
    """The next vectors that need work. Most do not, if the grammar has little ambiguity."""
    stop = first
    for lane in range(first, strip.stop, LANES):
        is_needed = has_weight[flag_at(chart, strip.diagonal, lane)]
        if not is_outside:  # Beside far splits, leaves and flanks can bring weight into a tile.
            is_needed |= strip.diagonal < 2
            for diagonal in range(max(strip.diagonal - 2, 0), strip.diagonal):
                below = flag_at(chart, diagonal, lane)
                is_needed |= has_weight[below] | has_weight[below + 1]
        if is_needed:
            stop = lane + LANES
        elif first < stop:
            break
        else:
            first = stop = lane + LANES
    return Strip(strip.diagonal, first, stop)


@step
def _any_weight(chart: Chart, items: int, diagonal: int, lane: int) -> bool:
    pitch = pitch_of(chart.tiles - diagonal)
    for item in range(items):
        slab = slab_at(chart, item, diagonal) + lane
        for cell in range(slab, slab + (pitch << 2 * chart.bits), pitch):
            if live_bits(vector_at(chart.values, cell)):
                return True
    return False


@step
def _clear(chart: Chart, item: int, strip: Strip) -> None:
    """A diagonal's last strip also clears the lanes between its rows, and before the first."""
    values, tiles, rows = chart.values, chart.tiles - strip.diagonal, 1 << 2 * chart.bits
    slab, pitch, stop = slab_at(chart, item, strip.diagonal), pitch_of(tiles), strip.stop
    if stop >= tiles:
        put(values, slab - LANES, zero_vector_of(values))
        rows, stop = (rows, pitch) if strip.first else (1, rows * pitch)
    for row in range(slab, slab + rows * pitch, pitch):
        for lane in range(strip.first, stop, LANES):
            put(values, row + lane, zero_vector_of(values))


@step
def _record(
    chart: Chart, strip: Strip, spans: Spans, sentence: int, symbol: int, adjoint: int
) -> None:
    """Add a symbol's α · β to the spans' posteriors, or with no `adjoint` its β to the insides."""
    column = spans.column[symbol] if adjoint else spans.inside_column[symbol]
    if column < 0:
        return
    sums = spans.posteriors if adjoint else spans.inside
    side, length = 1 << chart.bits, spans.side[sentence] - 1
    first, next_lane = spans.first[sentence], side * (length + 2) * spans.columns
    corner = strip.diagonal * side
    for start in range(side):
        for end in range(max(corner, start + 1), corner + side):
            inner, outer = cell_at(chart, symbol, start, end), cell_at(chart, adjoint, start, end)
            own = (first + start * (length + 1) + end) * spans.columns + column
            for lane in range(strip.first, min(strip.stop, (length - end) // side + 1)):
                weight = chart.values[inner + lane]
                if adjoint and weight:
                    weight *= chart.values[outer + lane]
                sums[own + lane * next_lane] += weight
