"""EM for a hidden Markov model given as arrays."""

import math
from collections.abc import Callable, Iterable
from typing import Any, Concatenate, NamedTuple, ParamSpec, cast

import numpy as np

from pcfgkit.inference.scores import log_likelihood
from pcfgkit.learn.em import train
from pcfgkit.learn.options import options_of
from pcfgkit.model.arrays import Floats
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.hmm import Hmm

_Options = ParamSpec("_Options")


class HmmFit(NamedTuple):
    hmm: Hmm
    log_likelihoods: list[float]
    """Over the sequences that the model can emit: before any step, then after each."""
    log_probs: Floats
    """Each sequence's, under `hmm`."""


def _for_hmm(
    trainer: Callable[Concatenate[Any, Any, _Options], object],
) -> Callable[Concatenate[Hmm, Iterable[Sentence], _Options], HmmFit]:
    """Tells type checkers that the first two parameters are not `train`'s."""
    return cast(Any, trainer)  # type: ignore[no-any-return]


@options_of(_for_hmm(train))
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
