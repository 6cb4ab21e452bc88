"""What every layout's kernel takes and gives back."""

from typing import NamedTuple

from pcfgkit.model.arrays import Bools, Indices, Ints
from pcfgkit.simd.packs import Values


class Lexicon(NamedTuple):
    """Entries `start[w]:start[w + 1]` give the symbols that emit word w, and their weights."""

    start: Indices
    symbol: Indices
    weight: Values


class Job(NamedTuple):
    """Sentences, longest first, and what to do with them."""

    tokens: Ints
    offsets: Ints  # Sentence s is tokens[offsets[s]:offsets[s + 1]].
    scales: Values  # A factor per token, which keeps the chart in range.
    repeats: Values  # How many times each sentence counts.
    outside: bool  # Whether to run the outside pass too.
    round_up: bool
    stop: Bools  # Another thread sets stop[0] to abandon the job.


class Report(NamedTuple):
    """The results of a job, apart from the gradient, whose shape depends on the layout."""

    totals: Values  # Per sentence, the weight of its trees times its tokens' scales.
    underflowed: Bools  # Per sentence, whether the inside pass may have.
    leaf_offsets: Ints  # Where each token's lexicon entries start in `leaf_counts`.
    leaf_counts: Values
