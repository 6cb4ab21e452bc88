"""The two passes over a task's sentences. Both kernels return whether anything underflowed."""

from pcfgkit.engines.linear.arrays import BLOCK, Gradient, Machine, Results, Runs, Task, Work
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import (
    Values,
    Vector,
    add_value,
    lanes_of,
    live_bits,
    load_like,
    one_of,
    put,
    rescaling,
    total,
    value_at,
    zero_of,
    zero_tile_of,
)


def linear_passes(
    machine: Machine, task: Task, work: Work, results: Results, gradient: Gradient
) -> bool:
    return _passes(zero_of(work.inside), machine, task, work, results, gradient)


def tiled_linear_passes(
    machine: Machine, task: Task, work: Work, results: Results, gradient: Gradient
) -> bool:
    return _passes(zero_tile_of(work.inside), machine, task, work, results, gradient)


@step
def _passes(
    zero: Vector, machine: Machine, task: Task, work: Work, results: Results, gradient: Gradient
) -> bool:
    saved = float_mode.enter(task.round_up)
    for first in range(0, len(task.repeats), lanes_of(zero)):
        inside_pass(zero, machine, task, work, results, first)
        if task.outside:
            _outside_pass(zero, machine, task, work, results, gradient, first)
    return float_mode.leave(saved)


@step
def token_at(machine: Machine, task: Task, sentence: int, row: int) -> int:
    """The place of the word that leads from this row to the next."""
    forwards, backwards = task.offsets[sentence] + row, task.offsets[sentence + 1] - 1 - row
    place: int = forwards if machine.reads_forwards else backwards
    return place


@step
def _clear(zero: Vector, rows: Values, at: int, nodes: int) -> None:
    for node in range(nodes):
        put(rows, at + node * lanes_of(zero), zero)


@step
def close_row(zero: Vector, runs: Runs, rows: Values, at: int) -> None:
    lanes, (target, source, weight) = lanes_of(zero), runs.steps
    for run in range(len(runs.start) - 1):
        link, end = runs.start[run] + 0, runs.start[run + 1] + 0
        to = at + target[link] * lanes
        even, odd = load_like(zero, rows, to), zero  # Two sums hide each other's latency.
        while link + 1 < end:
            even += value_at(weight, link) * load_like(zero, rows, at + source[link] * lanes)
            odd += value_at(weight, link + 1) * load_like(zero, rows, at + source[link + 1] * lanes)
            link += 2
        if link < end:
            even += value_at(weight, link) * load_like(zero, rows, at + source[link] * lanes)
        put(rows, to, even + odd)


@step
def inside_pass(
    zero: Vector, machine: Machine, task: Task, work: Work, results: Results, first: int
) -> None:
    """Fill the rows for the sentences from `first` on, one to a lane."""
    lanes, offsets, rows = lanes_of(zero), task.offsets, work.inside
    pitch, kept = machine.nodes * lanes, -1 if task.outside else 1
    live = min(lanes, len(task.repeats) - first)
    first_row(zero, machine, work)
    row = 0
    while not task.stop[0]:
        here = (row & kept) * pitch
        close_row(zero, machine.closure, rows, here)
        while offsets[first + live] - offsets[first + live - 1] == row:
            live -= 1
            put(results.totals, first + live, value_at(rows, here + machine.root * lanes + live))
            results.exponents[first + live] = work.exponents[live]
            if not live:
                return
        next_row(zero, machine, task, work, first, live, row)
        row += 1


@step
def first_row(zero: Vector, machine: Machine, work: Work) -> None:
    work.exponents[:] = 0
    _clear(zero, work.inside, 0, machine.nodes)
    put(work.inside, 0, zero + one_of(work.inside))


