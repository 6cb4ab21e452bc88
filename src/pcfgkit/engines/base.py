"""What every engine takes, and what it gives back."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.precision import Precision, in_precision
from pcfgkit.errors import LimitError
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.model.batch import Batch
from pcfgkit.simd.vectors import Values


class Want(Flag):
    """What to find beside each sentence's weight. Each fills the `Result` field that it names."""

    TOTAL = 0
    RULE_COUNTS = auto()
    """`gradient` and `uses`."""
    LEAF_POSTERIORS = auto()
    """`leaves`."""
    SPAN_POSTERIORS = auto()
    """`spans`, as do the next two."""
    SPAN_INSIDES = auto()
    SPAN_OUTSIDES = auto()
    """Only with the insides, in wide precision, and with no brackets or span weights."""
    ENTROPY = auto()
    """`entropies`. This and the rest are each wanted alone."""
    BEST_TREE = auto()
    """`trees`. A sentence's weight is then that of its heaviest tree."""
    BEST_FOREST = auto()
    """`forests`, in which an option weighs as its heaviest tree,"""
    SUMMED_FOREST = auto()
    """or as all of its trees."""
    PREFIXES = auto()
    """`prefixes`. They are not defined with brackets, span weights or wide edges."""
    STATES = auto()
    """`states`, for a left- or right-linear grammar."""


SPAN_VALUES = Want.SPAN_POSTERIORS | Want.SPAN_INSIDES | Want.SPAN_OUTSIDES
FORESTS = Want.BEST_FOREST | Want.SUMMED_FOREST
SUMS = Want.RULE_COUNTS | Want.LEAF_POSTERIORS | SPAN_VALUES
"""What one inside pass and one outside pass give."""
NEED_OUTSIDE = SUMS & ~Want.SPAN_INSIDES | Want.ENTROPY | Want.STATES


class Query(NamedTuple):
    want: Want
    columns: Ints | None = None
    """For values by span: each nonterminal's column, or -1. A column sums its symbols."""
    width: int = 0
    """How many columns there are."""
    inside_columns: Ints | None = None
    """The same for inside weights, if they differ."""
    wide: bool = False
    """Whether every value must be exact, and not only those that bear on the sentence's weight."""
    insist: bool = False
    """Whether the engine was asked for by name, and so takes jobs that a later one does quicker."""
    forward: Ints | None = None
    """For the sparse engine, `Symbols` whose log forward weights take the place of the prefixes, as
    [position, symbol]. The one past the last symbol stands for the end of the sentence."""
    every_prefix: bool = False
    """For the sparse engine and plain words, whether a sentence's codes are those of the best tree
    of its first word, then of its first two, and so on."""


class Cost(NamedTuple):
    seconds: Floats
    """A rough time for each sentence's inside pass."""
    memory: Callable[[int, int], int]
    """The most bytes that a job touches, given its first sentence and the one after its last."""
    job_size: Callable[[int, int], int] = lambda wanted, length: wanted
    """About `wanted` sentences of this length, rounded to suit the kernel."""
    is_wide: bool = True
    """Whether the engine has wide precision. If not, another redoes the sentences that need it."""


class Engine(Protocol):
    """A way to fill charts, made from a grammar. See `choose.ENGINES`."""

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        """None if this is not its job. If it takes a batch, it can run any part of it."""

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        """Another thread sets `stop[0]` if the result is no longer wanted."""


WORD = -1
"""In a tree's codes, the next word. A lower code c is a word that came by edge number -2 - c.

The other codes are rules' numbers, parents first. Past those, `len(table) + A` is a node A whose
only child is a word that an edge gave it without a rule.
"""

LEAF = np.dtype([("edge", np.int64), ("symbol", np.int64), ("rule", np.int64), ("chance", float)])
"""An edge, or a plain word's position; the nonterminal that reads it by a lexical rule, or -1 if
it is part of a longer rule; that rule, or `len(table)`; and the posterior of all this."""

Uses = tuple[Ints, Floats]
"""Rules and their counts. A rule may come twice, and `len(table)` stands for none."""


class Gradient(NamedTuple):
    """∂ln Z/∂w in a kernel's own order, in which the results of many jobs add up cheaply."""

    values: Floats
    weights: Floats
    """Each entry's w. Two gradients add if this is the same object."""
    uses: Callable[[Floats], Uses]


