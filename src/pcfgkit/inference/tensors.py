"""The kernel for arrays of log scores, cut into jobs. It reports the sentences it cannot do."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate

import numpy as np

from pcfgkit.compile.memory import require_memory
from pcfgkit.inference.workers import Chunk
from pcfgkit.kernels.dense.product import lanes_in
from pcfgkit.kernels.jit import kernel
from pcfgkit.kernels.packs import Values
from pcfgkit.kernels.scored.passes import scored_passes
from pcfgkit.kernels.scored.plan import Plan, plan_for
from pcfgkit.kernels.scratch import borrowed
from pcfgkit.model.arrays import Floats, Ints

# Each job reads all the rules, which costs about as much as six tokens. So one that shares them
# takes a quarter of the tokens, within these limits.
_FEWEST_TOKENS, _MOST_TOKENS = 40, 160

Runner = Callable[[Callable[[Chunk], Values | None], list[Chunk]], Iterable[Values | None]]
"""Gives `work(chunk)` for each chunk, in order."""


class TensorPasses:
    """Scores and counts are (terms, roots, spans, rules), shaped as in `pcfgkit.torch.Parts`.

    The counts are the gradient of Σ seeds · ln Z. All but the rules' must start as zeros, and those
    are empty if no counts are wanted. A sentence in doubt has NaN for its total, and no share in
    the rules' counts.
    """

    def __init__(
        self, scores: Sequence[Values], counts: Sequence[Values], lengths: Ints, seeds: Floats
    ) -> None:
        self.scores, self.counts, self.lengths, self.seeds = scores, counts, lengths, seeds
        self.rules, self.rule_counts = (
            each[3].reshape(len(scores[3]), -1) for each in (scores, counts)
        )
        self.dtype, self.totals = scores[0].dtype, np.full(len(lengths), -math.inf)
        self.is_shared, self._lengths = len(self.rules) == 1, lengths.tolist()
        # The longest go first, so that threads finish together.
        self.order = sorted(range(len(lengths)), key=self._lengths.__getitem__, reverse=True)

    def run(self, runner: Runner) -> Floats:
        """Each sentence's ln Z. The jobs do not depend on the threads, so neither does any bit."""
        for own in runner(self._work, self._chunks()):
            if own is not None:
                with np.errstate(all="ignore"):
                    self.rule_counts[0] += own
        return self.totals

    def _chunks(self) -> list[Chunk]:
        lengths, size = [self._lengths[at] for at in self.order], self.scores[1].shape[1]
        enough = min(max(sum(lengths) // 4, _FEWEST_TOKENS), _MOST_TOKENS) if self.is_shared else 0
        chunks, start, before, seconds = [], 0, 0, 0.0
        for end, tokens in enumerate(accumulate(lengths), 1):
            length = lengths[end - 1]
            seconds += 3e-11 * length * (self.rules.shape[1] + length * size**2 * (size + length))
            if tokens - before >= enough or end == len(lengths):
                memory = self._plan(self.order[start:end]).end * self.dtype.itemsize
                require_memory(memory, lengths[start])
                chunks.append(Chunk(start, end, seconds, memory))
                start, before, seconds = end, tokens, 0.0
        return chunks

    def _plan(self, sentences: list[int]) -> Plan:
        lengths = [self._lengths[at] for at in sentences]
        sizes = self.scores[1].shape[1], self.scores[0].shape[2], sum(lengths), lengths[0]
        return plan_for(*sizes, lanes_in(8 * self.dtype.itemsize))

    def _work(self, chunk: Chunk) -> Values | None:
        """Returns counts that are still to be added to the shared rules'."""
        index = 0 if self.is_shared else self.order[chunk.start]
        rules, counts = self.rules[index], self.rule_counts[index]
        is_extra = self.is_shared and chunk.start > 0
        counts = np.empty_like(counts) if is_extra else counts
        sentences = [at for at in self.order[chunk.start : chunk.end] if self._lengths[at] > 1]
        top = float(rules.max())
        if not top < math.inf:
            self.totals[self.order[chunk.start : chunk.end]], sentences = math.nan, []
        while sentences:
            self._passes(sentences, rules, 0.0 if top == -math.inf else top, counts)
            sure = [at for at in sentences if not math.isnan(self.totals[at])]
            if sure == sentences:
                break
            sentences = sure  # The counts hold the others' share too.
        else:
            counts[:] = 0
        return counts if is_extra else None

    def _passes(self, sentences: list[int], rules: Values, shift: float, counts: Values) -> None:
        plan, ledger = self._plan(sentences), np.empty((2, self._lengths[sentences[0]] + 1))
        with borrowed([(plan.end, self.dtype)]) as (memory,):
            kernel(scored_passes, self.dtype.char)(
                tuple(plan), memory, (*self.scores[:3], rules), shift, (*self.counts[:3], counts),
                np.array(sentences), self.lengths, self.seeds, ledger, self.totals,
            )  # fmt: skip
