"""What happens within the spans of one width: their weights, and then their unary chains."""

import math

from pcfgkit.engines.dense.arrays import Chart, DenseGrammar, Sums, row_at
from pcfgkit.engines.job import Spans
from pcfgkit.model.arrays import Floats
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import add_value, loader, padded, put, total, value_at

_vector_at = loader(LANES)


@step
def finish_inside(grammar: DenseGrammar, spans: Spans, chart: Chart, width: int) -> None:
    """β = (I − U)⁻¹ · (the span's weight · β). A word's span is weighed with its entries."""
    if spans.labels and width > 1:
        gather_weights(spans, chart, width)
        _weigh(grammar, chart, chart.inside, width)
    _close(grammar, chart, width, False)


@step
def start_outside(
    grammar: DenseGrammar, spans: Spans, chart: Chart, width: int, sums: Sums
) -> None:
    """The reverse. On the way, α · β is each symbol's expected number of nodes."""
    is_weighed = spans.labels > 0 and width > 1
    if is_weighed:
        gather_weights(spans, chart, width)
        if len(sums.expected_logs):
            _add_span_logs(grammar, chart, width)
    _close(grammar, chart, width, True)
    _sum_unary_rules(grammar, chart, width, sums)
    if len(spans.posteriors):
        _record(grammar, spans, chart, width)
    if is_weighed:
        _weigh(grammar, chart, chart.outside, width)


@step
def gather_weights(spans: Spans, chart: Chart, width: int) -> None:
    chart.span_weights[: _columns(chart, width)] = 1.0
    for sentence in range(chart.batch if spans.labels else 0):
        first, side = spans.first[chart.first + sentence], spans.side[chart.first + sentence]
        for start in range(side - width):
            weight = spans.weights[first + start * side + start + width]
            chart.span_weights[start * chart.batch + sentence] = weight


@step
def _columns(chart: Chart, width: int) -> int:
    return padded((chart.length - width + 1) * chart.batch, LANES)


@step
def _row(grammar: DenseGrammar, chart: Chart, width: int, symbol: int) -> int:
    """Where a symbol's row starts. A tag has one only at width 1."""
    return row_at(grammar, chart, width) + (symbol - grammar.tags) * chart.pitch


@step
def _weigh(grammar: DenseGrammar, chart: Chart, values: Floats, width: int) -> None:
    for column in range(0, _columns(chart, width), LANES):
        weights = _vector_at(chart.span_weights, column)
        for symbol in range(grammar.phrasal):
            at = row_at(grammar, chart, width) + symbol * chart.pitch + column
            put(values, at, _vector_at(values, at) * weights)


@step
def _close(grammar: DenseGrammar, chart: Chart, width: int, outside: bool) -> None:
    """`closure.close` on rows of β, or its adjoint on rows of α."""
    closure, values = grammar.closure, chart.outside if outside else chart.inside
    for turn in range(len(closure.target)):
        at = len(closure.target) - 1 - turn if outside else turn
        if width > 1 and closure.source[at] < grammar.tags:
            continue
        to = _row(grammar, chart, width, closure.target[at])
        source = _row(grammar, chart, width, closure.source[at])
        if outside:
            to, source = source, to
        for column in range(0, _columns(chart, width), LANES):
            more = value_at(closure.factor, at) * _vector_at(values, source + column)
            put(values, to + column, _vector_at(values, to + column) + more)


@step
def _sum_unary_rules(grammar: DenseGrammar, chart: Chart, width: int, sums: Sums) -> None:
    """∂ln Z/∂w(A → B) = α_A · β_B."""
    for rule in range(len(grammar.unary_child)):
        if width > 1 and grammar.unary_child[rule] < grammar.tags:
            continue
        parent = _row(grammar, chart, width, grammar.unary_parent[rule])
        child = _row(grammar, chart, width, grammar.unary_child[rule])
        for column in range(0, _columns(chart, width), LANES):
            both = _vector_at(chart.outside, parent + column) * _vector_at(
                chart.inside, child + column
            )
            if len(sums.gradient.unary):
                add_value(sums.gradient.unary, rule, total(both))
            if len(sums.expected_logs):
                more = value_at(sums.w_ln_w.unary, rule) * both
                put(chart.expected_logs, column, _vector_at(chart.expected_logs, column) + more)


@step
def _add_span_logs(grammar: DenseGrammar, chart: Chart, width: int) -> None:
    """Before unary chains, α is that of a span's top node, and Σ α · β is the span's chance."""
    for column in range(_columns(chart, width)):
        weight = chart.span_weights[column]
        if weight > 0 and weight != 1:
            chance, first = 0.0, row_at(grammar, chart, width) + column
            for at in range(first, first + grammar.phrasal * chart.pitch, chart.pitch):
                chance += chart.outside[at] * chart.inside[at]
            chart.expected_logs[column] += chance * math.log(weight)


@step
def _record(grammar: DenseGrammar, spans: Spans, chart: Chart, width: int) -> None:
    for symbol, place in enumerate(grammar.place):
        if spans.column[symbol] < 0 or place < (grammar.tags if width > 1 else 0):
            continue
        for sentence in range(chart.batch):
            first, side = spans.first[chart.first + sentence], spans.side[chart.first + sentence]
            at, to = _row(grammar, chart, width, place) + sentence, first + width
            for _ in range(side - width):
                nodes = chart.outside[at] * chart.inside[at]
                spans.posteriors[to * spans.columns + spans.column[symbol]] += nodes
                at, to = at + chart.batch, to + side + 1
