"""EM for a hidden Markov model given as arrays."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pcfgkit.inference.scores import log_likelihood
from pcfgkit.learn.em import train
from pcfgkit.model.arrays import Floats
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.hmm import Hmm


class HmmFit(NamedTuple):
    hmm: Hmm
    log_likelihoods: list[float]
    """Over the sequences that the model can emit: before any step, then after each."""
    log_probs: Floats
    """Each sequence's, under `hmm`."""


def baum_welch(hmm: Hmm, sequences: Iterable[Sentence], **options: Any) -> HmmFit:
    """`train`, with any of its options, on a model's arrays. An `end` of None stays None."""
    corpus = Corpus.of(sequences)
    fit = train(hmm.to_grammar(trainable=True), corpus, **options)
    if hmm.end is not None:
        return HmmFit(hmm.with_weights(fit.grammar.weights), fit.log_likelihoods, fit.log_probs)
    # Undo the halves with which the grammar stops or goes on after each word.
    learnt = hmm.with_weights(fit.grammar.weights, transition_scale=2)
    halves = math.log(2) * np.array([len(words) for words in corpus])
    lost = log_likelihood(corpus.weights, np.where(np.isfinite(fit.log_probs), halves, -np.inf))
    return HmmFit(learnt, [each + lost for each in fit.log_likelihoods], fit.log_probs + halves)
