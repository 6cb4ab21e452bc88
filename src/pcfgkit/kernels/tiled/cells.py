"""What depends on a tile's own cells, one cell at a time and for a strip of tiles at once."""

from pcfgkit.kernels.closure import Closure
from pcfgkit.kernels.host import LANES
from pcfgkit.kernels.jit import step
from pcfgkit.kernels.packs import Pack, Values, put, value_at
from pcfgkit.kernels.tiled.arrays import (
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

Line = tuple[int, int]
"""Some cells of a tile: where the first is, and the step to the next."""


@step
def fill_cells(program: Program, steps: Closure, chart: Chart, strip: Strip) -> None:
    side, values = 1 << chart.bits, chart.values
    corner, lanes = strip.diagonal * side, range(strip.first, strip.stop, LANES)
    for start in range(side - 1, -1, -1):
        for end in range(max(corner, start + 1), corner + side):
            for product in program.products:
                target = cell_at(chart, product["target"], start, end)
                for middle, stop in ((start + 1, min(side, end)), (max(corner, side), end)):
                    if middle < stop:
                        lefts = _across(chart, product["left"], start, middle)
                        rights = _down(chart, product["right"], middle, end)
                        _add_dot(values, strip, target, lefts, rights, stop - middle)
            for leaf in program.leaves:
                if leaf["after"] == end - start:
                    target = cell_at(chart, leaf["target"], start, end)
                    right = factor_at(chart, leaf["right"], start)
                    for lane in lanes:
                        add_vector(values, target + lane, vector_at(values, right + lane))
            for flank in program.flanks:
                inner_start, inner_end = start + flank["before"], end - flank["after"]
                if inner_start < inner_end:
                    target = cell_at(chart, flank["target"], start, end)
                    source = cell_at(chart, flank["source"], inner_start, inner_end)
                    left = factor_at(chart, flank["left"], inner_start)
                    right = factor_at(chart, flank["right"], inner_end)
                    for lane in lanes:
                        inner = vector_at(values, source + lane)
                        add_vector(values, target + lane, _times(values, left, right, lane) * inner)
            for at in range(len(steps.target)):
                target = cell_at(chart, steps.target[at], start, end)
                source = cell_at(chart, steps.source[at], start, end)
                _add_scaled(values, strip, target, value_at(steps.factor, at), source)


@step
def fill_cells_adjoint(program: Program, steps: Closure, chart: Chart, strip: Strip) -> None:
    side, values, adjoint = 1 << chart.bits, chart.values, program.items
    corner, lanes = strip.diagonal * side, range(strip.first, strip.stop, LANES)
    last = corner + side - 1
    for start in range(side):
        for end in range(last, max(corner - 1, start), -1):
            for product in program.products:
                outer, left, right = adjoint + product["target"], product["left"], product["right"]
                if end < last:
                    target = cell_at(chart, adjoint + left, start, end)
                    outers = _across(chart, outer, start, end + 1)
                    rights = _across(chart, right, end, end + 1)
                    _add_dot(values, strip, target, outers, rights, last - end)
                if start:
                    target = cell_at(chart, adjoint + right, start, end)
                    outers, lefts = _down(chart, outer, 0, end), _down(chart, left, 0, start)
                    _add_dot(values, strip, target, outers, lefts, start)
            for flank in program.flanks:
                outer_start, outer_end = start - flank["before"], end + flank["after"]
                if (outer_end >> chart.bits) - (outer_start >> chart.bits) < chart.tiles:
                    outer = cell_at(chart, adjoint + flank["target"], outer_start, outer_end)
                    source = cell_at(chart, flank["source"], start, end)
                    d_source = cell_at(chart, adjoint + flank["source"], start, end)
                    left = factor_at(chart, flank["left"], start)
                    right = factor_at(chart, flank["right"], end)
                    d_factor = factor_at(chart, program.factors, 0)
                    for lane in lanes:
                        around = vector_at(values, outer + lane)
                        both = around * vector_at(values, source + lane)
                        on_left = vector_at(values, left + lane)
                        on_right = vector_at(values, right + lane)
                        add_vector(values, d_source + lane, on_left * on_right * around)
                        add_vector(values, d_factor + left + lane, both * on_right)
                        add_vector(values, d_factor + right + lane, both * on_left)
            for at in range(len(steps.target) - 1, -1, -1):
                outer = cell_at(chart, adjoint + steps.target[at], start, end)
                d_source = cell_at(chart, adjoint + steps.source[at], start, end)
                _add_scaled(values, strip, d_source, value_at(steps.factor, at), outer)
            for leaf in program.leaves:
                if leaf["after"] == end - start:
                    outer = cell_at(chart, adjoint + leaf["target"], start, end)
                    d_right = factor_at(chart, program.factors + leaf["right"], start)
                    for lane in lanes:
                        add_vector(values, d_right + lane, vector_at(values, outer + lane))


@step
def count_links(program: Program, chart: Chart, strip: Strip) -> None:
    """A link's factor is the same everywhere, so one position per tile takes its whole adjoint."""
    values, pitch = chart.values, pitch_of(chart.tiles - strip.diagonal)
    for link in program.links:
        outer = slab_at(chart, program.items + link["target"], strip.diagonal)
        source = slab_at(chart, link["source"], strip.diagonal)
        for lane in range(strip.first, strip.stop, LANES):
            sums = zero_vector_of(values)
            for cell in range(lane, pitch << 2 * chart.bits, 2 * pitch):
                one, other = cell, cell + pitch
                sums += _times(values, outer, source, one) + _times(values, outer, source, other)
            add_vector(values, factor_at(chart, program.factors + link["right"], 0) + lane, sums)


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
def _times(values: Values, first: int, second: int, lane: int) -> Pack:
    return vector_at(values, first + lane) * vector_at(values, second + lane)


@step
def _add_scaled(values: Values, strip: Strip, target: int, factor: Pack, source: int) -> None:
    for lane in range(strip.first, strip.stop, LANES):
        add_vector(values, target + lane, factor * vector_at(values, source + lane))


@step
def _add_dot(values: Values, strip: Strip, target: int, one: Line, other: Line, size: int) -> None:
    for lane in range(strip.first, strip.stop, LANES):
        sums = vector_at(values, target + lane)
        for at in range(size):
            sums += _times(values, one[0] + at * one[1], other[0] + at * other[1], lane)
        put(values, target + lane, sums)
