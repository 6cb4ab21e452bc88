"""Sentence probabilities, expected counts and perplexity."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Want
from pcfgkit.engines.executor import ExpectedCounts, Progress, Threads, e_step
from pcfgkit.errors import UsageError
from pcfgkit.formats.scratch import lengths_of
from pcfgkit.inference.blank_lines import check_blank_lines
from pcfgkit.model.arrays import Floats
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar


class Perplexity(NamedTuple):
    value: float | None
    """Per word of the sentences that parse, or None if they have no words."""
    log_likelihood: float
    parsed: int
    sentences: int
    words: float


@takes_grammar
def log_prob(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    layout: str | None = None,
    progress: Progress | None = None,
) -> Floats:
    """The natural log of the total weight of each sentence's trees; -inf if it has none."""
    check_blank_lines(grammar, sentences)
    encoded = encode(grammar.table, sentences)
    return e_step(Threads(threads, layout), grammar, encoded, Want.TOTAL, progress).log_probs


@takes_grammar
def expected_counts(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    layout: str | None = None,
    progress: Progress | None = None,
) -> ExpectedCounts:
    """The E-step: each rule's uses, averaged over each sentence's trees by their weights."""
    check_blank_lines(grammar, sentences)
    encoded = encode(grammar.table, sentences)
    return e_step(Threads(threads, layout), grammar, encoded, Want.RULE_COUNTS, progress)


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
