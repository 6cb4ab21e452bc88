"""Cuts a corpus into jobs, runs each exactly, and adds up their counts in one fixed order.

Jobs add up within a stretch, and then the stretches add up. A stretch can thus run anywhere, and
send back one array of counts. Neither cut depends on the threads, so neither do a result's bits.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from pcfgkit.engines.base import FORESTS, SPAN_VALUES, Cost, Engine, Gradient, Query, Result, Want
from pcfgkit.engines.choose import choose
from pcfgkit.engines.exact import exact
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.encoding import Encoded
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.threads import Chunk, run_in_order, thread_count

# Long enough to outweigh a job's overhead, short enough to share the work and to show progress.
_SHORTEST_JOB, _LONGEST_JOB, _JOBS = 3.5e-4, 2e-2, 4
# In seconds of the inside pass: long enough to outweigh a trip to a worker with a count per rule.
_SHORTEST_STRETCH, _PER_RULE, _LONGEST_STRETCH = 0.04, 2e-8, 2.0
_STRETCHES = 64
_MOST_SPAN_BYTES = 16 << 20

Progress = Callable[[float], None]
"""Called in the caller's thread with the fraction of the work that is done."""
_Answer = TypeVar("_Answer")


class ExpectedCounts(NamedTuple):
    counts: Floats
    """How often each of `grammar.rules` is expected to be used, over the sentences that parse."""
    log_probs: Floats
    """As `log_prob` gives them."""


class Executor(Protocol):
    """Where an E-step runs: on threads, on a cluster or on a GPU."""

    def counts(
        self, grammar: Grammar, batch: Batch, want: Want, progress: Progress | None, name: Hashable
    ) -> Iterable[ExpectedCounts]:
        """The results of consecutive runs of the batch's sentences.

        `want` is `TOTAL` for no counts, `RULE_COUNTS`, or `BEST_TREE` for those of the best trees.
        Sentences that will come again have a `name`, under which they may be kept.
        """


class Threads(NamedTuple):
    """The `Executor` on this machine. `layout` names an engine."""

    threads: int | None = None
    layout: str | None = None

    def counts(
        self, grammar: Grammar, batch: Batch, want: Want, progress: Progress | None, name: Hashable
    ) -> Iterable[ExpectedCounts]:
        query = Query(want)
        _, engine, cost = choose(grammar, batch, query, self.layout)
        jobs = jobs_of(cost, batch, query)

        def work(job: Chunk, stop: Bools) -> Result:
            return counted(grammar, engine, batch.part(job.start, job.end), query, stop)

        with closing(run_in_order(work, jobs, thread_count(self.threads), progress)) as results:
            for stretch in stretches_of(jobs, len(grammar.table)):
                yield subtotal(islice(results, len(stretch)), len(grammar.table) * bool(want))


def e_step(
    executor: Executor,
    grammar: Grammar,
    encoded: Encoded,
    want: Want,
    progress: Progress | None = None,
    name: Hashable = None,
) -> ExpectedCounts:
    parts = (
        part
        for number, (batch, own) in enumerate(_with_progress(encoded, progress))
        for part in executor.counts(grammar, batch, want, own, name and (name, number))
    )
    counts, log_probs = total(parts, len(grammar.table) * bool(want))
    return ExpectedCounts(counts, np.append(log_probs, -np.inf)[encoded.place])


def for_each(
    grammar: Grammar,
    encoded: Encoded,
    query: Query,
    read: Callable[[Result, Batch, Ints], Iterable[_Answer]],
    threads: int | None,
    progress: Progress | None = None,
    layout: str | None = None,
) -> list[_Answer | None]:
    """An answer for each original sentence, or None for one that `encoded` leaves out.

    `read` runs on the workers. It takes a job's result, its batch, and an original sentence for
    each of the batch's.
    """
    answers: list[_Answer | None] = []
    original = np.zeros(sum(len(batch.repeats) for batch in encoded.batches) + 1, np.int64)
    original[encoded.place] = np.arange(len(encoded.place))

    def answer(batch: Batch, own: Ints, progress: Progress | None) -> Iterator[list[_Answer]]:
        _, engine, cost = choose(grammar, batch, query, layout)

        def work(job: Chunk, stop: Bools) -> list[_Answer]:
            part = batch.part(job.start, job.end)
            result = exact(grammar, engine, part, query, stop)
            return [] if stop[0] else [*read(result, part, own[job.start : job.end])]

        return run_in_order(work, jobs_of(cost, batch, query), thread_count(threads), progress)

    for batch, own in _with_progress(encoded, progress):
        once = batch._replace(repeats=np.ones(len(batch.repeats)))
        with closing(answer(once, original[len(answers) :], own)) as parts:  # type: ignore[type-var]
            for part in parts:
                answers += part
    answers.append(None)
    return [answers[place] for place in encoded.place.tolist()]