@step
def next_row(
    zero: Vector, machine: Machine, task: Task, work: Work, first: int, live: int, row: int
) -> None:
    """Set the row after this one to what reading a word brings it, in the first `live` lanes."""
    lanes, rows, kept = lanes_of(zero), work.inside, -1 if task.outside else 1
    lexicon, arcs, arc_start = machine.lexicon, machine.arcs, machine.arc_start
    pitch, mass = machine.nodes * lanes, zero
    here, onward = (row & kept) * pitch, ((row + 1) & kept) * pitch
    for node in range(machine.nodes):
        mass += load_like(zero, rows, here + node * lanes)
    put(work.scales, (row & kept) * lanes, rescaling(mass, work.exponents))
    _clear(zero, rows, onward, machine.nodes)
    for lane in range(live):
        word = task.tokens[token_at(machine, task, first + lane, row)]
        scale = value_at(work.scales, (row & kept) * lanes + lane)
        for entry in range(lexicon.start[word], lexicon.start[word + 1]):
            symbol, factor = lexicon.symbol[entry], scale * value_at(lexicon.weight, entry)
            for arc in range(arc_start[symbol], arc_start[symbol + 1]):
                below = factor * value_at(rows, here + arcs.source[arc] * lanes + lane)
                to = onward + arcs.target[arc] * lanes + lane
                add_value(rows, to, below * value_at(arcs.weight, arc))


@step
def _outside_pass(
    zero: Vector,
    machine: Machine,
    task: Task,
    work: Work,
    results: Results,
    gradient: Gradient,
    first: int,
) -> None:
    lanes, offsets, rows = lanes_of(zero), task.offsets, work.outside
    pitch, count = machine.nodes * lanes, min(lanes, len(task.repeats) - first)
    length, live = offsets[first + 1] - offsets[first], 0
    for row in range(length, -1, -1):
        if task.stop[0]:
            return
        here = (row & (BLOCK - 1)) * pitch
        _clear(zero, rows, here, machine.nodes)
        _unread(zero, machine, task, work, results, gradient, first, live, row)
        while live < count and offsets[first + live + 1] - offsets[first + live] == row:
            weight = value_at(results.totals, first + live)
            if live_bits(weight):
                seed = value_at(task.repeats, first + live) / weight
                put(rows, here + machine.root * lanes + live, seed)
            live += 1
        close_row(zero, machine.transposed, rows, here)
        if here == 0:
            _add_edges(zero, machine, work, gradient.edges, row, min(BLOCK, length + 1 - row))


@step
def _unread(
    zero: Vector,
    machine: Machine,
    task: Task,
    work: Work,
    results: Results,
    gradient: Gradient,
    first: int,
    live: int,
    row: int,
) -> None:
    """The adjoint of reading the word that follows this row, in the first `live` lanes."""
    lanes, rows, shares = lanes_of(zero), work.outside, results.shares
    lexicon, arcs, arc_start = machine.lexicon, machine.arcs, machine.arc_start
    pitch = machine.nodes * lanes
    here, onward = (row & (BLOCK - 1)) * pitch, ((row + 1) & (BLOCK - 1)) * pitch
    for lane in range(live):
        token = token_at(machine, task, first + lane, row)
        word, scale = task.tokens[token], value_at(work.scales, row * lanes + lane)
        for entry in range(lexicon.start[word], lexicon.start[word + 1]):
            symbol, emission = lexicon.symbol[entry], value_at(lexicon.weight, entry)
            by_entry = zero_of(rows)
            for arc in range(arc_start[symbol], arc_start[symbol + 1]):
                source, weight = arcs.source[arc] * lanes + lane, value_at(arcs.weight, arc)
                above = scale * value_at(rows, onward + arcs.target[arc] * lanes + lane)
                both = above * value_at(work.inside, row * pitch + source)
                add_value(rows, here + source, above * weight * emission)
                add_value(gradient.arcs, arc, both * emission)
                by_entry += both * weight
                if shares.states:
                    at = token * shares.states + shares.arc_state[arc]
                    add_value(shares.values, at, both * weight * emission)
            add_value(gradient.entries, entry, by_entry)


@step
def _add_edges(
    zero: Vector, machine: Machine, work: Work, gradient: Values, row: int, count: int
) -> None:
    """Add the edges' gradient over `count` rows from this one on."""
    lanes, edges = lanes_of(zero), machine.edges
    pitch = machine.nodes * lanes
    for edge in range(len(edges.target)):
        above, below = edges.target[edge] * lanes, row * pitch + edges.source[edge] * lanes
        sums = zero
        for offset in range(BLOCK):
            if offset < count:
                outside = load_like(zero, work.outside, above + offset * pitch)
                sums += outside * load_like(zero, work.inside, below + offset * pitch)
        add_value(gradient, edge, total(sums))
