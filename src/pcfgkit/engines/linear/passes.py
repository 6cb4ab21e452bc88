"""The two passes over any automaton: for sums, prefixes, entropies and best paths."""

from typing import NamedTuple

from pcfgkit.analysis.closure import LOG_ROUNDING, Closure
from pcfgkit.engines.job import Job, Report, entry_width
from pcfgkit.model.arrays import Floats, Indices
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.prefetch import prefetch
from pcfgkit.simd.vectors import (
    Values,
    Vector,
    add_value,
    lanes_of,
    live_bits,
    load_like,
    loader,
    one_of,
    put,
    rescaling,
    total,
    value_at,
    zero_of,
    zero_tile_of,
)

BLOCK = 4
"""The edges' counts are summed over this many rows at a time, which fit the first cache."""
_pair_at = loader(2)


class Links(NamedTuple):
    """Link i adds `weight[i]` times node `source[i]` to node `target[i]`."""

    target: Indices
    source: Indices
    rule: Indices  # Or `no_rule`.
    weight: Values


class Runs(NamedTuple):
    """A closure's steps. Those from `start[r]` to `start[r + 1]` can be summed in registers."""

    start: Indices
    steps: Closure


class Network(NamedTuple):
    """An automaton with weights. Wide entries go with the token read last, narrowest first."""

    nodes: int
    root: int
    reads_forwards: bool
    no_rule: int
    arc_start: Indices  # Symbol Y is read by arcs[arc_start[Y]:arc_start[Y + 1]].
    arcs: Links
    edges: Links
    closure: Runs
    transposed: Runs


class Rows(NamedTuple):
    """Values as [row & mask, node, lane], so that only the rows still needed are kept."""

    widest: int  # Of the entries.
    inside_mask: int
    outside_mask: int
    inside: Values  # β.
    outside: Values  # α / Z.
    scales: Values  # Per row of `inside` and lane, the factor for reading on from it.
    exponents: Floats  # Per lane, log2 of what the scales have divided by so far.


class Counts(NamedTuple):
    """Expected counts by slot. An arc's or an edge's slot is its rule."""

    entry_slot: Indices
    values: Values
    # If not empty, per slot the positive and the negative part of its log weight. `values` then has
    # per sentence the sums of these times the counts.
    logs: Values


class States(NamedTuple):
    """Posteriors as [token, state]."""

    width: int  # 0 if they are not wanted.
    of_arc: Indices
    values: Values


class Prefixes(NamedTuple):
    """Per token, the weight of the prefix that it ends, as a value and a power of two."""

    onward: Values  # The weight with which each node reaches the root by any words, or empty.
    values: Values
    exponents: Floats


class Trail(NamedTuple):
    """For best paths, in which weights are logs."""

    order: Indices  # The edges, in groups that depend only on themselves and on earlier groups.
    group_start: Indices
    cycle_size: Indices  # Per group, how many nodes its cycles join, or 0 if it has none.
    links: Indices  # Per row and node, the best edge, or past those the best of the token's arcs.


def single_passes(
    network: Network,
    job: Job,
    rows: Rows,
    report: Report,
    counts: Counts,
    states: States,
    prefixes: Prefixes,
) -> None:
    _passes(zero_of(rows.inside), network, job, rows, report, counts, states, prefixes)


def batched_passes(
    network: Network, job: Job, rows: Rows, report: Report, counts: Counts, states: States
) -> None:
    _passes(zero_tile_of(rows.inside), network, job, rows, report, counts, states, None)


@step
def _passes(
    zero: Vector,
    network: Network,
    job: Job,
    rows: Rows,
    report: Report,
    counts: Counts,
    states: States,
    prefixes: Prefixes | None,
) -> None:
    saved = float_mode.enter(job.round_up)
    for first in range(0, len(job.repeats), lanes_of(zero)):
        if len(job.lexicon.width):
            _prefetch_entries(job, counts, first, min(first + lanes_of(zero), len(job.repeats)))
        inside_pass(zero, network, job, rows, report, first, prefixes, None)
        if job.outside:
            _outside_pass(zero, network, job, rows, report, first, counts, states)
    report.underflowed[:] = float_mode.leave(saved)


@step
def _prefetch_entries(job: Job, counts: Counts, first: int, last: int) -> None:
    """A lexicon of strings outgrows the caches, and the passes would wait for each miss in turn."""
    for position in range(job.offsets[first], job.offsets[last]):
        token = job.tokens[position]
        for entry in job.lexicon.start[token] + 0, job.lexicon.start[token + 1] - 1:
            prefetch(job.lexicon.symbol, entry)
            prefetch(job.lexicon.weight, entry)
            prefetch(job.lexicon.width, entry)
            prefetch(counts.entry_slot, entry)


@step
def position_at(reads_forwards: bool, job: Job, sentence: int, row: int) -> int:
    """The place of the token that leads from this row to the next."""
    forwards, backwards = job.offsets[sentence] + row, job.offsets[sentence + 1] - 1 - row
    place: int = forwards if reads_forwards else backwards
    return place


