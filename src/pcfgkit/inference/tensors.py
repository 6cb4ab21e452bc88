"""The dense kernel on arrays of log scores, on threads. It reports the sentences it cannot do."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pcfgkit.compile.memory import require_memory
from pcfgkit.inference.workers import Chunk, run_in_order
from pcfgkit.kernels.dense.arrays import batch_requests, binary_sizes, slab_for
from pcfgkit.kernels.dense.product import lanes_in
from pcfgkit.kernels.dense.relayout import lay_out, read_counts
from pcfgkit.kernels.dense.scored import scored_passes
from pcfgkit.kernels.jit import kernel
from pcfgkit.kernels.packs import Values
from pcfgkit.kernels.scratch import Request, borrowed, bytes_for
from pcfgkit.model.arrays import Floats, Ints

# Enough to fill the vectors, and few enough to leave batches for other threads.
_COLUMNS = 96
# A single thread does less than this itself, and Ctrl-C waits.
_WORTH_A_WORKER = 0.1

_Result = TypeVar("_Result")


class _Weights(NamedTuple):
    flat: Values
    shift: float
    flushed: bool


class TensorPasses:
    """Scores and counts are (terms, roots, spans, rules), shaped as in `pcfgkit.torch.Parts`.

    The counts, if `outside` is set, are the gradient of Σ seeds · ln Z. All but the rules' must
    start as zeros. A sentence in doubt has NaN for its total, and no share in the rules' counts.
    """

    def __init__(
        self,
        scores: Sequence[Values],
        counts: Sequence[Values],
        lengths: Ints,
        seeds: Floats,
        outside: bool,
    ) -> None:
        self.scores, self.counts, self.lengths, self.seeds = scores, counts, lengths, seeds
        self.outside, self.dtype = outside, scores[0].dtype
        self.tags, self.size = scores[0].shape[2], scores[1].shape[1]
        lanes = lanes_in(8 * self.dtype.itemsize)
        self.rule_request = sum(binary_sizes(self.tags, self.size, lanes)), self.dtype
        self.totals = np.full(len(lengths), -math.inf)

    def run(self, threads: int) -> Floats:
        """Each sentence's ln Z."""
        if len(self.scores[3]) > 1:
            list(self._map(self._alone, list(np.arange(len(self.lengths))[:, None]), threads))
            return self.totals
        with borrowed([self.rule_request] * 2) as (flat, gradient):
            weights, gradient[:] = self._weights(0, flat), 0

            def work(batch: Ints) -> Values | None:
                own = np.empty_like(gradient)
                with borrowed(self._requests(len(batch), int(self.lengths[batch[0]]))) as memory:
                    stood = self._passes(weights, own, batch, memory)
                return own if stood and self.outside else None

            for own in self._map(work, self._batches(), threads):
                if own is not None:
                    with np.errstate(all="ignore"):
                        gradient += own
            self._read_counts(0, weights, gradient, slice(None))
        return self.totals

    def _alone(self, sentence: Ints) -> None:
        length = int(self.lengths[sentence[0]])
        with borrowed([self.rule_request] * 2 + self._requests(1, length)) as arrays:
            flat, gradient, *memory = arrays
            weights = self._weights(sentence[0], flat)
            if length < 2 or not self._passes(weights, gradient, sentence, memory):
                gradient[:] = 0
            self._read_counts(sentence[0], weights, gradient, sentence)

    def _batches(self) -> list[Ints]:
        """Sentences of about one length, longest first. The thread count plays no part."""
        order = np.argsort(-self.lengths, kind="stable")
        batches: list[list[int]] = []
        longest = 0
        for sentence, length in zip(order.tolist(), self.lengths[order].tolist(), strict=True):
            if length < 2:
                break
            if (
                not batches
                or len(batches[-1]) * longest >= _COLUMNS
                or 3 * length + 12 < 2 * longest
            ):
                batches.append([])
                longest = length
            batches[-1].append(sentence)
        return [np.array(batch) for batch in batches]

    def _requests(self, count: int, length: int) -> list[Request]:
        return batch_requests(self.tags, self.size, count * length, length, True, self.dtype)

    def _map(
        self, work: Callable[[Ints], _Result], batches: list[Ints], threads: int
    ) -> Iterable[_Result]:
        lengths, rules = [int(self.lengths[batch[0]]) for batch in batches], self.rule_request[0]
        seconds = [
            5e-11
            * len(batch)
            * length
            * (rules + (length * self.size) ** 2 + length * self.size**3)
            for batch, length in zip(batches, lengths, strict=True)
        ]
        if (threads == 1 or len(batches) == 1) and sum(seconds) < _WORTH_A_WORKER:
            return map(work, batches)
        chunks = []
        for at, (batch, length) in enumerate(zip(batches, lengths, strict=True)):
            memory = bytes_for([*self._requests(len(batch), length), self.rule_request])
            require_memory(memory, length)
            chunks.append(Chunk(at, at + 1, seconds[at], memory))
        return run_in_order(lambda chunk, _: work(batches[chunk.start]), chunks, threads)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return kernel(function, self.dtype.char)(*arguments)

    def _weights(self, index: int, flat: Values) -> _Weights:
        scores = self.scores[3][index].reshape(-1)
        top = float(scores.max())
        shift = 0.0 if top == -math.inf else top
        return _Weights(flat, shift, self._call(lay_out, scores, shift, flat, self.tags, self.size))

    def _passes(
        self, weights: _Weights, gradient: Values, batch: Ints, memory: list[Values]
    ) -> bool:
        """Returns whether any sentence stood."""
        if not math.isfinite(weights.shift):
            self.totals[batch] = math.nan
            return False
        while len(batch):
            lengths, totals = self.lengths[batch], np.empty(len(batch))
            self._call(
                scored_passes, (self.tags, self.size, slab_for(self.size)),
                (weights.flat, gradient), weights.flushed,
                tuple(self.scores[:3]), tuple(self.counts[:3]),
                batch, lengths, self.seeds[batch], self.outside,
                tuple(memory), np.zeros((3, len(batch), max(lengths[0] + 1, 4))), totals,
            )  # fmt: skip
            self.totals[batch] = totals + weights.shift * (lengths - 1)
            if not math.isnan(totals.max()):
                return True
            # The gradient holds the doubtful sentences' share, so the others are run again.
            batch = batch[~np.isnan(totals)]
        return False

    def _read_counts(
        self, index: int, weights: _Weights, gradient: Values, sentences: Ints | slice
    ) -> None:
        if self.outside:
            counts = self.counts[3][index].reshape(-1)
            if not self._call(read_counts, counts, gradient, weights.flat, self.tags, self.size):
                counts[:], self.totals[sentences] = 0, math.nan
