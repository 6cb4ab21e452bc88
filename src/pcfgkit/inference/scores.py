"""Sentence probabilities, expected counts and perplexity."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.batch import Encoded, encode
from pcfgkit.engines.choose import Compiled, LayoutName
from pcfgkit.engines.exact import Shard, evaluate
from pcfgkit.errors import UsageError
from pcfgkit.formats.scratch import lengths_of
from pcfgkit.inference.annotated import AnnotatedCorpus, refuse_layout
from pcfgkit.inference.blank_lines import check_blank_lines
from pcfgkit.inference.subtotals import ExpectedCounts as ExpectedCounts
from pcfgkit.inference.subtotals import stretches_of, subtotal, total
from pcfgkit.model.arrays import Bools, Floats
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.threads import Chunk, chunks_of, run_in_order, thread_count

Progress = Callable[[float], None]
"""Called in the caller's thread with the fraction of the work that is done."""


class Perplexity(NamedTuple):
    value: float | None
    """Per word of the sentences that parse, or None if they have no words."""
    log_likelihood: float
    parsed: int
    sentences: int
    words: float


def log_prob(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    layout: LayoutName | None = None,
    progress: Progress | None = None,
) -> Floats:
    """The natural log of the total weight of each sentence's trees; -inf if it has none."""
    check_blank_lines(grammar, sentences)
    if isinstance(sentences, AnnotatedCorpus):
        refuse_layout(layout)
        return sentences.prepared(grammar, threads, progress).run(grammar, "inside").log_probs
    encoded = encode(grammar.table, sentences)
    return sweep(grammar, encoded, False, threads, layout, progress).log_probs


def expected_counts(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    layout: LayoutName | None = None,
    progress: Progress | None = None,
) -> ExpectedCounts:
    """The E-step: each rule's uses, averaged over each sentence's trees by their weights."""
    check_blank_lines(grammar, sentences)
    if isinstance(sentences, AnnotatedCorpus):
        refuse_layout(layout)
        return sentences.prepared(grammar, threads, progress).run(grammar, "counts")
    return sweep(grammar, encode(grammar.table, sentences), True, threads, layout, progress)


def sweep(
    grammar: Grammar,
    encoded: Encoded,
    outside: bool,
    threads: int | None,
    layout_name: LayoutName | None,
    progress: Progress | None,
) -> ExpectedCounts:
    """Run the inside pass on every sentence, and the outside pass if counts are wanted."""
    compiled, batch = Compiled.of(grammar), encoded.batch
    layout = compiled.layout(layout_name)
    chunks = chunks_of(layout, batch.lengths, outside)

    def work(chunk: Chunk, stop: Bools) -> Shard:
        return evaluate(compiled, layout, batch.part(chunk.start, chunk.end), outside, stop)

    rules, stretches = len(grammar.table) * outside, stretches_of(chunks, len(grammar.table))
    with closing(run_in_order(work, chunks, thread_count(threads), progress)) as shards:
        parts = (subtotal(layout, islice(shards, len(jobs)), rules) for jobs in stretches)
        return total(parts, rules, encoded.place)


def log_likelihood(weights: Floats, log_probs: Floats) -> float:
    """The sum over the sentences that parse, each times its weight."""
    parses = np.isfinite(log_probs)
    return math.fsum((np.asarray(log_probs)[parses] * weights[parses]).tolist())


def perplexity(
    sentences: Iterable[Sentence], log_probs: Floats, *, end_token: bool = False
) -> Perplexity:
    """Perplexity per word over the sentences that parse, with one more word each if `end_token`."""
    corpus = Corpus.of(sentences)
    lengths = lengths_of(corpus.sentences) + end_token
    if len(lengths) != len(log_probs):
        raise UsageError(
            f"got {len(log_probs)} log probabilities for {len(lengths)} sentences; give one each"
        )
    parses = np.isfinite(log_probs)
    total, words = (
        log_likelihood(corpus.weights, log_probs),
        float((lengths * corpus.weights)[parses].sum()),
    )
    with np.errstate(over="ignore"):
        value = float(np.exp(-total / words)) if words else None
    return Perplexity(value, total, int(parses.sum()), len(lengths), words)
