"""Prefix weights, with f as in `kernels.forward`.

a_BC(m) = Σ_A f_A(m) · w(A → B C)
f_C(j)  = Σ_m Σ_B a_BC(m) · β_B(m, j)          then closed under left corners
"""

from typing import NamedTuple

from pcfgkit.analysis.closure import Closure, close
from pcfgkit.engines.dense.by_span.cells import Cells, Table, cell_at, extent, fill_chart
from pcfgkit.engines.job import Job, Report
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Values, Vector, add_scaled, clear, padded, put, value_at, zero_of


class Ahead(NamedTuple):
    by_parent: Values  # The rules as [parent, left, right], with the rights padded.
    corners: Closure
    begun: Values  # Room for f at one position,
    waiting: Values  # and for a, as [position, left, right].


def table_prefixes(
    table: Table, ahead: Ahead, job: Job, cells: Cells, report: Report, prefixes: Values
) -> None:
    for sentence in range(len(report.totals)):
        first = job.offsets[sentence]
        length = job.offsets[sentence + 1] - first
        saved = float_mode.enter(job.round_up)
        fill_chart(table, job, cells, first, length)
        for end in range(length):
            if job.stop[0]:
                break
            _predict(table, ahead, cells, end)
            put(prefixes, first + end, _weighed(table, ahead.begun, cells, end, end + 1))
        put(report.totals, sentence, _weighed(table, table.root_weights, cells, 0, length))
        report.underflowed[sentence] = float_mode.leave(saved)


@step
def _weighed(table: Table, weights: Values, cells: Cells, start: int, end: int) -> Vector:
    result = zero_of(weights)
    for symbol in range(extent(table, end - start)):
        inside = value_at(cells.spans, cell_at(table, start, end) + symbol)
        result += value_at(weights, symbol) * inside
    return result


@step
def _predict(table: Table, ahead: Ahead, cells: Cells, end: int) -> None:
    begun, waiting, pitch = ahead.begun, ahead.waiting, padded(table.symbols)
    size = table.symbols * pitch
    clear(begun, 0, pitch)
    for symbol in range(0 if end else table.symbols):
        put(begun, symbol, value_at(table.root_weights, symbol))
    for middle in range(end):
        for left in range(extent(table, end - middle)):
            inside = value_at(cells.spans, cell_at(table, middle, end) + left)
            add_scaled(begun, 0, inside, waiting, middle * size + left * pitch, pitch)
    close(ahead.corners, begun)
    clear(waiting, end * size, size)
    for parent in range(table.phrasal):
        add_scaled(
            waiting, end * size, value_at(begun, parent), ahead.by_parent, parent * size, size
        )
