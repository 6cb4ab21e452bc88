"""What the linear kernel reads and writes."""

from typing import NamedTuple

from pcfgkit.engines.job import Lexicon
from pcfgkit.model.arrays import Bools, Floats, Indices, Ints
from pcfgkit.simd.vectors import Values

BLOCK = 4
"""The edges' gradient is summed over this many rows at a time, which fit the first cache."""


class Links(NamedTuple):
    """Link i adds `weight[i]` times node `source[i]` to node `target[i]`."""

    target: Indices
    source: Indices
    weight: Values


class Runs(NamedTuple):
    """A closure's steps. Those from `start[r]` to `start[r + 1]` can be summed in registers."""

    start: Indices
    steps: Links


class Machine(NamedTuple):
    nodes: int
    root: int
    reads_forwards: bool
    lexicon: Lexicon
    arc_start: Indices  # Symbol Y is read by arcs[arc_start[Y]:arc_start[Y + 1]].
    arcs: Links
    edges: Links
    closure: Runs
    transposed: Runs


class Task(NamedTuple):
    """Sentences, longest first, and what to do with them."""

    tokens: Ints
    offsets: Ints
    repeats: Values
    outside: bool
    round_up: bool
    stop: Bools


class Work(NamedTuple):
    inside: Values  # Every row, or the last two if there is no outside pass.
    outside: Values  # The last `BLOCK` rows.
    scales: Values  # Per row of `inside` and lane.
    exponents: Floats  # Per lane, log2 of what the scales have divided by so far.


class Shares(NamedTuple):
    """Posteriors as [token, state]."""

    states: int  # 0 if they are not wanted.
    arc_state: Indices
    values: Values


class Results(NamedTuple):
    totals: Values  # Per sentence; its weight is totals · 2^exponents.
    exponents: Floats
    shares: Shares


class Gradient(NamedTuple):
    """∂ln Z/∂w for each weight of a `Machine`."""

    entries: Values
    arcs: Values
    edges: Values
