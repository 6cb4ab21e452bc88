"""The factors l and r, from the weights of a sentence's tags and the rules, and their adjoint."""

from typing import Any

from pcfgkit.engines.job import Job, Report, Spans
from pcfgkit.engines.tiled.arrays import (
    Chart,
    TiledGrammar,
    add_vector,
    factor_at,
    one_vector_of,
    vector_at,
    zero_vector_of,
)
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Vector, add_value, total, value_at


@step
def fill_factors(grammar: TiledGrammar, job: Job, chart: Chart, sentence: int) -> None:
    program, lexicon, values = grammar.program, job.lexicon, chart.values
    values[: factor_at(chart, 2 * program.factors, 0)] = 0.0
    for place, token in enumerate(range(job.offsets[sentence], job.offsets[sentence + 1])):
        word, scale = job.tokens[token], job.scales[token]
        for entry in range(lexicon.start[word], lexicon.start[word + 1]):
            values[factor_at(chart, lexicon.symbol[entry], place)] += lexicon.weight[entry] * scale
    for number, term in enumerate(program.terms):
        weight = value_at(grammar.weights, number)
        for start in range(1 << chart.bits):
            factor = factor_at(chart, term["factor"], start + term["shift"])
            for lane in range(0, chart.tiles, LANES):
                tags = _tags_weight(chart, program.tags, term, start, lane)
                add_vector(values, factor + lane, weight * tags)


@step
def count_factors(
    grammar: TiledGrammar,
    job: Job,
    chart: Chart,
    sentence: int,
    spans: Spans,
    report: Report,
    gradient: Floats,
) -> None:
    """Add each term's ∂ln Z/∂w to `gradient`, and report how often each tag emits each word."""
    program, lexicon, values = grammar.program, job.lexicon, chart.values
    adjoint = program.factors
    for number, term in enumerate(program.terms):
        weight, shares = value_at(grammar.weights, number), zero_vector_of(values)
        for start in range(1 << chart.bits):
            outer = factor_at(chart, adjoint + term["factor"], start + term["shift"])
            for lane in range(0, chart.tiles, LANES):
                tags = _tags_weight(chart, program.tags, term, start, lane)
                share = vector_at(values, outer + lane) * tags
                shares += share
                for at in range(term["first"], term["stop"]):
                    uses = factor_at(chart, adjoint + program.tags[at], start + at - term["first"])
                    add_vector(values, uses + lane, weight * share)
        add_value(gradient, number, total(shares))
    for place, token in enumerate(range(job.offsets[sentence], job.offsets[sentence + 1])):
        word, leaf = job.tokens[token], report.leaf_offsets[token]
        for entry in range(lexicon.start[word], lexicon.start[word + 1]):
            symbol = lexicon.symbol[entry]
            # Other entries may have the same symbol.
            own, every = lexicon.weight[entry] * job.scales[token], factor_at(chart, symbol, place)
            all_uses = values[factor_at(chart, adjoint + symbol, place)]
            count = all_uses * (own / values[every]) if all_uses else 0.0
            report.leaf_counts[leaf] = count
            if len(spans.posteriors) and symbol >= grammar.phrasal and spans.column[symbol] >= 0:
                cell = spans.first[sentence] + place * (spans.side[sentence] + 1) + 1
                spans.posteriors[cell * spans.columns + spans.column[symbol]] += count
            leaf += 1


@step
def _tags_weight(chart: Chart, tags: Ints, term: Any, start: int, lane: int) -> Vector:
    weight = one_vector_of(chart.values)
    for at in range(term["first"], term["stop"]):
        tag = factor_at(chart, tags[at], start + at - term["first"])
        weight = weight * vector_at(chart.values, tag + lane)
    return weight
