"""What a cluster's workers are sent, and what they do with it."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Generic, TypeVar
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.batch import Batch
from pcfgkit.engines.choose import Compiled, LayoutName
from pcfgkit.engines.exact import evaluate
from pcfgkit.inference.subtotals import ExpectedCounts, subtotal
from pcfgkit.learn.data import Pass, best_counts_between, counted_rules, layout_for
from pcfgkit.model.arrays import Floats, Ints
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
    kind: Pass,
    layout_name: LayoutName | None,
) -> Reply:
    """Run the jobs between these cuts, one after another."""
    from distributed import get_worker

    # Copied, since arrays off the network may be read-only, and Numba would compile anew for those.
    batch = Batch._make(map(np.array, sentences.content.part(cuts[0], cuts[-1])))
    with _compiling:
        grammar = _weighted(rules, weights)
        compiled = Compiled.of(grammar)
        layout_for(grammar, kind, layout_name)
    if kind == "viterbi":
        threads = get_worker().state.nthreads  # Its tasks share one pool of that size.
        return Reply.of(best_counts_between(grammar, batch, 0, len(batch.repeats), threads))
    layout, stop = compiled.layout(layout_name), np.zeros(1, bool)
    parts = (batch.part(start, end) for start, end in pairwise((cuts - cuts[0]).tolist()))
    shards = (evaluate(compiled, layout, part, kind == "counts", stop) for part in parts)
    return Reply.of(subtotal(layout, shards, counted_rules(grammar, kind)))


@lru_cache(maxsize=2)
def _weighted(rules: Parcel[Grammar], weights: Parcel[Floats]) -> Grammar:
    return _first_copy(rules).with_weights(weights.content)


@lru_cache(maxsize=2)
def _first_copy(rules: Parcel[Grammar]) -> Grammar:
    """The copy that holds the compiled plans. Dask may drop its own, and fetch another."""
    return rules.content
