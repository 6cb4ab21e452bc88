"""One call of a chart kernel: from a batch to its arrays, and from those to a `Result`.

Every tree covers each position once, so scaling a position by a power of two scales all the trees
alike. That keeps a float64 chart in range with no logarithms in its loops.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from pcfgkit.engines.base import (
    NEED_OUTSIDE,
    SPAN_VALUES,
    Engine,
    Gradient,
    Query,
    Result,
    SpanValues,
    Uses,
    Want,
    joined,
)
from pcfgkit.engines.job import Job, Report, Spans
from pcfgkit.engines.leaves import BRACKET, Leaves
from pcfgkit.engines.precision import Precision, any_flushed, floats_of, in_precision, scaled_logs
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of
from pcfgkit.model.batch import Batch
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import to_log, wide

PROBE_GROWTH = 6
"""A long sentence is this many times as long as the longest prefix that `peaks` is given."""
_FIRST_PROBE = 24
# Below this, the last sentence's measure will do: it may be out by five bits a word.
_LONGEST_UNPROBED = 200
_LARGEST_SHIFT = 1000
_CLIFF_BITS = 300
# With larger weights a gradient, which is a count over its weight, can underflow unseen.
_MOST_WEIGHT_BITS = 900


class ChartKernel(Protocol):
    """A grammar's current weights, laid out for one kernel."""

    symbols: Symbols
    gain_bits: float
    """log2 of the most by which unary chains magnify a value."""
    flushes_weights: bool
    """Whether `Precision.FLUSH` takes some weights for 0."""
    gradient_weights: Floats
    """The weight that each entry of a gradient belongs to, rounded up to float64."""
    largest_bits: float
    """log2 of a bound on the factor that turns any gradient or adjoint into a count."""

    def passes(self, job: Job, spans: Spans, report: Report, precision: Precision) -> Values:
        """Fill the report and the spans. Returns ∂ln Z/∂w for the kernel's own weights."""

    def peaks(self, job: Job, report: Report) -> list[float]:
        """For a job of one sentence, the largest inside weight of each width from 1 up."""

    def uses(self, gradient: Values) -> Uses:
        """The expected counts of all but the lexical rules."""


class Call(NamedTuple):
    job: Job
    report: Report
    shifts: Ints
    """The power of two that each position is scaled by."""


def prepare(
    leaves: Leaves,
    repeats: Floats,
    precision: Precision,
    outside: bool,
    stop: Bools,
    shifts: Ints | None = None,
) -> Call:
    shifts = np.zeros_like(leaves.tokens) if shifts is None else shifts
    scales, count = in_precision(np.ldexp(1.0, shifts), precision), len(repeats)
    weighted = leaves.entries.lexicon(precision), scales, in_precision(repeats, precision)
    offsets = leaves.parts.offsets if leaves.parts else leaves.offsets
    job = Job(leaves.tokens, offsets, *weighted, outside, precision is Precision.ROUND_UP, stop)
    leaf_offsets = offsets_of(leaves.entries.counts[leaves.tokens])
    totals, leaf_counts = (np.zeros(n, scales.dtype) for n in (count, leaf_offsets[-1] * outside))
    report = Report(totals, np.zeros(count), np.zeros(count, bool), leaf_offsets, leaf_counts)
    return Call(job, report, shifts)


@cache
def no_spans(dtype: np.dtype[Any]) -> Spans:
    ints, values = np.zeros(0, np.int64), np.zeros(0, dtype)
    return Spans(ints, ints, 0, values, 0, ints, ints, values, values, values)


def inside_sums(sums: Floats, column: Ints) -> Spans:
    """Asks for one sentence's inside weights, summed over symbols into `sums[start, end]`."""
    first, side = np.array([[0], [len(sums)]])
    own = no_spans(sums.dtype)._replace(first=first, side=side, columns=1, inside=sums.ravel())
    return own._replace(column=column, inside_column=column)


def spans_for(symbols: Symbols, batch: Batch, query: Query, precision: Precision) -> Spans:
    dtype = in_precision(np.zeros(0), precision).dtype
    spans = no_spans(dtype)
    if not (batch.weighs_spans or query.want & SPAN_VALUES):
        return spans
    firsts = offsets_of((batch.lengths + 1) ** 2)
    spans = spans._replace(first=firsts, side=batch.lengths + 1)
    if batch.weighs_spans:
        weights = in_precision(batch.span_weights(), precision)
        spans = spans._replace(labels=len(batch.span_labels), weights=weights)
    if query.columns is None:
        return spans
    insides = query.columns if query.inside_columns is None else query.inside_columns
    width = query.width
    values = (np.zeros(firsts[-1] * width * (want in query.want), dtype) for want in SPAN_VALUES)
    return Spans(*spans[:4], width, symbols.spread(query.columns), symbols.spread(insides), *values)


