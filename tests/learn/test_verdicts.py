"""When a run says that it fell or converged, and what it refuses."""

from itertools import pairwise

import numpy as np
import pytest

import pcfgkit as pk
from pcfgkit.learn import trainer, updates

GRAMMAR = pk.Grammar.from_string("""
    S -> S S [0.2] | S T [0.15] | 'a' [0.4] | 'b' [0.25]
    T -> T S [0.3] | 'a' [0.1] | 'b' [0.6]
""")
SENTENCES = ["a b", "b", "a b b a", "b b a", "a a b b", "b a"]
COIN = pk.Grammar.from_string("S -> 'h' [0.5] | 't' [0.5]")


def test_a_rule_that_a_negative_prior_removes_is_no_fall():
    fits = list(pk.train_steps(GRAMMAR, SENTENCES, prior=-0.3))
    assert any(later < earlier - 0.1 for earlier, later in pairwise(fits[-1].objectives))
    assert not any(fit.fell for fit in fits)
    assert fits[-1].converged


def test_a_sentence_of_count_0_may_be_lost():
    corpus = pk.Corpus((("h",), ("t",)), [1, 2], [1, 0])
    fit = pk.train(COIN, corpus, iterations=1)
    assert (fit.unparsed, fit.fell) == ((2,), False)


def test_rounding_under_a_strong_prior_is_no_fall():
    fits = pk.train_steps(GRAMMAR, SENTENCES, method="vb", prior=1e5, tol=0, iterations=8)
    assert not any(fit.fell for fit in fits)


def test_an_extrapolation_that_gains_nothing_is_not_convergence(monkeypatch):
    monkeypatch.setattr(trainer, "extrapolate", lambda _, previous: previous)
    plain, fit = (pk.train(GRAMMAR, SENTENCES, iterations=6, accelerate=on) for on in (False, True))
    assert fit.log_likelihoods == pytest.approx(plain.log_likelihoods)


def test_losing_all_held_out_text_returns_the_best_iteration():
    grammar = pk.Grammar.from_string(
        "S -> A [0.7] | B [0.3]\nA -> 'a' [1]\nB -> 'a' [.5] | 'b' [.5]"
    )
    grammar = grammar.with_constraints(frozen=[False, False, True, True, True])
    *_, last = pk.train_steps(grammar, ["a"] * 9, heldout=["b"], prior=-0.5)
    assert (last.rank[0], last.best.iterations) == (0, 1)


def test_a_prior_on_a_rule_that_frozen_ones_shut_out_still_converges():
    grammar = pk.Grammar.from_string("S -> T [1 frozen] | 'x' [0]\nT -> 'h' [0.5] | 't' [0.5]")
    fit = pk.train(grammar, ["h"], prior=1)
    assert fit.converged
    assert fit.objectives[-1] == pytest.approx(np.log(2 / 3 * 2 / 3 * 1 / 3))


def test_numpy_settings_resume_as_pythons(tmp_path):
    pk.train(COIN, ["h"], seed=np.int64(3), prior=np.float32(0.5), checkpoint=tmp_path)
    assert next(pk.train_steps(COIN, ["h"], seed=3, prior=0.5, checkpoint=tmp_path)).iterations


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iterations": None}, "iterations is None"),
        ({"seed": 1.5}, "whole number"),
        ({"prior": [1, 2]}, "use a number"),
        ({"prior": 1e308}, "prior is"),
        ({"heldout": []}, "no held-out sentences"),
        ({"temperature": 1e-4}, "nearer 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(pk.PcfgError, match=message):
        pk.train(COIN, ["h"], **options)


@pytest.mark.parametrize("small", [1e-3, 1e-6, 1e-9, 0])
def test_ties_are_exact_when_a_parent_is_barely_full(small):
    grammar = pk.Grammar.from_string("""
        A -> 'x' [0.5 tie=x] | 'y' [0.5 tie=y]
        B -> 'x' [0.4 tie=x] | 'y' [0.4 tie=y] | 'z' [0.2]
    """)
    counts = np.array([3, 1, 0, 0, small])
    x, y, z = np.array([3, 1, small]) / counts.sum()
    assert updates.most_likely(grammar, counts) == pytest.approx([x, y, x, y, z], abs=1e-12)


def test_a_tie_adds_its_negative_pseudocounts_before_clipping():
    grammar = pk.Grammar.from_string("S -> 'x' [0.3 tie=t] | 'y' [0.3 tie=t] | 'z' [0.4]")
    found = updates.most_likely(grammar, np.array([3.0, -1, 2]))
    assert found == pytest.approx([0.25, 0.25, 0.5])