def _with_progress(
    encoded: Encoded, progress: Progress | None
) -> Iterator[tuple[Batch, Progress | None]]:
    done, whole = 0, sum(len(batch.repeats) for batch in encoded.batches)
    for batch in encoded.batches:
        yield batch, share_of(progress, done, done + len(batch.repeats), whole)
        done += len(batch.repeats)


def share_of(progress: Progress | None, start: int, end: int, whole: int) -> Progress | None:
    """For the part of some work that goes from `start` to `end`."""
    return progress and (lambda fraction: progress((start + fraction * (end - start)) / whole))


def jobs_of(cost: Cost, batch: Batch, query: Query) -> list[Chunk]:
    lengths, elapsed = batch.lengths, np.zeros(len(batch.repeats) + 1)
    cost.seconds.cumsum(out=elapsed[1:])
    jobs, start, whole = [], 0, float(elapsed[-1])
    # Little work is cut evenly, since one job more than the threads would double the time.
    shortest = whole / 2 ** max(math.floor(math.log2(whole / _SHORTEST_JOB + 1e-9) + 0.5), 0)
    values_per_span = query.width and query.width * len(query.want & SPAN_VALUES)
    values_per_span += batch.weighs_spans * len(batch.span_labels)
    is_alone = query.want & FORESTS
    while start < len(lengths):
        # Jobs shrink towards the end, so that the threads finish together.
        share, length = (whole - elapsed[start]) / _JOBS, int(lengths[start])
        until = elapsed[start] + min(max(share, shortest), _LONGEST_JOB)
        wanted = max(int(elapsed.searchsorted(until)) - start, 1)
        span_bytes = (8 + 8 * query.wide) * values_per_span * (length + 1) ** 2
        wanted = min(wanted, _MOST_SPAN_BYTES // (span_bytes + 1) + 1)
        end = min(start + (1 if is_alone else cost.job_size(wanted, length)), len(lengths))
        memory = cost.memory(start, end) + span_bytes * (end - start)
        require_memory(memory, length)
        jobs.append(Chunk(start, end, float(elapsed[end] - elapsed[start]), memory))
        start = end
    return jobs


def stretches_of(jobs: Sequence[Chunk], rules: int) -> list[list[Chunk]]:
    """Runs of jobs, which shrink towards the end so that workers finish together."""
    left = sum(job.seconds for job in jobs)
    stretches: list[list[Chunk]] = []
    room = 0.0
    for job in jobs:
        if room <= 0:
            stretches.append([])
            room = min(left / _STRETCHES, _LONGEST_STRETCH)
            room = max(room, _SHORTEST_STRETCH + _PER_RULE * rules)
        stretches[-1].append(job)
        room -= job.seconds
        left -= job.seconds
    return stretches


def counted(grammar: Grammar, engine: Engine, batch: Batch, query: Query, stop: Bools) -> Result:
    """As `exact`, with any best trees as counts of their rules."""
    result = exact(grammar, engine, batch, query, stop)
    if result.trees and not stop[0]:
        codes, repeats = (
            np.concatenate(result.trees),
            batch.repeats.repeat([*map(len, result.trees)]),
        )
        is_rule = (codes >= 0) & (codes < len(grammar.table))
        return Result(result.log_probs, uses=[(codes[is_rule], repeats[is_rule])])
    return result


def subtotal(results: Iterable[Result], rules: int) -> ExpectedCounts:
    """Of one stretch's jobs. `rules` is 0 if counts are not wanted."""
    counts, log_probs = np.zeros(rules + 1), []  # The spare place is for leaves with no rule.
    gradients: dict[int, Gradient] = {}
    for result in results:
        log_probs.append(result.log_probs)
        for uses in result.uses:
            np.add.at(counts, *uses)
        if (own := result.gradient) and (
            held := gradients.setdefault(id(own.weights), own)
        ) is not own:
            np.add(held.values, own.values, out=held.values)
    for gradient in gradients.values():
        np.add.at(counts, *gradient.uses(gradient.values))
    return ExpectedCounts(counts[:-1], np.concatenate(log_probs))


def total(parts: Iterable[ExpectedCounts], rules: int) -> ExpectedCounts:
    """Of consecutive runs of sentences."""
    counts, log_probs = np.zeros(rules), [np.zeros(0)]
    for part in parts:
        counts += part.counts
        log_probs.append(part.log_probs)
    return ExpectedCounts(counts, np.concatenate(log_probs))
