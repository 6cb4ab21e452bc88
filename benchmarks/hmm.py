"""The hmm rows: Baum–Welch beside hmmlearn's `scaling` implementation."""

from argparse import Namespace
from functools import partial
from types import ModuleType

import numpy as np
import peers
from measure import Ours, check_close
from table import Result

import pcfgkit as pk

SEQUENCES, LENGTH, WORDS, ITERATIONS = 1000, 100, 40, 20


def _hmmlearn(module: ModuleType, hmm: pk.Hmm, tokens: np.ndarray, iterations: int) -> np.ndarray:
    """The transitions that it learns."""
    peer = module.CategoricalHMM(
        len(hmm.states), n_iter=iterations, tol=-np.inf, init_params="", implementation="scaling"
    )
    peer.startprob_, peer.transmat_ = hmm.start.copy(), hmm.transitions.copy()
    peer.emissionprob_ = hmm.emissions.copy()
    return peer.fit(tokens.reshape(-1, 1), [LENGTH] * SEQUENCES).transmat_


def row(options: Namespace, states: int) -> Result:
    """Whole runs, which include compiling the grammar.

    Both sides' words are numbered beforehand: hmmlearn takes numbers, and a `Corpus` keeps them.
    """
    rng = np.random.default_rng(0)
    start, *transitions = rng.dirichlet(np.ones(states), states + 1)
    hmm = pk.Hmm(start, transitions, rng.dirichlet(np.ones(WORDS), states))
    tokens = rng.integers(WORDS, size=(SEQUENCES, LENGTH))
    corpus = pk.Corpus.of(tokens.astype(str).tolist())

    def fit(threads: int, iterations: int = ITERATIONS) -> np.ndarray:
        found = pk.baum_welch(hmm, corpus, iterations=iterations, tol=0, threads=threads)
        return found.hmm.transitions

    ours = Ours(fit, tokens.size * ITERATIONS, "tokens")
    # The peer's iterations all cost the same, so it runs fewer of the slow ones.
    fewer = max(1, 2 * ITERATIONS // states)
    module = peers.installed("hmmlearn.hmm")
    peer = module and partial(_hmmlearn, module, hmm, tokens, fewer)
    if peer:
        check_close("hmmlearn", fit(1, fewer), peer(), 1e-9)
    [seconds] = ours.race(options.seconds, peer)
    return ours.beside("hmmlearn", seconds and seconds * ITERATIONS / fewer)
