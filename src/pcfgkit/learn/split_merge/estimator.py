"""EM for subcategories on a treebank's fixed trees."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from pcfgkit.engines.subcategories.arrays import BlockGrammar, Forest
from pcfgkit.engines.subcategories.blocks import passes
from pcfgkit.engines.subcategories.learning import add_merge_losses, blend_counts
from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.learn.split_merge.recipe import Recipe
from pcfgkit.learn.split_merge.smoothing import Smoother
from pcfgkit.learn.split_merge.subcategories import Subcategories, zero_rows
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.runtime.threads import Chunk, run_in_order
from pcfgkit.simd.jit import kernel

_NODES_PER_BATCH = 120_000
_JOBS_PER_BATCH = 4

_Result = TypeVar("_Result")


class _Batch(NamedTuple):
    forests: list[Forest]
    rules: Ints
    shares: Floats  # Of each of those rules' uses, the part that is in this batch.


class Estimator:
    """Stepwise EM: each batch of trees moves its rules' counts part of the way to its own."""

    def __init__(self, backbone: Backbone, threads: int, recipe: Recipe | None = None) -> None:
        self.backbone, self.recipe, self._threads = backbone, recipe or Recipe(), threads
        self.smoother = Smoother(backbone, self.recipe.smoothing)
        sizes = backbone.tree_sizes
        count = min(max(round(sizes.sum() / _NODES_PER_BATCH), 1), len(sizes))
        self.batches = [self._batch(np.arange(first, len(sizes), count)) for first in range(count)]

    def _batch(self, trees: Ints) -> _Batch:
        parts = np.array_split(trees, min(_JOBS_PER_BATCH, len(trees)))
        forests, uses = [*map(self.backbone.forest, parts)], self.backbone.uses
        seen = np.bincount(np.concatenate([forest.edges["rule"] for forest in forests]))
        rules = np.flatnonzero(seen)
        return _Batch(forests, rules, seen[rules] / uses[rules])

    def steps(self, model: Subcategories, rates: Iterable[float]) -> Iterator[None]:
        """Update the counts from one batch for each rate, pausing after each.

        At rate r, a batch moves its rules as far as r batches of its size would at rate 1.
        """
        weights, gradients = zero_rows(1, model.blocks)[0], zero_rows(_JOBS_PER_BATCH, model.blocks)
        grammar = model.blocks.grammar(weights)

        def e_step(job: int, forest: Forest) -> None:
            with passes(grammar, forest, gradients[job]):
                pass

        for step, rate in enumerate(rates):
            batch = self.batches[step % len(self.batches)]
            self.smoother.set_weights(model, weights)
            self._each(e_step, batch.forests)
            kept = (1 - batch.shares) ** rate
            factors = np.column_stack([kept, (1 - kept) / batch.shares]).astype(np.float32).ravel()
            kernel(blend_counts, "float32")(grammar, batch.rules, factors, gradients, model.counts)
            yield

    def log_likelihood(self, model: Subcategories) -> float:
        """Of all the trees, each summed over its subcategories."""
        grammar = self._grammar(model)

        def total(_: int, forest: Forest) -> float:
            with passes(grammar, forest) as done:
                return float(done.log_probs.sum())

        return sum(self._each(total, self._forests))

    def merge_losses(self, model: Subcategories) -> Floats:
        """For each pair of the last split, about the log likelihood that undoing it would lose."""
        grammar, (first, second) = self._grammar(model), model.uses[1:].reshape(-1, 2).T
        shares = first / (first + second).clip(min=1e-30)
        first_pair = model.blocks.first[model.blocks.rules[0]] // 2

        def losses(_: int, forest: Forest) -> Floats:
            sums, add = np.zeros(len(shares)), kernel(add_merge_losses, "float32")
            with passes(grammar, forest) as done:
                add(grammar, forest.edges, done.work, first_pair, shares, sums)
            return sums

        return np.asarray(np.sum(self._each(losses, self._forests), axis=0))

    @property
    def _forests(self) -> list[Forest]:
        return [forest for batch in self.batches for forest in batch.forests]

    def _grammar(self, model: Subcategories) -> BlockGrammar:
        weights = zero_rows(1, model.blocks)[0]
        self.smoother.set_weights(model, weights)
        return model.blocks.grammar(weights)

    def _each(self, work: Callable[[int, Forest], _Result], forests: list[Forest]) -> list[_Result]:
        def run(job: Chunk, _: object) -> _Result:
            return work(job.start, forests[job.start])

        jobs = [Chunk(at, at + 1, 1e-7 * len(each.edges), 0) for at, each in enumerate(forests)]
        return [*run_in_order(run, jobs, self._threads)]
