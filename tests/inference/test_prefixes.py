import math

import numpy as np
import prefix_oracles
import pytest
from cases import cases_with, close_to, grammar_of, sentences_of
from hypothesis import given, settings
from strategies import convergent_grammar, seeds, sentence_for

import pcfgkit as pk


@cases_with("prefix_log_prob")
def test_cases_give_their_prefixes(case):
    grammar = grammar_of(case)
    for words, expected in zip(sentences_of(case), case["prefix_log_prob"], strict=True):
        assert pk.prefix_log_probs(grammar, words).tolist() == close_to(expected)


@cases_with("total_mass")
def test_cases_give_their_total_mass(case):
    assert pk.total_mass(grammar_of(case)) == close_to(case["total_mass"])


@given(rng=seeds)
@settings(max_examples=60)
def test_prefixes_and_mass_agree_with_plain_iteration(rng):
    grammar = convergent_grammar(rng)
    if rng.random() < 0.5:
        scales = [10 ** rng.choice([0, rng.uniform(-300, 0)]) for _ in grammar.weights]
        grammar = grammar.with_weights(grammar.weights * scales)
    words = sentence_for(rng, grammar, longest=4)
    expected = [prefix_oracles.prefix_log_prob(grammar, words[: n + 1]) for n in range(len(words))]
    assert pk.prefix_log_probs(grammar, words).tolist() == close_to(expected)
    mass = float(prefix_oracles.masses(grammar)["S"])
    assert pk.total_mass(grammar) == pytest.approx(mass, rel=1e-12, abs=1e-300)


def test_a_long_sentence_stays_exact():
    grammar = pk.Grammar.from_string("S -> 'a' S [1e-30] | 'a' [1e-30] | 'b' [1]")
    expected = math.log(1e-30) * np.arange(1, 301)
    assert pk.prefix_log_probs(grammar, ["a"] * 300) == pytest.approx(expected + math.log(2))


def test_infinite_mass_is_refused_only_where_a_tree_uses_it():
    grammar = pk.Grammar.from_string("S -> 'a' [1] | X Y [1]\nX -> X X [1] | 'a' [1]\nY -> Y [1]")
    assert pk.total_mass(grammar) == 1
    assert pk.prefix_log_probs(grammar, "a a").tolist() == [0, -math.inf]
    assert pk.total_mass(grammar.with_start("X")) == math.inf
    with pytest.raises(pk.DivergenceError, match=r"trees of X have infinite.*--normalize"):
        pk.prefix_log_probs(grammar.with_start("X"), "a")