def chart_sums(
    grammar: Grammar,
    kernel: ChartKernel,
    leaves: Leaves,
    batch: Batch,
    query: Query,
    precision: Precision,
    stop: Bools,
    **more: Any,
) -> Result:
    """What `base.SUMS` names. `more` goes on to the kernel's `passes`."""
    outside, is_wide = bool(query.want & NEED_OUTSIDE), precision is Precision.WIDE
    shifts = None if is_wide else token_shifts(kernel, leaves, stop)
    job, report, shifts = prepare(leaves, batch.repeats, precision, outside, stop, shifts)
    spans = spans_for(kernel.symbols, batch, query, precision)
    gradient = kernel.passes(job, spans, report, precision, **more)

    scale = offsets_of(shifts)
    borders = scale[leaves.offsets]
    powers = report.exponents - (borders[1:] - borders[:-1])
    result = Result(scaled_logs(report.totals, powers))
    if not is_wide:
        flushes = kernel.flushes_weights or leaves.entries.flushes_weights
        flushes = flushes or (batch.weighs_spans and any_flushed(spans.weights))
        result.underflowed = report.underflowed | flushes
        if result.underflowed.any() and _has_probabilities(grammar, batch):
            shrunk = np.diff(offsets_of(shifts.clip(max=0))[leaves.offsets])
            if leaves.parts:  # A bracket's scale shrinks it by no more than its symbols' number.
                shrunk = shrunk - np.diff(leaves.offsets) * math.log2(2 * kernel.symbols.phrasal)
            result.leverage = (kernel.gain_bits - shrunk) * math.log(2)
    if outside and not stop[0]:
        _add_counts(result, kernel, leaves, report, gradient, query)
    if query.want & SPAN_VALUES:
        result.spans = _span_values(spans, scale, leaves.offsets)
    return result


def _add_counts(
    result: Result,
    kernel: ChartKernel,
    leaves: Leaves,
    report: Report,
    gradient: Values,
    query: Query,
) -> None:
    entries, read, counts = leaves.entries, leaves.read, floats_of(report.leaf_counts)
    ends = report.leaf_offsets[leaves.offsets]
    if leaves.parts:
        counts[leaves.edges() == BRACKET] = 0
    if gradient.dtype != WIDE:
        if len(gradient):  # A kernel may skip it if no counts are wanted.
            result.gradient = Gradient(gradient, kernel.gradient_weights, kernel.uses)
        with np.errstate(all="ignore"):
            covered = counts * entries.width[read] if len(entries.width) else counts
            result.covered = np.add.reduceat(np.append(covered, 0), ends[:-1]) * (np.diff(ends) > 0)
        if not kernel.largest_bits < _MOST_WEIGHT_BITS:
            result.covered[:] = np.nan
    elif Want.RULE_COUNTS in query.want:
        result.uses.append(kernel.uses(gradient))
    if Want.RULE_COUNTS in query.want:
        result.uses.append((entries.rule[read].clip(max=len(kernel.symbols.table)), counts))
    if Want.LEAF_POSTERIORS in query.want:
        records = leaves.posteriors(counts)
        result.leaves = [own[own["chance"] != 0] for own in np.split(records, ends[1:-1])]


def _span_values(spans: Spans, scale: Ints, offsets: Ints) -> list[SpanValues]:
    arrays, results = (floats_of(spans.posteriors), spans.inside, spans.outside), []
    for sentence, side in enumerate(spans.side.tolist()):
        own = slice(*spans.first[sentence : sentence + 2] * spans.columns)
        posteriors, inside, outside = (
            each[own].reshape(side, side, -1) if len(each) else each for each in arrays
        )
        results.append(SpanValues(posteriors, inside, outside, scale[offsets[sentence] :][:side]))
    return results


def _has_probabilities(grammar: Grammar, batch: Batch) -> bool:
    """Whether no outside weight can be above 1, but for unary chains."""
    if batch.edges or (batch.spans and batch.spans.values["weight"].max(initial=0) > 1):
        return False
    return _is_substochastic(grammar)


@per_grammar
def _is_substochastic(grammar: Grammar) -> bool:
    return bool(grammar.parent_totals.max() <= 1 + 1e-9)


def token_shifts(kernel: ChartKernel, leaves: Leaves, stop: Bools) -> Ints:
    """A power of two for each position.

    A word's own shift cancels its lexical weight. In a long sentence the other rules add up too,
    so their weight per word is measured on ever longer prefixes, at a small share of the cost.
    """
    shifts = leaves.entries.shifts[leaves.tokens].clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)
    cuts, growth = leaves.parts.offsets if leaves.parts else leaves.offsets, None
    for run in (cuts[1:] - cuts[:-1] >= 3 * _FIRST_PROBE).nonzero()[0].tolist():
        own = np.arange(cuts[run], cuts[run + 1])
        if leaves.parts:  # Brackets scale themselves.
            own = own[~np.isin(own, leaves.parts.token)]
        if growth is not None and len(own) < _LONGEST_UNPROBED:
            shifts[own] = _cancelled(shifts[own], growth)
            continue
        growth = 0.0
        for probe in _probes(len(own)):
            words = own[:probe]
            prefix = Leaves(*leaves[:2], leaves.tokens[words], np.array([0, len(words)]))
            job, report, _ = prepare(
                prefix, np.ones(1), Precision.FLUSH, False, stop, shifts[words]
            )
            more = _bits_per_word(kernel.peaks(job, report))
            shifts[own] = _cancelled(shifts[own], more)
            growth += more
    return shifts


