"""EM on a hidden Markov model's arrays, which can leave the sequences' lengths unmodelled."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcfgkit.errors import NoParseError, UsageError
from pcfgkit.inference.encoding import encode
from pcfgkit.inference.scores import Progress, log_likelihood, sweep
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.hmm import Hmm


class HmmFit(NamedTuple):
    hmm: Hmm
    log_likelihoods: list[float]
    """Over the sequences that the model can emit: before any step, then after each."""
    log_probs: Floats
    """Each sequence's, under `hmm`."""


def baum_welch(
    hmm: Hmm,
    sequences: Iterable[Sentence],
    *,
    iterations: int = 100,
    tol: float = 1e-6,
    threads: int | None = None,
    progress: Progress | None = None,
) -> HmmFit:
    """As `train` on the model's grammar, except that an `end` of None is not learnt."""
    if iterations < 0 or not tol >= 0:
        raise UsageError(f"got iterations={iterations} and tol={tol}; both must be 0 or more")
    grammar, corpus = hmm.to_grammar(), Corpus.of(sequences)
    encoded, repeats, parents = encode(grammar.table, corpus), corpus.weights, grammar.table.parents
    is_learnt = (grammar.table.lengths > 0) | (hmm.end is not None)
    history: list[float] = []
    counts = grammar.weights  # So the first round only normalises.
    for iteration in range(iterations + 1):
        totals = sum_by(parents, counts * is_learnt, len(grammar.nonterminals))[parents]
        weights = np.divide(counts, totals, grammar.weights.copy(), where=is_learnt & (totals > 0))
        grammar = grammar.with_weights(weights)
        counts, log_probs = sweep(grammar, encoded, iteration < iterations, threads, None, progress)
        if not np.isfinite(log_probs).any():
            raise NoParseError(
                f"the model can emit none of the {len(corpus):,} sequences; "
                f"spell their words as it does, such as {hmm.words[0]!r}, and check its zeros"
            )
        history.append(log_likelihood(repeats, log_probs))
        if tol and iteration and history[-1] - history[-2] <= tol * abs(history[-1]):
            break
    return HmmFit(hmm.with_weights(grammar.weights), history, log_probs)
