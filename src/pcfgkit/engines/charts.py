"""One call of a kernel, with a power of two per token to keep its chart in range."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import PROBE_GROWTH, Layout
from pcfgkit.engines.batch import Batch
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.linear.arrays import Task
from pcfgkit.engines.linear.plan import LinearLayout
from pcfgkit.engines.precision import Range, in_range
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Bools, Floats, Ints, offsets_of, ranges
from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.packs import Values
from pcfgkit.simd.wide import to_float, to_log, wide

FIRST_PROBE = 24
# Below this, the last sentence's measure will do: it may be out by five bits a word.
_LONGEST_UNPROBED = 200
LARGEST_SHIFT = 1000


class Passes(NamedTuple):
    log_probs: Floats
    report: Report
    gradient: Values


class LinearPasses(NamedTuple):
    log_probs: Floats
    gradient: Values
    posteriors: Floats  # As [token, state], flattened; empty unless asked for.
    underflowed: bool


def prepare(
    symbols: Symbols, batch: Batch, shifts: Ints, range_: Range, outside: bool, stop: Bools
) -> tuple[Job, Report]:
    scales, repeats = in_range(np.ldexp(1.0, shifts), range_), in_range(batch.repeats, range_)
    job = Job(batch.tokens, batch.offsets, scales, repeats, outside, range_ is Range.ROUND_UP, stop)
    leaf_offsets = offsets_of(symbols.entry_count[batch.tokens])
    leaf_counts = np.zeros(leaf_offsets[-1] * outside, scales.dtype)
    count = len(batch.repeats)
    return job, Report(
        np.zeros(count, scales.dtype), np.zeros(count, bool), leaf_offsets, leaf_counts
    )


def run_passes(
    layout: Layout, batch: Batch, shifts: Ints, range_: Range, outside: bool, stop: Bools
) -> Passes:
    job, report = prepare(layout.symbols, batch, shifts, range_, outside, stop)
    gradient = layout.run(job, report, range_)
    totals = report.totals
    if totals.dtype != WIDE:
        totals = wide(totals, -per_sentence(shifts, batch.offsets))
    return Passes(to_log(totals), report, gradient)


def run_linear(
    layout: LinearLayout, batch: Batch, range_: Range, outside: bool, posteriors: bool, stop: Bools
) -> LinearPasses:
    repeats = in_range(batch.repeats, range_)
    task = Task(batch.tokens, batch.offsets, repeats, outside, range_ is Range.ROUND_UP, stop)
    results, gradient, underflowed = layout.run(task, range_, posteriors)
    totals, shares = results.totals, results.shares.values
    if range_ is Range.WIDE:
        return LinearPasses(to_log(totals), gradient, to_float(shares), False)
    return LinearPasses(to_log(wide(totals, results.exponents)), gradient, shares, underflowed)


def per_sentence(values: Values, offsets: Ints) -> Values:
    """The sum of each run of values. Runs get no longer, so the empty ones come last."""
    sums = np.zeros(len(offsets) - 1, values.dtype)
    count = offsets.searchsorted(offsets[-1])
    sums[:count] = np.add.reduceat(values, offsets[:count])
    return sums


def leaf_rules(symbols: Symbols, tokens: Ints) -> Ints:
    """The rule that each of a report's leaf counts belongs to."""
    return symbols.entry_rule[ranges(symbols.entry_start[tokens], symbols.entry_count[tokens])]


def token_shifts(layout: Layout, word_shifts: Ints, batch: Batch, stop: Bools) -> Ints:
    """Every tree covers each token once, so scaling a token scales all the trees alike.

    A word's own shift cancels its lexical weight. In a long sentence the other rules add up too,
    so their weight per word is measured on ever longer prefixes, at a small share of the cost.
    """
    shifts, growth = word_shifts[batch.tokens].clip(-LARGEST_SHIFT, LARGEST_SHIFT), None
    for start, end in pairwise(batch.offsets.tolist()):
        own = shifts[start:end]
        if len(own) < 3 * FIRST_PROBE:
            break
        if growth is not None and len(own) < _LONGEST_UNPROBED:
            _cancel(own, growth)
            continue
        growth = 0.0
        for probe in _probes(len(own)):
            prefix = Batch(batch.tokens[start : start + probe], np.array([0, probe]), np.ones(1))
            given = prepare(layout.symbols, prefix, own[:probe], Range.FLUSH, False, stop)
            more = _bits_per_word(layout.peaks(*given))
            _cancel(own, more)
            growth += more
    return shifts


def _cancel(shifts: Ints, bits_per_word: float) -> None:
    running = np.round(bits_per_word * np.arange(len(shifts) + 1))
    shifts[:] = (shifts - np.diff(running)).clip(-LARGEST_SHIFT, LARGEST_SHIFT)


def _probes(length: int) -> list[int]:
    probes = [max(length // PROBE_GROWTH, FIRST_PROBE)]
    while probes[0] >= PROBE_GROWTH * FIRST_PROBE:
        probes.insert(0, probes[0] // PROBE_GROWTH)
    return probes


def _bits_per_word(peaks: list[float]) -> float:
    """How fast inside weights grow, judged by the widest spans that are in range."""
    for width in range(len(peaks), 1, -1):
        if 0 < peaks[width - 1] < math.inf:
            return math.log2(peaks[width - 1]) / width
    return 0.0
