"""Fills one sentence's forest. Each function gives None if the sentence has no tree."""

import math
from collections.abc import Callable

import numpy as np

from pcfgkit.engines.batch import Batch, encode
from pcfgkit.engines.charts import prepare
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.precision import Range
from pcfgkit.engines.sparse.best import best_job, choices_of, log_weights
from pcfgkit.engines.sparse.forest import Forest
from pcfgkit.engines.sparse.plan import SparsePlan
from pcfgkit.model.arrays import Bools
from pcfgkit.runtime.threads import run_alone


def best_forest(compiled: Compiled, words: tuple[str, ...]) -> Forest | None:
    """An option weighs as its best tree."""
    layout, logs = compiled.best, log_weights(compiled.grammar)

    def fill(batch: Batch, stop: Bools) -> Forest:
        job = best_job(batch.tokens, batch.offsets, stop)
        return Forest(layout.plan, layout.arrays, layout.choices, logs, job)

    return _filled(fill, compiled, layout.plan, words)


def summed_forest(compiled: Compiled, words: tuple[str, ...]) -> Forest | None:
    """An option weighs as all of its trees."""
    layout, logs = compiled.sparse, log_weights(compiled.grammar)
    plan = layout.plan

    def fill(batch: Batch, stop: Bools) -> Forest:
        job, _ = prepare(plan.symbols, batch, np.zeros_like(batch.tokens), Range.WIDE, False, stop)
        choices = choices_of(plan, np.zeros(len(plan.splits.rule)), np.zeros(0, np.int64))
        return Forest(plan, layout.arrays(Range.WIDE), choices, logs, job)

    return _filled(fill, compiled, plan, words)


def _filled(
    fill: Callable[[Batch, Bools], Forest],
    compiled: Compiled,
    plan: SparsePlan,
    words: tuple[str, ...],
) -> Forest | None:
    batch = encode(compiled.grammar.table, [words]).batch
    if not len(batch.repeats):
        return None
    forest = run_alone(lambda stop: fill(batch, stop), float(plan.seconds(batch.lengths)[0]))
    return forest if forest.log_weight > -math.inf else None
