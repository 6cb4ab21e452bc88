"""Runs a decoder on each distinct sentence, on threads."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

import numpy as np

from pcfgkit.engines.base import Costs
from pcfgkit.engines.batch import Batch, Encoded
from pcfgkit.inference.scores import Progress
from pcfgkit.model.arrays import Bools
from pcfgkit.runtime.threads import Chunk, chunks_of, run_in_order, thread_count

_Result = TypeVar("_Result")


def for_each_sentence(
    decode: Callable[[Batch, Bools], list[_Result | None]],
    layout: Costs,
    encoded: Encoded,
    outside: bool,
    threads: int | None,
    progress: Progress | None,
) -> list[_Result | None]:
    """A result per original sentence, with None for those that have unknown words."""

    def work(chunk: Chunk, stop: Bools) -> list[_Result | None]:
        return decode(encoded.batch.part(chunk.start, chunk.end), stop)

    return for_each_job(work, layout, encoded, outside, threads, progress)


def for_each_job(
    work: Callable[[Chunk, Bools], list[_Result | None]],
    layout: Costs,
    encoded: Encoded,
    outside: bool,
    threads: int | None,
    progress: Progress | None,
) -> list[_Result | None]:
    """The same, for a decoder that must know which of the batch's sentences it has."""
    chunks = chunks_of(layout, encoded.batch.lengths, outside)
    results: list[_Result | None] = []
    with closing(run_in_order(work, chunks, thread_count(threads), progress)) as parts:
        for part in parts:
            results += part
    results.append(None)
    return [results[place] for place in encoded.place.tolist()]


def one_at_a_time(
    decode: Callable[[Batch, Bools], _Result | None],
) -> Callable[[Batch, Bools], list[_Result | None]]:
    """For a decoder that needs the outside pass of each sentence apart, counted once."""

    def decode_all(batch: Batch, stop: Bools) -> list[_Result | None]:
        once = batch._replace(repeats=np.ones(len(batch.repeats)))
        return [decode(once.part(at, at + 1), stop) for at in range(len(once.repeats))]

    return decode_all
