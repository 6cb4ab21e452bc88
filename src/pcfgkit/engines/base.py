"""What the rest of the library needs from a grammar compiled for one kernel."""

from typing import Protocol

from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.precision import Range
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.packs import Values

PROBE_GROWTH = 6
"""A long sentence is this many times as long as the longest prefix that `peaks` is given."""


class Costs(Protocol):
    """What is needed to cut a corpus into jobs."""

    def seconds(self, lengths: Ints) -> Floats:
        """A rough time for the inside pass on a sentence of each length."""

    def job_size(self, wanted: int, length: int) -> int:
        """About `wanted` sentences of this length, rounded up to suit the kernel."""

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        """The most bytes that a job touches."""


class Layout(Costs, Protocol):
    """A grammar's structure and current weights, as one chart kernel takes them."""

    symbols: Symbols
    gain_bits: float
    """log2 of the most by which unary chains magnify a value."""
    flushes_weights: bool
    """Whether `Range.FLUSH` takes some weights for 0."""

    gradient_weights: Floats
    """The weight that each entry of a gradient belongs to, rounded up to float64."""
    largest_bits: float
    """log2 of a bound on the factor that turns any gradient or adjoint into a count."""

    def run(self, job: Job, report: Report, range_: Range) -> Values:
        """Fill the report. Returns ∂ln Z/∂w for the layout's own weights; jobs' results add."""

    def peaks(self, job: Job, report: Report) -> list[float]:
        """For a job of one sentence, the largest inside weight of each width from 1 up."""

    def rule_counts(self, gradient: Values) -> Floats:
        """Expected counts for the grammar's rules, with 0 for the lexical ones."""
