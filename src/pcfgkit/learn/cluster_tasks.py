"""What a cluster's workers are sent, and what they do with it."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Generic, TypeVar
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.base import Query, Want
from pcfgkit.engines.choose import choose
from pcfgkit.engines.executor import ExpectedCounts, counted, subtotal
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.grammar import Grammar

_Content = TypeVar("_Content")
_compiling = threading.Lock()


@dataclass(frozen=True)
class Parcel(Generic[_Content]):
    """A value that Dask does not look into. Its copies are equal, so a worker can cache by it."""

    content: _Content = field(compare=False)
    size: int
    name: str = field(default_factory=lambda: uuid4().hex)

    def __sizeof__(self) -> int:
        return self.size  # By which Dask decides what to move, and what to spill to disk.


@dataclass(frozen=True)
class Reply:
    """A stretch's results without the counts of 0, which are most of a large lexicon's."""

    is_used: NDArray[np.uint8]
    counts: Floats
    log_probs: Floats

    @classmethod
    def of(cls, result: ExpectedCounts) -> "Reply":
        is_used = result.counts != 0
        return cls(np.packbits(is_used), result.counts[is_used], result.log_probs)

    def unpacked(self, rules: int) -> ExpectedCounts:
        counts = np.zeros(rules)
        counts[np.unpackbits(self.is_used, count=rules).view(bool)] = self.counts
        return ExpectedCounts(counts, self.log_probs)

    def __sizeof__(self) -> int:
        return self.is_used.nbytes + self.counts.nbytes + self.log_probs.nbytes


def run_stretch(
    cuts: Ints,
    rules: Parcel[Grammar],
    weights: Parcel[Floats],
    sentences: Parcel[Batch],
    want: Want,
    layout: str,
) -> Reply:
    """Run the jobs between these cuts, one after another."""
    # Copied, since arrays off the network may be read-only, and Numba would compile anew for those.
    batch, stop = sentences.content.take(np.arange(cuts[0], cuts[-1])), np.zeros(1, bool)
    with _compiling:
        grammar = _weighted(rules, weights)
        engine = choose(grammar, batch, Query(want), layout).engine
    parts = (batch.part(start, end) for start, end in pairwise((cuts - cuts[0]).tolist()))
    results = (counted(grammar, engine, part, Query(want), stop) for part in parts)
    return Reply.of(subtotal(results, len(grammar.table) * bool(want)))


@lru_cache(maxsize=2)
def _weighted(rules: Parcel[Grammar], weights: Parcel[Floats]) -> Grammar:
    return _first_copy(rules).with_weights(weights.content)


@lru_cache(maxsize=2)
def _first_copy(rules: Parcel[Grammar]) -> Grammar:
    """The copy that holds the compiled plans. Dask may drop its own, and fetch another."""
    return rules.content