def _cancelled(shifts: Ints, bits_per_word: float) -> Floats:
    running = np.round(bits_per_word * np.arange(len(shifts) + 1))
    return np.asarray(shifts - np.diff(running)).clip(-_LARGEST_SHIFT, _LARGEST_SHIFT)


def _probes(length: int) -> list[int]:
    probes = [max(length // PROBE_GROWTH, _FIRST_PROBE)]
    while probes[0] >= PROBE_GROWTH * _FIRST_PROBE:
        probes.insert(0, probes[0] // PROBE_GROWTH)
    return probes


def _bits_per_word(peaks: list[float]) -> float:
    """How fast inside weights grow, judged by the widest spans that are in range.

    A width far below the trend is left out: it has only a last resort, such as a tiny edge.
    """
    rate = None
    for width, peak in enumerate(peaks[1:], 2):
        if 0 < peak < math.inf and (rate is None or math.log2(peak) > rate * width - _CLIFF_BITS):
            rate = math.log2(peak) / width
    return rate or 0.0


def chart_prefixes(
    kernel: ChartKernel,
    leaves: Leaves,
    precision: Precision,
    stop: Bools,
    weigh: Callable[[Job, Report], Values],
    flushes_weights: bool,
) -> Result:
    """`weigh` fills the report, and gives the weight of the prefix that ends at each position."""
    offsets, count, is_wide = leaves.offsets, len(leaves.offsets) - 1, precision is Precision.WIDE
    shifts = None if is_wide else token_shifts(kernel, leaves, stop)
    job, report, shifts = prepare(leaves, np.ones(count), precision, False, stop, shifts)
    values = np.insert(weigh(job, report), offsets[1:], report.totals)
    if not is_wide:
        scale = offsets_of(shifts)
        after = np.insert(scale[1:], offsets[1:], scale[offsets[1:]])
        values = wide(values, scale[offsets[:-1]].repeat(np.diff(offsets) + 1) - after)
    flushes_weights |= leaves.entries.flushes_weights
    return prefix_result(to_log(values), offsets, report.underflowed | flushes_weights)


def prefix_result(logs: Floats, offsets: Ints, underflowed: Bools | bool) -> Result:
    """From each sentence's prefixes and then its own log weight, end to end."""
    ends = offsets + np.arange(len(offsets))
    prefixes = [logs[start:end] for start, end in pairwise(ends.tolist())]
    return Result(logs[ends[1:] - 1], prefixes=prefixes, underflowed=underflowed)


def entropies_by_counts(
    engine: Engine,
    grammar: Grammar,
    batch: Batch,
    precision: Precision,
    stop: Bools,
    gates: Ints | None = None,
) -> Result:
    """H = ln Z − E[ln of the tree's weight], from each sentence's own counts.

    `gates` has the span label, if any, whose weight each nonterminal's nodes carry.
    """
    want = Want.RULE_COUNTS
    want |= Want.LEAF_POSTERIORS if batch.edges else want
    want |= Want.SPAN_POSTERIORS if gates is not None else want
    logs, parts, checks = _rule_logs(grammar), [], []
    for at in range(len(batch.repeats)):
        own = batch.part(at, at + 1)
        found = engine.run(own, Query(want, gates, len(batch.span_labels)), precision, stop)
        if stop[0]:
            return found
        with np.errstate(all="ignore"):  # What is out of range will be redone.
            expected = sum(logs[rules] @ counts for rules, counts in found.all_uses())
            for leaves in found.leaves if own.edges else ():
                expected += leaves["chance"] @ _logs(own.edges.values["weight"])[leaves["edge"]]  # type: ignore[union-attr]
            for chances, *_ in found.spans:
                weights = own.span_weights().reshape(*chances.shape[:2], -1)
                expected += (chances * _logs(weights)).sum()
            entropy = 0.0 if found.log_probs[0] == -np.inf else found.log_probs[0] - expected
        parts.append((np.array([at]), Result(found.log_probs, entropies=[float(entropy)])))
        checks.append((found.underflowed, found.leverage, found.covered))
    result, (underflowed, leverage, covered) = joined(parts), zip(*checks, strict=True)
    result.underflowed, result.leverage = np.hstack(underflowed), np.hstack(leverage)
    result.covered = None if covered[0] is None else np.hstack(covered)
    return result


def _logs(weights: Floats) -> Floats:
    """With 0 for a weight of 0, which has no count."""
    return np.log(np.where(weights > 0, weights, 1.0))


@per_grammar
def _rule_logs(grammar: Grammar) -> Floats:
    return _logs(np.append(grammar.weights, 1.0))
