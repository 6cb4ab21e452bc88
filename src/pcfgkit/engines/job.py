"""A batch as the arrays that every kernel takes, and those that it fills."""

from typing import NamedTuple

from pcfgkit.model.arrays import Bools, Floats, Indices, Ints
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Values, Vector, value_at


class Lexicon(NamedTuple):
    """Entries `start[t]:start[t + 1]` give the symbols that read token t, and their weights.

    A symbol may come more than once, and then its heaviest entry is first.
    """

    start: Indices
    symbol: Indices
    weight: Values
    width: Indices  # The positions that each covers, ending with its token's. If empty, always 1.


class Job(NamedTuple):
    """Sentences, longest first, and what to do with them."""

    tokens: Ints
    offsets: Ints  # Sentence s is tokens[offsets[s]:offsets[s + 1]].
    lexicon: Lexicon
    scales: Values  # A factor per position, which keeps the chart in range.
    repeats: Values  # How many times each sentence counts.
    outside: bool  # Whether to run the outside pass too.
    round_up: bool
    stop: Bools  # Another thread sets stop[0] to abandon the job.


class Spans(NamedTuple):
    """Values by span, each array as [cell, its own last axis], or empty if it is not in use.

    The span (i, j) of sentence s is cell `first[s] + i · side[s] + j`.
    """

    first: Ints
    side: Ints
    labels: int  # The last axis of `weights`, as in `Batch.span_weights`.
    weights: Values
    columns: int  # The last axis of the rest, which the kernel adds to.
    column: Ints  # Per symbol, or -1.
    inside_column: Ints
    posteriors: Values  # α · β / Z.
    inside: Values
    outside: Values


class Report(NamedTuple):
    """The results of a job, apart from the gradient, whose shape depends on the kernel."""

    totals: Values  # Per sentence, the weight of its trees times its positions' scales,
    exponents: Floats  # and over 2 to this power, if the kernel scales it further.
    underflowed: Bools  # Per sentence, whether the inside pass may have.
    leaf_offsets: Ints  # Where each position's lexicon entries start in `leaf_counts`.
    leaf_counts: Values


class Found(NamedTuple):
    """Best trees."""

    log_probs: Floats
    codes: Ints  # End to end, as `base.WORD` says.
    ends: Ints  # Where each tree's codes end.


@step
def entry_width(lexicon: Lexicon, entry: int) -> int:
    width: int = lexicon.width[entry] + 0 if len(lexicon.width) else 1
    return width


@step
def leaf_weight(job: Job, position: int, entry: int) -> Vector:
    """An entry's weight, times the scales of the positions that it covers."""
    weight = value_at(job.lexicon.weight, entry)
    for covered in range(position + 1 - entry_width(job.lexicon, entry), position + 1):
        weight = weight * value_at(job.scales, covered)
    return weight
