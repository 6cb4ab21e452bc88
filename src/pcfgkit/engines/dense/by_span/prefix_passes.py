"""Prefix weights, with f as in `sparse.prefix_passes`.

a_BC(m) = Σ_A f_A(m) · w(A → B C)
f_C(j)  = Σ_m Σ_B a_BC(m) · β_B(m, j)          then closed under left corners
"""

from typing import NamedTuple

from pcfgkit.analysis.closure import Closure, close
from pcfgkit.engines.dense.by_span.cells import SpanChart, SpanGrammar, cell_at, extent, fill_chart
from pcfgkit.engines.job import Job, Report, Spans
from pcfgkit.simd import float_mode
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Values, Vector, add_scaled, clear, padded, put, value_at, zero_of


class Predictions(NamedTuple):
    by_parent: Values  # The rules as [parent, left, right], with the rights padded.
    corners: Closure
    begun: Values  # Room for f at one position,
    waiting: Values  # and for a, as [position, left, right].


def dense_prefixes(
    grammar: SpanGrammar,
    predictions: Predictions,
    job: Job,
    spans: Spans,
    chart: SpanChart,
    report: Report,
    prefixes: Values,
) -> None:
    for sentence in range(len(report.totals)):
        first = job.offsets[sentence]
        length = job.offsets[sentence + 1] - first
        saved = float_mode.enter(job.round_up)
        fill_chart(grammar, job, spans, chart, sentence)
        for end in range(length):
            if job.stop[0]:
                break
            _predict(grammar, predictions, chart, end)
            put(
                prefixes,
                first + end,
                _weighed(grammar, predictions.begun, chart.feet, end, end + 1),
            )
        put(
            report.totals,
            sentence,
            _weighed(grammar, grammar.root_weights, chart.inside, 0, length),
        )
        report.underflowed[sentence] = float_mode.leave(saved)


@step
def _weighed(grammar: SpanGrammar, weights: Values, beta: Values, start: int, end: int) -> Vector:
    result = zero_of(weights)
    for symbol in range(extent(grammar, end - start)):
        inside = value_at(beta, cell_at(grammar, start, end) + symbol)
        result += value_at(weights, symbol) * inside
    return result


@step
def _predict(grammar: SpanGrammar, predictions: Predictions, chart: SpanChart, end: int) -> None:
    begun, waiting, pitch = predictions.begun, predictions.waiting, padded(grammar.symbols)
    size = grammar.symbols * pitch
    clear(begun, 0, pitch)
    for symbol in range(0 if end else grammar.symbols):
        put(begun, symbol, value_at(grammar.root_weights, symbol))
    for middle in range(end):
        for left in range(extent(grammar, end - middle)):
            inside = value_at(chart.inside, cell_at(grammar, middle, end) + left)
            add_scaled(begun, 0, inside, waiting, middle * size + left * pitch, pitch)
    close(predictions.corners, begun)
    clear(waiting, end * size, size)
    for parent in range(grammar.phrasal):
        add_scaled(
            waiting, end * size, value_at(begun, parent), predictions.by_parent, parent * size, size
        )
