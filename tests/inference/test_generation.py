import math
from collections import Counter

import oracles
import prefix_oracles
import pytest
from hypothesis import assume, given, settings
from strategies import convergent_grammar, seeds

import pcfgkit as pk


def assert_frequency(count, draws, chance):
    assert abs(count - draws * chance) <= 5 * math.sqrt(draws * chance * abs(1 - chance)) + 3


@given(rng=seeds)
@settings(max_examples=25)
def test_frequencies_follow_the_weights(rng):
    grammar = convergent_grammar(rng)
    mass = float(prefix_oracles.masses(grammar)["S"])
    assume(mass)
    drawn = Counter(tuple(tree.leaves()) for tree in pk.sample(grammar, 3000))
    for words, count in drawn.most_common(4):
        assert_frequency(count, 3000, math.exp(oracles.log_prob(grammar, words)) / mass)


def test_a_grammar_that_tends_to_grow_gives_its_finite_trees():
    grammar = pk.Grammar.from_string("S -> S S [0.9] | 'a' [0.1]")
    drawn = Counter(map(str, pk.sample(grammar, 5000)))
    assert_frequency(drawn["(S a)"], 5000, 0.1 * 9)
    assert_frequency(drawn["(S (S a) (S a))"], 5000, 0.009 * 9)


def test_seeds_and_limits_on_a_critical_grammar():
    grammar = pk.Grammar.from_string("S -> S S [0.5] | 'a' [0.5]")
    trees = pk.sample(grammar, 300, seed=1, max_words=9)
    assert max(len(tree.leaves()) for tree in trees) == 9
    assert trees[:20] == pk.sample(grammar, 20, seed=1, max_words=9)
    assert trees[:20] != pk.sample(grammar, 20, seed=2, max_words=9)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("S -> S 'a' [0.9999999999] | 'a' [1e-10]", pk.LimitError, "--max-nodes"),
        ("S -> S 'a' [1]", pk.GrammarError, "no finite tree"),
        ("S -> S S [1] | 'a' [1]", pk.DivergenceError, "--normalize"),
    ],
)
def test_hopeless_grammars_are_refused(text, error, message):
    with pytest.raises(error, match=message):
        pk.sample(pk.Grammar.from_string(text))
