"""Exact results for bracketed sentences, by the tests that `exact.py` states."""

import math
from contextlib import closing

import numpy as np

from pcfgkit.compile.listed import Filled, ListedLayout, Listing
from pcfgkit.engines.batch import Batch
from pcfgkit.engines.charts import FIRST_PROBE, LARGEST_SHIFT, token_shifts
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.exact import DRIFT, LARGEST_GRADIENT, SAFE_BITS, Shard
from pcfgkit.engines.precision import Range
from pcfgkit.inference.scores import ExpectedCounts, Progress
from pcfgkit.inference.subtotals import subtotal
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.runtime.threads import Chunk, run_in_order, thread_count
from pcfgkit.simd.arithmetic import WIDE
from pcfgkit.simd.wide import to_float, to_log

_JOB_SECONDS = 2e-2


def sweep_listed(
    compiled: Compiled,
    layout: ListedLayout,
    listing: Listing,
    outside: bool,
    threads: int | None,
    progress: Progress | None,
) -> ExpectedCounts:
    """As `sweep`. The jobs do not depend on the thread count, and are added in order."""
    elapsed = np.concatenate([[0.0], np.cumsum(layout.plan.seconds(listing))])
    jobs = elapsed[:-1] // np.clip(elapsed[-1] / 6, _JOB_SECONDS / 10, _JOB_SECONDS)
    starts = np.unique(jobs, return_index=True)[1].tolist()
    parts, chunks = {}, []
    for start, end in zip(starts, [*starts[1:], len(jobs)], strict=True):
        parts[start] = part = listing.take(np.arange(start, end))
        seconds = float(elapsed[end] - elapsed[start])
        chunks.append(Chunk(start, end, seconds, layout.memory(part, outside)))

    def work(chunk: Chunk, stop: Bools) -> Shard:
        return _evaluate(compiled, layout, parts[chunk.start], outside, stop)

    with closing(run_in_order(work, chunks, thread_count(threads), progress)) as shards:
        return subtotal(layout.sparse, shards, len(compiled.grammar.table) * outside)


def _evaluate(
    compiled: Compiled, layout: ListedLayout, listing: Listing, outside: bool, stop: Bools
) -> Shard:
    shifts = _shifts(compiled, listing, stop)
    filled = layout.run(listing, shifts, Range.FLUSH, outside, stop)
    with np.errstate(all="ignore"):
        is_exact = _is_exact(compiled, layout, listing, shifts, filled, stop)
    if not (is_exact or stop[0]):
        filled = layout.run(listing, 0 * shifts, Range.WIDE, outside, stop)
    log_probs = _log_probs(listing, filled)
    if stop[0] or not outside:
        return Shard(log_probs, None, [])
    leaves = filled.report.leaf_counts[filled.word_entries]
    if is_exact:
        return Shard(log_probs, filled.gradient.sum(axis=0), [(filled.word_rules, leaves)])
    counts = np.sum([layout.sparse.rule_counts(each) for each in filled.gradient], axis=0)
    additions = [(np.arange(len(counts)), counts), (filled.word_rules, to_float(leaves))]
    return Shard(log_probs, None, additions)


def _shifts(compiled: Compiled, listing: Listing, stop: Bools) -> Ints:
    """A power of two per word. Brackets scale themselves, so only loose words are measured."""
    is_word, shifts = listing.size < 0, np.zeros(len(listing.size), np.int64)
    own = compiled.word_shifts[listing.value[is_word]]
    shifts[is_word] = own.clip(-LARGEST_SHIFT, LARGEST_SHIFT)
    for item in np.flatnonzero(listing.size >= 3 * FIRST_PROBE).tolist():
        children = item - listing.back[item] + np.arange(listing.size[item])
        words = children[is_word[children]]
        loose = Batch(listing.value[words], np.array([0, len(words)]), np.ones(1))
        shifts[words] = token_shifts(compiled.sparse, compiled.word_shifts, loose, stop)
    return shifts


def _log_probs(listing: Listing, filled: Filled) -> Floats:
    log = to_log if filled.scales.dtype == WIDE else np.log
    with np.errstate(all="ignore"):
        scales = np.add.reduceat(log(filled.scales), listing.offsets[:-1])
        result: Floats = log(filled.report.totals) - scales
    return result


def _is_exact(
    compiled: Compiled,
    layout: ListedLayout,
    listing: Listing,
    shifts: Ints,
    low: Filled,
    stop: Bools,
) -> bool:
    log_probs, starts, sparse = _log_probs(listing, low), listing.offsets[:-1], layout.sparse
    outside, lengths = len(low.report.leaf_counts) > 0, np.diff(listing.offsets)
    if not np.all(log_probs < np.inf):
        return False
    if outside:
        is_word = listing.size < 0
        firsts = low.word_entries.searchsorted(low.report.leaf_offsets[starts])
        leaves = np.append(low.report.leaf_counts[low.word_entries], 0)
        words = np.add.reduceat(is_word, starts, dtype=np.int64)
        found = np.add.reduceat(leaves, firsts) * (words > 0)
        expected = words * listing.repeats * (log_probs > -np.inf)
        if not (
            np.all(abs(found - expected) <= (1e-11 + 1e-15 * words) * expected)
            and sparse.largest_bits < -SAFE_BITS
            and low.gradient.max() < LARGEST_GRADIENT
        ):
            return False
    in_doubt = low.report.underflowed | layout.flushes_weights
    if compiled.is_substochastic:
        # A bracket's scale shrinks it by no more than the number of its symbols.
        shrunk = np.where(listing.size < 0, shifts.clip(max=0), -math.log2(layout.symbols.phrasal))
        bits = log_probs / math.log(2) + np.add.reduceat(shrunk, starts)
        in_doubt &= bits < SAFE_BITS + sparse.gain_bits
    if not in_doubt.any():
        return True
    high, drift = layout.run(listing, shifts, Range.ROUND_UP, outside, stop), DRIFT * lengths
    below, above = (each.gradient * sparse.gradient_weights for each in (low, high))
    return bool(
        np.all((_log_probs(listing, high) <= log_probs + drift)[in_doubt])
        and np.all(abs(above - below) <= drift.max() * below.clip(min=1))
    )
