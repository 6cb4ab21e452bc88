"""The inside and outside passes over a job's sentences, a batch at a time."""

import math

from pcfgkit.engines.dense.arrays import Chart, DenseGrammar, Sums, batch_size, pitch_for, row_at
from pcfgkit.engines.dense.phrasal import apply_phrasal
from pcfgkit.engines.dense.tagged import apply_tagged, sum_over_tags, sum_over_tags_adjoint
from pcfgkit.engines.dense.within_span import finish_inside, gather_weights, start_outside
from pcfgkit.engines.job import Job, Report, Spans
from pcfgkit.simd import float_mode
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import clear

# A smaller total is flushed before it can spoil the gradient that the whole job shares.
_LEAST_TOTAL = 2.0**-940


def dense_passes(
    grammar: DenseGrammar, job: Job, spans: Spans, memory: Chart, report: Report, sums: Sums
) -> None:
    """The shorter sentences of a batch are padded with a word that nothing emits."""
    first = 0
    while job.offsets[first] < job.offsets[-1] and not job.stop[0]:
        batch, length = batch_size(job.offsets, first), job.offsets[first + 1] - job.offsets[first]
        chart = Chart(first, batch, length, pitch_for(batch * length), *memory[4:])
        saved = float_mode.enter(job.round_up)
        _inside_pass(grammar, job, spans, chart, report, sums)
        underflowed = float_mode.leave(saved)
        if job.outside:
            saved = float_mode.enter(job.round_up)
            _outside_pass(grammar, job, spans, chart, report, sums)
            # What the expected logs lose is missing from no word's posterior.
            underflowed |= float_mode.leave(saved) and len(sums.expected_logs) > 0
        for sentence in range(first, first + batch):
            report.underflowed[sentence] |= underflowed
        first += batch


@step
def _inside_pass(
    grammar: DenseGrammar, job: Job, spans: Spans, chart: Chart, report: Report, sums: Sums
) -> None:
    clear(chart.inside, 0, row_at(grammar, chart, chart.length + 1))
    _leaves(grammar, job, spans, chart, report, False, sums)
    for width in range(1, chart.length + 1):
        _binary_rules(grammar, job, chart, width, False, sums)
        finish_inside(grammar, spans, chart, width)
        if width == 1 and grammar.tags:
            sum_over_tags(grammar, chart)
    _roots(grammar, job, spans, chart, report, False, sums)


@step
def _outside_pass(
    grammar: DenseGrammar, job: Job, spans: Spans, chart: Chart, report: Report, sums: Sums
) -> None:
    clear(chart.outside, 0, row_at(grammar, chart, chart.length + 1))
    clear(chart.expected_logs, 0, chart.pitch)
    _roots(grammar, job, spans, chart, report, True, sums)
    for width in range(chart.length, 0, -1):
        if width == 1 and grammar.tags:
            sum_over_tags_adjoint(grammar, chart, sums)
        start_outside(grammar, spans, chart, width, sums)
        _binary_rules(grammar, job, chart, width, True, sums)
    _leaves(grammar, job, spans, chart, report, True, sums)
    for column in range(chart.length * chart.batch if len(sums.expected_logs) else 0):
        sums.expected_logs[chart.first + column % chart.batch] += chart.expected_logs[column]


@step
def _binary_rules(
    grammar: DenseGrammar, job: Job, chart: Chart, width: int, outside: bool, sums: Sums
) -> None:
    if width > 1 and not job.stop[0]:
        apply_phrasal(grammar, chart, width, outside, sums)
        if grammar.tags:
            apply_tagged(grammar, chart, width, outside)


@step
def _leaves(
    grammar: DenseGrammar,
    job: Job,
    spans: Spans,
    chart: Chart,
    report: Report,
    outside: bool,
    sums: Sums,
) -> None:
    """Write the words' β, or read off the lexicon's counts."""
    lexicon = job.lexicon
    gather_weights(spans, chart, 1)
    for sentence in range(chart.first, chart.first + chart.batch):
        for token in range(job.offsets[sentence], job.offsets[sentence + 1]):
            column = (token - job.offsets[sentence]) * chart.batch + sentence - chart.first
            first, last = lexicon.start[job.tokens[token]], lexicon.start[job.tokens[token] + 1]
            for entry in range(first, last):
                symbol = grammar.place[lexicon.symbol[entry]]
                span_weight = chart.span_weights[column] if grammar.is_node[symbol] else 1.0
                beta = lexicon.weight[entry] * job.scales[token] * span_weight
                at = LANES + symbol * chart.pitch + column
                if not outside:
                    chart.inside[at] += beta
                    continue
                count = beta * chart.outside[at]
                report.leaf_counts[report.leaf_offsets[token] + entry - first] = count
                if len(sums.expected_logs) and count > 0:
                    log = math.log(lexicon.weight[entry])
                    log += math.log(span_weight) if span_weight != 1 else 0.0
                    chart.expected_logs[column] += count * log


@step
def _roots(
    grammar: DenseGrammar,
    job: Job,
    spans: Spans,
    chart: Chart,
    report: Report,
    outside: bool,
    sums: Sums,
) -> None:
    """Sum each sentence's widest cell into its total, or start the outside pass there."""
    root = grammar.rules.root
    for column, sentence in enumerate(range(chart.first, chart.first + chart.batch)):
        length = job.offsets[sentence + 1] - job.offsets[sentence]
        if length == 0 or (outside and report.totals[sentence] == 0):
            continue
        first_tag = row_at(grammar, chart, length) - grammar.tags * chart.pitch + column
        for symbol in range(0 if length == 1 else grammar.tags, grammar.tags + grammar.phrasal):
            at = first_tag + symbol * chart.pitch
            if not outside:
                report.totals[sentence] += root[symbol] * chart.inside[at]
                continue
            seed = job.repeats[sentence] / report.totals[sentence]
            chart.outside[at], gradient = seed * root[symbol], seed * chart.inside[at]
            if len(sums.gradient.root):
                sums.gradient.root[symbol] += gradient
            if len(sums.expected_logs):
                chart.expected_logs[column] += gradient * sums.w_ln_w.root[symbol]
        if not (outside or job.round_up) and 0 < report.totals[sentence] < _LEAST_TOTAL:
            report.totals[sentence], report.underflowed[sentence] = 0.0, True
        if outside and len(spans.posteriors) and grammar.place[0] < 0 <= spans.column[0]:
            whole = (spans.first[sentence] + length) * spans.columns
            spans.posteriors[whole + spans.column[0]] += job.repeats[sentence]
