"""What the rest of the library needs from a grammar compiled for one kernel."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from pcfgkit.compile.ranges import Range
from pcfgkit.compile.symbols import Symbols
from pcfgkit.kernels.batch import Job, Report
from pcfgkit.kernels.packs import Values
from pcfgkit.model.arrays import Floats, Ints


class Outcome(NamedTuple):
    gradient: Values  # ∂ln Z/∂w for the layout's own weights; adds across jobs.
    cells: Callable[[int], Values]  # The last sentence's inside weights of a given width.


class Layout(Protocol):
    """A grammar's structure and current weights, as one kernel takes them."""

    symbols: Symbols
    gain_bits: float
    """log2 of the most by which unary chains magnify a value."""
    flushes_weights: bool
    """Whether `Range.FLUSH` takes some weights for 0."""

    def seconds(self, lengths: Ints) -> Floats:
        """A rough time for the inside pass on a sentence of each length."""

    def job_size(self, lengths: Ints, wanted: int) -> int:
        """How many of these sentences, longest first, suit one job, if about `wanted` should."""

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        """The most bytes that a job touches."""

    def run(self, job: Job, report: Report, range_: Range) -> Outcome: ...

    def rule_counts(self, gradient: Values) -> Floats:
        """Expected counts for the grammar's rules, with 0 for the lexical ones."""
