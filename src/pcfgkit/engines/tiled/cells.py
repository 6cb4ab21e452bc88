"""What depends on a tile's own cells, a width at a time and for a strip of tiles at once."""

from typing import Any, NamedTuple

from pcfgkit.analysis.closure import Closure
from pcfgkit.engines.tiled.arrays import (
    Chart,
    Program,
    Strip,
    add_vector,
    cell_at,
    factor_at,
    pitch_of,
    slab_at,
    vector_at,
    zero_vector_of,
)
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Vector, value_at

Line = tuple[int, int]
"""Some cells of a tile: where the first is, and the step to the next."""


class _Wave(NamedTuple):
    """The spans of one width in a strip's first tile, which start at `first:stop`."""

    width: int
    first: int
    stop: int


@step
def fill_cells(program: Program, steps: Closure, chart: Chart, strip: Strip) -> None:
    side = 1 << chart.bits
    for width in range(max((strip.diagonal - 1) * side, 0) + 1, (strip.diagonal + 1) * side):
        wave = _wave(chart, strip, width)
        for product in program.products:
            _add_near_splits(chart, strip, wave, product)
        for leaf in program.leaves:
            if leaf["after"] == width:
                _add_leaf(chart, strip, wave, leaf["target"], leaf["right"], False)
        for flank in program.flanks:
            if flank["before"] + flank["after"] < width:
                _add_flank(chart, strip, wave, flank)
        for at in range(len(steps.target)):
            factor = value_at(steps.factor, at)
            _add_scaled(chart, strip, wave, steps.target[at], factor, steps.source[at])


@step
def fill_cells_adjoint(program: Program, steps: Closure, chart: Chart, strip: Strip) -> None:
    side, adjoint = 1 << chart.bits, program.items
    for width in range((strip.diagonal + 1) * side - 1, max((strip.diagonal - 1) * side, 0), -1):
        wave = _wave(chart, strip, width)
        for product in program.products:
            _add_near_splits_adjoint(chart, strip, wave, product, adjoint)
        for flank in program.flanks:
            _add_flank_adjoint(chart, strip, wave, flank, adjoint, program.factors)
        for at in range(len(steps.target) - 1, -1, -1):
            target, source = adjoint + steps.target[at], adjoint + steps.source[at]
            _add_scaled(chart, strip, wave, source, value_at(steps.factor, at), target)
        for leaf in program.leaves:
            if leaf["after"] == width:
                target, right = adjoint + leaf["target"], program.factors + leaf["right"]
                _add_leaf(chart, strip, wave, target, right, True)
    for link in program.links:
        _count_link(chart, strip, link, adjoint, program.factors)


@step
def _wave(chart: Chart, strip: Strip, width: int) -> _Wave:
    side, skew = 1 << chart.bits, (strip.diagonal << chart.bits) - width
    return _Wave(width, max(skew, 0), min(side + skew, side))


@step
def _add_near_splits(chart: Chart, strip: Strip, wave: _Wave, product: Any) -> None:
    """The split points among the tile's own starts, and then those among its ends."""
    values, side, left, right = chart.values, 1 << chart.bits, product["left"], product["right"]
    corner = strip.diagonal * side
    for start in range(wave.first, wave.stop):
        end = start + wave.width
        target = cell_at(chart, product["target"], start, end)
        early = _across(chart, left, start, start), _down(chart, right, start, end)
        late = _across(chart, left, start, corner), _down(chart, right, corner, end)
        for lane in range(strip.first, strip.stop, LANES):
            sums = _dot(values, early[0], early[1], lane, 1, min(side, end) - start)
            sums += _dot(values, late[0], late[1], lane, 0, end - max(corner, side))
            add_vector(values, target + lane, sums)


@step
def _add_near_splits_adjoint(
    chart: Chart, strip: Strip, wave: _Wave, product: Any, adjoint: int
) -> None:
    values, outer = chart.values, adjoint + product["target"]
    left, right, stop = product["left"], product["right"], strip.diagonal + 1 << chart.bits
    for start in range(wave.first, wave.stop):
        end = start + wave.width
        d_left = cell_at(chart, adjoint + left, start, end)
        d_right = cell_at(chart, adjoint + right, start, end)
        later = _across(chart, outer, start, end), _across(chart, right, end, end)
        earlier = _down(chart, outer, 0, end), _down(chart, left, 0, start)
        for lane in range(strip.first, strip.stop, LANES):
            add_vector(values, d_left + lane, _dot(values, later[0], later[1], lane, 1, stop - end))
            add_vector(values, d_right + lane, _dot(values, earlier[0], earlier[1], lane, 0, start))