@step
def length_of(job: Job, sentence: int) -> int:
    length: int = job.offsets[sentence + 1] - job.offsets[sentence]
    return length


@step
def inside_pass(
    zero: Vector,
    network: Network,
    job: Job,
    rows: Rows,
    report: Report,
    first: int,
    prefixes: Prefixes | None,
    trail: Trail | None,
) -> None:
    """Fill β for the sentences from `first` on, one to a lane."""
    lanes, beta, nodes = lanes_of(zero), rows.inside, network.nodes
    live, row, here = min(lanes, len(job.repeats) - first), 0, 0
    rows.exponents[:] = 0
    _clear(zero, beta, 0, nodes)
    put(beta, 0, zero + one_of(beta))
    while not job.stop[0]:
        if trail is None:
            _close(zero, network.closure, beta, here)
        else:
            _relax(network.edges, trail, beta[here:], trail.links[row * nodes :])
        while length_of(job, first + live - 1) == row:
            live -= 1
            put(report.totals, first + live, value_at(beta, here + network.root * lanes + live))
            report.exponents[first + live] = rows.exponents[live]
            if not live:
                return
        _choose_scale(zero, rows, nodes, row, live)
        here = (row + 1 & rows.inside_mask) * nodes * lanes
        _clear(zero, beta, here, nodes)
        _read(zero, network, job, rows, first, live, row, trail)
        if prefixes is not None and len(prefixes.onward):
            weight, position = zero, job.offsets[first] + row
            for node in range(nodes):
                weight += value_at(beta, here + node) * value_at(prefixes.onward, node)
            put(prefixes.values, position, weight)
            prefixes.exponents[position] = rows.exponents[0]
        row += 1


@step
def _clear(zero: Vector, values: Values, at: int, nodes: int) -> None:
    for node in range(nodes):
        put(values, at + node * lanes_of(zero), zero)


@step
def _close(zero: Vector, runs: Runs, values: Values, at: int) -> None:
    lanes, (target, source, weight) = lanes_of(zero), runs.steps
    for run in range(len(runs.start) - 1):
        link, end = runs.start[run] + 0, runs.start[run + 1] + 0
        to = at + target[link] * lanes
        even, odd = load_like(zero, values, to), zero  # Two sums hide each other's latency.
        while link + 1 < end:
            even += value_at(weight, link) * load_like(zero, values, at + source[link] * lanes)
            odd += value_at(weight, link + 1) * load_like(
                zero, values, at + source[link + 1] * lanes
            )
            link += 2
        if link < end:
            even += value_at(weight, link) * load_like(zero, values, at + source[link] * lanes)
        put(values, to, even + odd)


@step
def _relax(edges: Links, trail: Trail, row: Values, links: Indices) -> None:
    """Only a real gain counts on a cycle, so that the best edges form none."""
    for group, size in enumerate(trail.cycle_size):
        for _ in range(size + 1):
            changed = False
            for at in range(trail.group_start[group], trail.group_start[group + 1]):
                edge = trail.order[at]
                target = edges.target[edge]
                old, log = row[target].log, row[edges.source[edge]].log + edges.weight[edge].log
                if log > old and (not size or log > old + LOG_ROUNDING + 2.3e-16 * abs(log) * size):
                    row[target].log, links[target], changed = log, edge, True
            if not changed:
                break


@step
def _choose_scale(zero: Vector, rows: Rows, nodes: int, row: int, live: int) -> None:
    lanes, mass = lanes_of(zero), zero
    at = (row & rows.inside_mask) * lanes
    for node in range(nodes):
        mass += load_like(zero, rows.inside, at * nodes + node * lanes)
    is_live = live_bits(mass)
    if ~is_live & (1 << live) - 1:  # Wide entries may pass over an empty row, so its scale is 1.
        put(rows.scales, at, mass)
        for lane in range(live):
            if not is_live >> lane & 1:
                put(rows.scales, at + lane, one_of(rows.scales))
        mass = load_like(zero, rows.scales, at)
    put(rows.scales, at, rescaling(mass, rows.exponents))


@step
def _read(
    zero: Vector,
    network: Network,
    job: Job,
    rows: Rows,
    first: int,
    live: int,
    row: int,
    trail: Trail | None,
) -> None:
    """Add to the next row what its entries bring it, in the first `live` lanes."""
    lanes, beta, mask, nodes = lanes_of(zero), rows.inside, rows.inside_mask, network.nodes
    lexicon, arcs, arc_start = job.lexicon, network.arcs, network.arc_start
    for lane in range(live):
        token = job.tokens[position_at(network.reads_forwards, job, first + lane, row)]
        start, scale = row, value_at(rows.scales, (row & mask) * lanes + lane)
        after, link = (row + 1 & mask) * nodes * lanes + lane, len(network.edges.target)
        for entry in range(lexicon.start[token], lexicon.start[token + 1]):
            while start > row + 1 - entry_width(lexicon, entry):
                start -= 1
                scale = scale * value_at(rows.scales, (start & mask) * lanes + lane)
            symbol, emitted = lexicon.symbol[entry], scale * value_at(lexicon.weight, entry)
            before = (start & mask) * nodes * lanes + lane
            for arc in range(arc_start[symbol], arc_start[symbol + 1]):
                to, below = after + arcs.target[arc] * lanes, before + arcs.source[arc] * lanes
                if trail is None:
                    add_value(
                        beta, to, emitted * value_at(beta, below) * value_at(arcs.weight, arc)
                    )
                else:
                    log = beta[below].log + arcs.weight[arc].log + lexicon.weight[entry].log
                    if log > beta[to].log:
                        beta[to].log, trail.links[(row + 1) * nodes + arcs.target[arc]] = log, link
                    link += 1


