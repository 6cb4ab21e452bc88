"""Times Baum–Welch beside hmmlearn's `scaling` implementation."""

from functools import partial
from typing import NamedTuple

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from run import median_seconds
from threadpoolctl import threadpool_limits

import pcfgkit as pk

SEQUENCES, LENGTH, WORDS, ITERATIONS = 1000, 100, 40, 20


class Timings(NamedTuple):
    """Seconds per iteration of a whole run, which includes compiling.

    Both sides' words are numbered beforehand: hmmlearn takes numbers, and a `Corpus` keeps them.
    """

    states: int
    hmmlearn: float
    one_thread: float
    two_threads: float


def _hmmlearn(hmm: pk.Hmm, tokens: np.ndarray, iterations: int) -> CategoricalHMM:
    peer = CategoricalHMM(
        len(hmm.states), n_iter=iterations, tol=-np.inf, init_params="", implementation="scaling"
    )
    peer.startprob_, peer.transmat_ = hmm.start.copy(), hmm.transitions.copy()
    peer.emissionprob_ = hmm.emissions.copy()
    return peer.fit(tokens.reshape(-1, 1), [LENGTH] * SEQUENCES)


def timings(states: int, budget: float = 6.0) -> Timings:
    rng = np.random.default_rng(0)
    start, *transitions = rng.dirichlet(np.ones(states), states + 1)
    hmm = pk.Hmm(start, transitions, rng.dirichlet(np.ones(WORDS), states))
    tokens = rng.integers(WORDS, size=(SEQUENCES, LENGTH))
    corpus = pk.Corpus.of(tokens.astype(str).tolist())
    fit = partial(pk.baum_welch, hmm, corpus, tol=0)
    # The peer's iterations all cost the same, so it runs fewer of the slow ones.
    fewer = max(1, 2 * ITERATIONS // states)
    peer = partial(_hmmlearn, hmm, tokens, fewer)
    if not np.allclose(fit(iterations=fewer).hmm.transitions, peer().transmat_, 1e-9, 0):
        raise SystemExit("hmm: the transitions differ from hmmlearn's")
    ours = [partial(fit, iterations=ITERATIONS, threads=threads) for threads in (1, 2)]
    with threadpool_limits(1):
        theirs, one, two = median_seconds([peer, *ours], budget)
    return Timings(states, theirs / fewer, one / ITERATIONS, two / ITERATIONS)


def main() -> None:
    for states, peer, one, two in map(timings, (4, 16, 64)):
        print(
            f"{states} states: {SEQUENCES * LENGTH / one:,.0f} tokens/s, {peer / one:.1f}× "
            f"hmmlearn's {SEQUENCES * LENGTH / peer:,.0f}; two threads {one / two:.2f}×"
        )


if __name__ == "__main__":
    main()
