"""The training schedule of Mark Johnson's `io`, on pcfgkit's E-step and M-steps."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcfgkit.errors import NoParseError
from pcfgkit.inference.scores import log_likelihood
from pcfgkit.learn import updates
from pcfgkit.learn.data import TrainingSet
from pcfgkit.learn.settings import temperature_at
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.grammar import Grammar


class Schedule(NamedTuple):
    tolerance: float
    prune_below: float
    longest: int
    least_iterations: int
    most_iterations: int
    first_temperature: float
    last_temperature: float
    anneal_steps: int
    first_jitter: float
    jitter: float
    variational: bool


class Row(NamedTuple):
    """An iteration. Pruned rules stay in the grammar with weight 0."""

    iteration: int
    temperature: float
    rule_count: int
    grammar: Grammar
    counts: Floats
    sentences: Ints  # Those short enough to be parsed.
    log_probs: Floats
    loss: float
    bits_per_token: float
    seconds: float


def run_schedule(
    grammar: Grammar, data: TrainingSet, schedule: Schedule, rng: np.random.Generator
) -> Iterator[Row]:
    update = updates.mean_field if schedule.variational else _relative_frequencies
    sentences = np.flatnonzero(data.lengths <= (schedule.longest or math.inf))
    is_kept = np.ones(len(grammar.table), bool)

    def jittered(weights: Floats, amount: float) -> Floats:
        return weights * (1 + amount * rng.random(len(weights))) if amount else weights

    def evaluate(iteration: int, temperature: float, current: Grammar) -> Row:
        started = time.process_time()
        counts, log_probs = data.run(current, "counts", sentences)
        if not np.isfinite(log_probs).any():
            raise NoParseError(
                f"no sentence parses in iteration {iteration} (with these -l, -p and -a): "
                + data.why_none_parses(grammar)
            )
        weights = data.weights[sentences]
        loss = 0.0 - log_likelihood(weights, log_probs)
        tokens = float(np.sum(weights * data.lengths[sentences] * np.isfinite(log_probs)))
        bits = loss / math.log(2) / tokens if tokens else 0.0
        seconds, kept = time.process_time() - started, int(is_kept.sum())
        return Row(
            iteration, temperature, kept, current, counts, sentences, log_probs, loss, bits, seconds
        )

    weights = jittered(update(grammar, grammar.weights), max(schedule.first_jitter, 0))
    row = evaluate(0, schedule.first_temperature, grammar.with_weights(weights))
    yield row
    while True:
        previous, iteration, temperature = row, row.iteration + 1, 1.0
        weights = update(grammar, (row.counts + grammar.pseudocounts) * is_kept)
        is_kept &= weights >= schedule.prune_below
        weights = _relative_frequencies(grammar, jittered(weights * is_kept, schedule.jitter))
        if iteration < schedule.anneal_steps:
            fraction = (iteration - 1) / (schedule.anneal_steps - 1)
            temperature = temperature_at(
                fraction, schedule.first_temperature, schedule.last_temperature
            )
        row = evaluate(
            iteration, temperature, updates.tempered(grammar.with_weights(weights), temperature)
        )
        yield row
        is_done = previous.loss - row.loss < schedule.tolerance * abs(row.loss) or row.loss == 0
        is_done |= 0 < schedule.most_iterations <= iteration
        if (
            is_done
            and row.rule_count == previous.rule_count
            and iteration >= schedule.least_iterations
        ):
            return


def _relative_frequencies(grammar: Grammar, counts: Floats) -> Floats:
    """Unlike `train`, `io` gives a parent with no count no weights."""
    return updates.most_likely(grammar.with_weights(np.zeros(len(counts))), counts)