@step
def _outside_pass(
    zero: Vector,
    network: Network,
    job: Job,
    rows: Rows,
    report: Report,
    first: int,
    counts: Counts,
    states: States,
) -> None:
    lanes, alpha, mask = lanes_of(zero), rows.outside, rows.outside_mask
    pitch, count = network.nodes * lanes, min(lanes, len(job.repeats) - first)
    length, live = length_of(job, first), 0
    for row in range(length, max(length - rows.widest, -1), -1):
        _clear(zero, alpha, (row & mask) * pitch, network.nodes)
    for row in range(length, -1, -1):
        if job.stop[0]:
            return
        here = (row & mask) * pitch
        _clear(zero, alpha, (row + 1 - rows.widest & mask) * pitch, network.nodes)
        _unread(zero, network, job, rows, first, live, row, counts, states)
        while live < count and length_of(job, first + live) == row:
            weight = value_at(report.totals, first + live)
            if live_bits(weight):
                seed = value_at(job.repeats, first + live) / weight
                put(alpha, here + network.root * lanes + live, seed)
            live += 1
        _close(zero, network.transposed, alpha, here)
        if row % BLOCK == 0:
            _count_edges(zero, network, rows, first, row, min(BLOCK, length + 1 - row), counts)


@step
def _unread(
    zero: Vector,
    network: Network,
    job: Job,
    rows: Rows,
    first: int,
    live: int,
    row: int,
    counts: Counts,
    states: States,
) -> None:
    """The adjoint of `_read`."""
    lanes, beta, alpha, mask = lanes_of(zero), rows.inside, rows.outside, rows.outside_mask
    lexicon, arcs, arc_start = job.lexicon, network.arcs, network.arc_start
    pitch, forwards = network.nodes * lanes, network.reads_forwards
    for lane in range(live):
        sentence, after = first + lane, (row + 1 & mask) * pitch + lane
        token = job.tokens[position_at(forwards, job, sentence, row)]
        start, scale = row, value_at(rows.scales, row * lanes + lane)
        for entry in range(lexicon.start[token], lexicon.start[token + 1]):
            while start > row + 1 - entry_width(lexicon, entry):
                start -= 1
                scale = scale * value_at(rows.scales, start * lanes + lane)
            symbol, emitted = lexicon.symbol[entry], scale * value_at(lexicon.weight, entry)
            uses = zero_of(alpha)
            for arc in range(arc_start[symbol], arc_start[symbol + 1]):
                source = arcs.source[arc] * lanes + lane
                above = emitted * value_at(alpha, after + arcs.target[arc] * lanes)
                above = above * value_at(arcs.weight, arc)
                add_value(alpha, (start & mask) * pitch + source, above)
                count = above * value_at(beta, start * pitch + source)
                uses += count
                if arcs.rule[arc] != network.no_rule:
                    _count(counts, arcs.rule[arc], sentence, count)
                if states.width:
                    for covered in range(start, row + 1):
                        at = position_at(forwards, job, sentence, covered) * states.width
                        add_value(states.values, at + states.of_arc[arc], count)
            _count(counts, counts.entry_slot[entry], sentence, uses)


@step
def _count_edges(
    zero: Vector, network: Network, rows: Rows, sentence: int, row: int, block: int, counts: Counts
) -> None:
    """Over `block` rows from this one on."""
    lanes, edges = lanes_of(zero), network.edges
    pitch = network.nodes * lanes
    for edge in range(len(edges.target)):
        above = (row & rows.outside_mask) * pitch + edges.target[edge] * lanes
        below, sums = row * pitch + edges.source[edge] * lanes, zero
        for offset in range(BLOCK):
            if offset < block:
                alpha = load_like(zero, rows.outside, above + offset * pitch)
                sums += alpha * load_like(zero, rows.inside, below + offset * pitch)
        _count(counts, edges.rule[edge], sentence, total(sums) * value_at(edges.weight, edge))


@step
def _count(counts: Counts, slot: int, sentence: int, count: Vector) -> None:
    if len(counts.logs):
        sums = _pair_at(counts.values, 2 * sentence) + count * _pair_at(counts.logs, 2 * slot)
        put(counts.values, 2 * sentence, sums)
    else:
        add_value(counts.values, slot, count)