@step
def _add_leaf(chart: Chart, strip: Strip, wave: _Wave, item: int, factor: int, back: bool) -> None:
    for start in range(wave.first, wave.stop):
        cell, own = cell_at(chart, item, start, start + wave.width), factor_at(chart, factor, start)
        target, source = (own, cell) if back else (cell, own)
        for lane in range(strip.first, strip.stop, LANES):
            add_vector(chart.values, target + lane, vector_at(chart.values, source + lane))


@step
def _add_flank(chart: Chart, strip: Strip, wave: _Wave, flank: Any) -> None:
    values = chart.values
    for start in range(wave.first, wave.stop):
        inner_start, inner_end = start + flank["before"], start + wave.width - flank["after"]
        target = cell_at(chart, flank["target"], start, start + wave.width)
        source = cell_at(chart, flank["source"], inner_start, inner_end)
        left = factor_at(chart, flank["left"], inner_start)
        right = factor_at(chart, flank["right"], inner_end)
        for lane in range(strip.first, strip.stop, LANES):
            inner = vector_at(values, source + lane)
            add_vector(values, target + lane, _times(values, left, right, lane) * inner)


@step
def _add_flank_adjoint(
    chart: Chart, strip: Strip, wave: _Wave, flank: Any, adjoint: int, factors: int
) -> None:
    values, d_factor = chart.values, factor_at(chart, factors, 0)
    for start in range(wave.first, wave.stop):
        end = start + wave.width
        outer_start, outer_end = start - flank["before"], end + flank["after"]
        if (outer_end >> chart.bits) - (outer_start >> chart.bits) >= chart.tiles:
            continue
        outer = cell_at(chart, adjoint + flank["target"], outer_start, outer_end)
        source = cell_at(chart, flank["source"], start, end)
        d_source = cell_at(chart, adjoint + flank["source"], start, end)
        left, right = factor_at(chart, flank["left"], start), factor_at(chart, flank["right"], end)
        for lane in range(strip.first, strip.stop, LANES):
            around = vector_at(values, outer + lane)
            both = around * vector_at(values, source + lane)
            on_left, on_right = vector_at(values, left + lane), vector_at(values, right + lane)
            add_vector(values, d_source + lane, on_left * on_right * around)
            add_vector(values, d_factor + left + lane, both * on_right)
            add_vector(values, d_factor + right + lane, both * on_left)


@step
def _add_scaled(
    chart: Chart, strip: Strip, wave: _Wave, target: int, factor: Vector, source: int
) -> None:
    values, next_cell = (
        chart.values,
        pitch_of(chart.tiles - strip.diagonal) * ((1 << chart.bits) + 1),
    )
    to = cell_at(chart, target, wave.first, wave.first + wave.width)
    at = cell_at(chart, source, wave.first, wave.first + wave.width)
    for lane in range(strip.first, strip.stop, LANES):
        cell, stop = lane, lane + (wave.stop - wave.first) * next_cell
        while cell < stop:
            add_vector(values, to + cell, factor * vector_at(values, at + cell))
            cell += next_cell


@step
def _count_link(chart: Chart, strip: Strip, link: Any, adjoint: int, factors: int) -> None:
    """A link's factor is the same everywhere, so one position per tile takes its whole adjoint."""
    values, pitch = chart.values, pitch_of(chart.tiles - strip.diagonal)
    outer = slab_at(chart, adjoint + link["target"], strip.diagonal)
    source = slab_at(chart, link["source"], strip.diagonal)
    for lane in range(strip.first, strip.stop, LANES):
        sums = zero_vector_of(values)
        for cell in range(lane, pitch << 2 * chart.bits, 2 * pitch):
            one, other = cell, cell + pitch
            sums += _times(values, outer, source, one) + _times(values, outer, source, other)
        add_vector(values, factor_at(chart, factors + link["right"], 0) + lane, sums)


@step
def _across(chart: Chart, item: int, start: int, end: int) -> Line:
    """A span, and those with later ends."""
    diagonal = (end >> chart.bits) - (start >> chart.bits)
    return cell_at(chart, item, start, end), pitch_of(chart.tiles - diagonal)


@step
def _down(chart: Chart, item: int, start: int, end: int) -> Line:
    """A span, and those with later starts."""
    first, pitch = _across(chart, item, start, end)
    return first, pitch << chart.bits


@step
def _times(values: Floats, first: int, second: int, lane: int) -> Vector:
    return vector_at(values, first + lane) * vector_at(values, second + lane)


@step
def _dot(values: Floats, one: Line, other: Line, lane: int, first: int, stop: int) -> Vector:
    sums, left, right = zero_vector_of(values), one[0] + first * one[1], other[0] + first * other[1]
    while left < one[0] + stop * one[1]:
        sums += _times(values, left, right, lane)
        left, right = left + one[1], right + other[1]
    return sums