class SpanValues(NamedTuple):
    """One sentence's values, as [start, end, column]. What was not wanted is empty."""

    posteriors: Floats
    """The expected number of nodes."""
    inside: Values
    """β, plain or wide, and times 2 to the power of `scale[end] - scale[start]`."""
    outside: Values
    scale: Ints

    def wide_inside(self, starts: Ints, ends: Ints, columns: Ints) -> Values:
        values = in_precision(self.inside[starts, ends, columns], Precision.WIDE)
        values["exponent"] -= self.scale[ends] - self.scale[starts]
        return values


class Step(NamedTuple):
    codes: tuple[int, ...]
    """What it adds to the tree's codes."""
    items: tuple[Hashable, ...]
    """What it leaves to expand, left to right."""


class Options(NamedTuple):
    """The ways to expand an item that have weight, heaviest first."""

    logs: list[float]
    step: Callable[[int], Step]


class Forest(Protocol):
    """A sentence's chart as a graph, in which each tree is one sequence of choices."""

    @property
    def root(self) -> Hashable: ...

    def options(self, item: Any) -> Options: ...

    def best(self, item: Any) -> int:
        """The rank of a heaviest option, such that following these ends even on a free cycle."""


@dataclass(slots=True)
class Result:
    """A batch's results. Each list that is wanted has one entry per sentence."""

    log_probs: Floats
    gradient: Gradient | None = None
    uses: list[Uses] = field(default_factory=list)
    """Counts to add to the gradient's. Both are summed over the sentences, times their repeats."""
    leaves: list[NDArray[Any]] = field(default_factory=list)
    spans: list[SpanValues] = field(default_factory=list)
    entropies: list[float] = field(default_factory=list)
    """In nats, or 0 if there is no tree."""
    trees: list[Ints] = field(default_factory=list)
    """Codes as `WORD` says, or none if there is no tree."""
    forests: list[Forest] = field(default_factory=list)
    prefixes: list[Floats] = field(default_factory=list)
    """The log weight of each prefix, and then of the sentence."""
    states: list[Floats] = field(default_factory=list)
    """As [word, state]."""

    # What `exact` needs to check a float64 result. The defaults say that it is exact already.
    underflowed: Bools | bool = False
    """Whether any value was flushed to 0."""
    leverage: Floats | float = math.inf
    """The log of the most that a flushed value could have been multiplied by, if that is known."""
    covered: Floats | None = None
    """The number of positions that the leaves' counts add up to."""
    drift: float = 4e-12
    """How far rounding every operation one way can move a log, per word."""

    def all_uses(self) -> list[Uses]:
        if self.gradient is None:
            return self.uses
        return [*self.uses, self.gradient.uses(self.gradient.values)]


_BY_SENTENCE = "leaves", "spans", "entropies", "trees", "forests", "prefixes", "states"


def joined(parts: Sequence[tuple[Ints, Result]]) -> Result:
    """One result from those of the sentences at these places. Only the first keeps its gradient."""
    order = np.argsort(np.concatenate([places for places, _ in parts]))
    first, *others = results = [result for _, result in parts]
    lists = {name: [v for each in results for v in getattr(each, name)] for name in _BY_SENTENCE}
    return replace(
        Result(np.concatenate([each.log_probs for each in results])[order], first.gradient),
        uses=first.uses + [uses for each in others for uses in each.all_uses()],
        **{name: [own[at] for at in order.tolist()] for name, own in lists.items() if own},  # type: ignore[arg-type]
    )


def ranked(logs: Floats, step: Callable[[int], Step]) -> Options:
    """The options that have these log weights, given how to take each."""
    live = np.flatnonzero(logs > -np.inf)
    order = live[np.argsort(-logs[live], kind="stable")]
    return Options(logs[order].tolist(), lambda rank: step(int(order[rank])))


MOST_NODES = 1_000_000
"""In one tree. Empty rules can make a tree exponentially larger than its grammar."""


def check_size(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise LimitError(
            f"a tree has more than {MOST_NODES:,} nodes; "
            "look for empty rules or unary cycles that multiply nodes without adding words"
        )
