import json
import subprocess
import sys

import numpy as np
import pytest
from cases import CASES, close_to, grammar_of, sentences_of
from hmmlearn.hmm import CategoricalHMM
from numpy.testing import assert_allclose, assert_array_equal

import pcfgkit as pk


def random_hmm(states, words=7):
    rng = np.random.default_rng(states)
    start, *transitions = rng.dirichlet(np.ones(states), states + 1)
    return pk.Hmm(start, transitions, rng.dirichlet(np.ones(words), states))


def random_sequences(lengths, words=7):
    """As words, and as hmmlearn takes them."""
    tokens = np.random.default_rng(0).integers(words, size=sum(lengths))
    parts = np.split(tokens.astype(str), np.cumsum(lengths)[:-1])
    return [part.tolist() for part in parts], (tokens[:, None], lengths)


def peer_of(hmm, iterations=1):
    peer = CategoricalHMM(
        len(hmm.states), n_iter=iterations, tol=-np.inf, init_params="", implementation="scaling"
    )
    peer.startprob_, peer.transmat_ = hmm.start.copy(), hmm.transitions.copy()
    peer.emissionprob_ = hmm.emissions.copy()
    return peer


def assert_same_arrays(hmm, peer):
    assert_allclose(hmm.start, peer.startprob_, rtol=1e-9)
    assert_allclose(hmm.transitions, peer.transmat_, rtol=1e-9)
    assert_allclose(hmm.emissions, peer.emissionprob_, rtol=1e-9)


@pytest.mark.parametrize("lengths", [[3000], [1, 1, 1, *range(1, 60)]], ids=["one", "many"])
@pytest.mark.parametrize("states", [1, 3, 7, 10, 17])
def test_likelihoods_posteriors_and_steps_match_hmmlearn(states, lengths):
    hmm, (sequences, data) = random_hmm(states), random_sequences(lengths)
    peer, grammar = peer_of(hmm, 5), hmm.to_grammar()
    assert pk.log_prob(grammar, sequences).sum() == close_to(peer.score(*data))
    names, posteriors = pk.state_posteriors(grammar, sequences)
    assert names == hmm.states
    assert_allclose(np.concatenate(posteriors), peer.predict_proba(*data), rtol=1e-9)
    fit = pk.baum_welch(hmm, sequences, iterations=5, tol=0)
    assert_same_arrays(fit.hmm, peer.fit(*data))
    assert fit.log_likelihoods == close_to([*peer.monitor_.history, peer.score(*data)])


def test_a_saved_trainable_grammar_takes_hmmlearns_steps():
    hmm, (sequences, data) = random_hmm(3), random_sequences([20] * 5)
    grammar = pk.Grammar.from_string(hmm.to_grammar(trainable=True).to_string())
    learnt = pk.to_hmm(pk.train(grammar, sequences, iterations=3, tol=0).grammar)
    doubled = pk.Hmm(learnt.start, 2 * learnt.transitions, learnt.emissions)
    assert_same_arrays(doubled, peer_of(hmm, 3).fit(*data))


def test_a_million_tokens_train_as_in_hmmlearn():
    hmm, (sequences, data) = random_hmm(3), random_sequences([1_000_000])
    fit = pk.baum_welch(hmm, sequences, iterations=2, tol=0)
    assert_same_arrays(fit.hmm, peer_of(hmm, 2).fit(*data))


def test_a_million_tokens_train_on_the_command_line(tmp_path):
    (tmp_path / "coin.pcfg").write_text("S -> S 'h' [0.5] | S 't' [0.4] | [0.1]")
    (tmp_path / "tosses.txt").write_text("h t t t " * 250_000)
    words = [
        "-m",
        "pcfgkit",
        "train",
        "tosses.txt",
        "-g",
        "coin.pcfg",
        "-o",
        "out.pcfg",
        "--iterations",
        "1",
        "--json",
    ]
    run = subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, check=True)
    counts = np.array([250_000, 750_000, 1])
    assert_allclose(pk.Grammar.load(tmp_path / "out.pcfg").weights, counts / 1_000_001, rtol=1e-9)
    last = json.loads(run.stdout.splitlines()[-1])
    assert last["log_likelihood"] == close_to(counts @ np.log(counts / 1_000_001))


def test_the_ice_cream_grammar_converts_and_learns_its_ends():
    [case] = (case for case in CASES if case["name"] == "ice-cream-hmm")
    hmm, expected = pk.to_hmm(grammar_of(case)), case["em_log_likelihood"]
    assert (hmm.states, hmm.words) == (("C", "H"), ("1", "2", "3"))
    assert_allclose(hmm.transitions, [[0.8, 0.1], [0.1, 0.8]])
    assert_allclose(hmm.end, [0.1, 0.1])
    fit = pk.baum_welch(hmm, sentences_of(case), iterations=len(expected) - 1, tol=0)
    assert fit.log_likelihoods == close_to(expected)


def test_a_round_trip_through_text_keeps_the_arrays():
    plain = random_hmm(3)
    names = ("Start", "X", "AfterX")
    hmm = pk.Hmm(plain.start, plain.transitions, plain.emissions, states=names)
    back = pk.to_hmm(pk.Grammar.from_string(hmm.to_grammar().to_string()))
    assert (back.states, back.words, back.end) == (names, hmm.words, None)
    assert_same_arrays(back, peer_of(hmm))


def test_threads_do_not_change_a_bit():
    grammar, (sequences, _) = random_hmm(9).to_grammar(), random_sequences([*range(1, 600)])
    one, three = (pk.expected_counts(grammar, sequences, threads=n) for n in (1, 3))
    assert_array_equal(one.counts, three.counts)
    assert_array_equal(one.log_probs, three.log_probs)


def test_a_sequence_without_a_parse_has_no_posteriors():
    grammar = pk.Hmm([1], [[1]], [[1, 0]]).to_grammar()
    found = pk.state_posteriors(grammar, ["0 1", "0 x", "", "0 0"]).posteriors
    assert [rows.tolist() for rows in found] == [[[0], [0]], [[0], [0]], [], [[1], [1]]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pk.Hmm([1, 0], [[1]], [[1]]), r"start has shape \(2,\)"),
        (lambda: pk.Hmm([1], [[1]], [1]), "a row per state"),
        (lambda: pk.Hmm([1], [[1], [1, 2]], [[1]]), "transitions is not an array"),
        (lambda: pk.Hmm([1], [[1]], [[1, -2]]), r"emissions\[0, 1\] is -2"),
        (lambda: pk.Hmm([1], [[1]], [[1, 1]], words="aa"), "1 of them distinct"),
        (lambda: pk.baum_welch(random_hmm(2), ["x"]), "none of the 1"),
        (lambda: pk.to_hmm(pk.Grammar.from_string("S -> S S | 'a'")), "not left- or right"),
        (lambda: pk.to_hmm(pk.Grammar.from_string("S -> S [1]")), "derives no words"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(pk.PcfgError, match=message):
        call()
