"""Exact results from the float64 kernels: checks each one, and redoes it in wide range if needed.

Flushing to zero only lowers values, so an inside pass is accepted at the first of these to hold:

1. Nothing underflowed.
2. The weights are probabilities, which bounds every outside weight and so the effect of each
   flushed value, and the sentence's probability is far above that.
3. A second pass, which rounds everything up instead, gives the same total. If counts are wanted
   it must give those too, since unary and empty rules' depend on values that the total does not.

Whatever the outside pass loses is missing from some word's posterior, so those must sum to 1. That
leaves the gradient itself, a count over its weight, which underflows only if weights are huge.

The linear layout scales as it goes, and takes both its passes through tests 1 and 3.
"""

import math
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Layout
from pcfgkit.engines.batch import Batch
from pcfgkit.engines.charts import (
    LinearPasses,
    Passes,
    leaf_rules,
    per_sentence,
    run_linear,
    run_passes,
    token_shifts,
)
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.linear.plan import LinearLayout
from pcfgkit.engines.precision import Range
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.wide import to_float

# A flushed value is below 2^-1022. The margin covers 2^70 of them, to a precision of 2^-50.
SAFE_BITS = -1022 + 120
# Rounding every operation one way drifts by less than this for each word.
DRIFT = 4e-12
_LINEAR_DRIFT = 4e-14
# Gradients below this can be added across any number of jobs.
LARGEST_GRADIENT = 1e280


class Shard(NamedTuple):
    """A batch's results. Counts come as a layout's gradient, and as additions to given rules."""

    log_probs: Floats
    gradient: Floats | None
    additions: list[tuple[Ints, Floats]]


def evaluate(
    compiled: Compiled, layout: Layout | LinearLayout, batch: Batch, outside: bool, stop: Bools
) -> Shard:
    if isinstance(layout, LinearLayout):
        return _evaluate_linear(layout, batch, outside, stop)
    shifts = token_shifts(layout, compiled.word_shifts, batch, stop)
    passes = run_passes(layout, batch, shifts, Range.FLUSH, outside, stop)
    is_exact = _inside_is_exact(compiled, layout, batch, shifts, passes, stop)
    if outside:
        is_exact &= _outside_is_exact(batch, passes) & (layout.largest_bits < -SAFE_BITS)
        if is_exact.all() and not passes.gradient.max() < LARGEST_GRADIENT:
            is_exact[:] = False
    if stop[0] or is_exact.all():
        if not outside:
            return Shard(passes.log_probs, None, [])
        leaves = leaf_rules(layout.symbols, batch.tokens), passes.report.leaf_counts
        return Shard(passes.log_probs, passes.gradient, [leaves])

    log_probs, good, bad = passes.log_probs, np.flatnonzero(is_exact), np.flatnonzero(~is_exact)
    del passes
    redone = _evaluate_wide(compiled, batch.take(bad), outside, stop)
    log_probs[bad] = redone.log_probs
    if not (outside and len(good)):
        return redone._replace(log_probs=log_probs)
    # The gradient already holds the bad sentences' share, so the good ones are run again.
    rest = evaluate(compiled, layout, batch.take(good), outside, stop)
    return Shard(log_probs, rest.gradient, rest.additions + redone.additions)


def _inside_is_exact(
    compiled: Compiled, layout: Layout, batch: Batch, shifts: Ints, passes: Passes, stop: Bools
) -> Bools:
    log_probs = passes.log_probs
    is_finite = log_probs < np.inf
    in_doubt = is_finite & (passes.report.underflowed | layout.flushes_weights)
    if in_doubt.any() and compiled.is_substochastic:
        shrunk = per_sentence(shifts.clip(max=0), batch.offsets)
        in_doubt &= log_probs / math.log(2) + shrunk < SAFE_BITS + layout.gain_bits
    if in_doubt.any():
        outside = len(passes.report.leaf_counts) > 0
        upper = run_passes(layout, batch, shifts, Range.ROUND_UP, outside, stop)
        drift = DRIFT * (batch.lengths + 1)
        agrees = upper.log_probs <= log_probs + drift
        if outside:
            weights = layout.gradient_weights
            agrees &= _counts_agree(passes.gradient, upper.gradient, weights, drift[0])
        in_doubt &= ~agrees
    return is_finite & ~in_doubt


def _counts_agree(low: Floats, high: Floats, weights: Floats, drift: float) -> bool:
    """Whether rounding up moved no count by more than drift, from gradients for these weights."""
    with np.errstate(all="ignore"):
        counts = low * weights
        return bool(np.all(abs(high * weights - counts) <= drift * counts.clip(min=1)))


def _outside_is_exact(batch: Batch, passes: Passes) -> Bools:
    report = passes.report
    with np.errstate(over="ignore"):
        words = per_sentence(report.leaf_counts, report.leaf_offsets[batch.offsets])
    expected = batch.lengths * batch.repeats * (passes.log_probs > -np.inf)
    result: Bools = np.abs(words - expected) <= 1e-11 * expected
    return result


def _evaluate_wide(compiled: Compiled, batch: Batch, outside: bool, stop: Bools) -> Shard:
    layout = compiled.sparse
    passes = run_passes(layout, batch, np.zeros_like(batch.tokens), Range.WIDE, outside, stop)
    if stop[0] or not outside:
        return Shard(passes.log_probs, None, [])
    counts = layout.rule_counts(passes.gradient)
    used = np.flatnonzero(counts)
    leaves = leaf_rules(layout.symbols, batch.tokens), to_float(passes.report.leaf_counts)
    return Shard(passes.log_probs, None, [(used, counts[used]), leaves])


def _evaluate_linear(layout: LinearLayout, batch: Batch, outside: bool, stop: Bools) -> Shard:
    log_probs, gradient, *_ = exact_linear(layout, batch, outside, False, stop)
    if stop[0] or not outside:
        return Shard(log_probs, None, [])
    if gradient.dtype != WIDE:
        return Shard(log_probs, gradient, [])
    counts = layout.rule_counts(gradient)
    return Shard(log_probs, None, [(np.arange(len(counts)), counts)])


def exact_linear(
    layout: LinearLayout, batch: Batch, outside: bool, posteriors: bool, stop: Bools
) -> LinearPasses:
    """The float64 passes if they can be shown to be exact, or else the wide ones."""
    low = run_linear(layout, batch, Range.FLUSH, outside, posteriors, stop)
    is_exact = low.log_probs.max() < np.inf and low.gradient.max(initial=0) < LARGEST_GRADIENT
    if is_exact and low.underflowed:
        high = run_linear(layout, batch, Range.ROUND_UP, outside, posteriors, stop)
        drift = _LINEAR_DRIFT * (batch.lengths + 100)
        weights = layout.weights[: len(low.gradient)]
        with np.errstate(all="ignore"):
            is_exact = (
                np.all(high.log_probs <= np.nextafter(low.log_probs + drift, np.inf))
                and _counts_agree(low.gradient, high.gradient, weights, drift[0])
                and np.all(abs(high.posteriors - low.posteriors) <= drift[0])
            )
    if is_exact or stop[0]:
        return low
    return run_linear(layout, batch, Range.WIDE, outside, posteriors, stop)
