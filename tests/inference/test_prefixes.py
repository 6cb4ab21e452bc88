import copy
import math
import random

import numpy as np
import oracles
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


def random_start(size, branching):
    """Every symbol has two children with probability `branching`, and otherwise a word."""
    grammar = pk.random_grammar(["a b c"], size, 0)
    table = grammar.table
    kinds = table.parents * 2 + (table.lengths == 2)
    shares = np.where(table.lengths == 2, branching, 1 - branching)
    shares[table.parents == grammar.start_index] = 1
    return grammar.with_weights(
        shares * grammar.weights / np.bincount(kinds, grammar.weights)[kinds]
    )


@pytest.mark.parametrize("branching", [0.3, 0.5 - 1e-9, 0.5, 0.5 + 1e-5, 0.9])
def test_mass_around_the_critical_point(branching):
    expected = min(1, (1 - branching) / branching)
    assert pk.total_mass(random_start(20, branching)) == close_to(expected)


@pytest.mark.parametrize(
    ("text", "mass"),
    [
        ("S -> S S S [0.3333333333333333] | 'a' [0.6666666666666666]", 1),
        ("S -> S S [0.25] | 'a' [1]", 2),
        ("S -> S S [0.5] | 'a' [0.499999999999]", 1 - math.sqrt(1 - 2 * 0.499999999999)),
        ("S -> S 'a' [1] | 'b' [1e-20]", math.inf),
        ("S -> S S [0.25] | 'a' [1.000001]", math.inf),
    ],
)
def test_mass_where_rounding_matters(text, mass):
    assert pk.total_mass(pk.Grammar.from_string(text)) == close_to(mass, 1e-13)


def sums_to_one(following):
    return math.fsum([*following.probs, following.end]) == close_to(1)


@given(rng=seeds)
def test_next_words_are_ratios_of_prefixes_and_sum_to_one(rng):
    grammar = convergent_grammar(rng)
    if rng.random() < 0.5:
        grammar = grammar.normalized()
    if oracles.is_refused(oracles.mass_diverges(grammar), pk.Prefix, grammar):
        return
    state, words = pk.Prefix(grammar), sentence_for(rng, grammar)
    for length in range(len(words) + 1):
        following = state.next_words()
        if state.log_prob == -math.inf:
            assert following.most_likely() == []
            assert state.push("a") is None
            break
        assert sums_to_one(following)
        longer = [pk.prefix_log_probs(grammar, [*state.words, word])[-1] for word in grammar.words]
        assert (following.log_probs + state.log_prob).tolist() == close_to(longer)
        assert state.sentence_log_prob == close_to(pk.log_prob(grammar, [state.words])[0])
        if length < len(words):
            assert 2 ** -state.push(words[length]) == close_to(following.prob(words[length]))


def test_forks_are_independent_as_they_outgrow_their_memory():
    grammar = pk.Grammar.from_string(
        "S -> S S [0.2] | S T E S [0.1] | 'a' [0.4] | T [0.3]\n"
        "T -> 'b' [0.5] | 'c' [0.5]\nE -> 'a' [0.5] | [0.5]"
    )
    rng, states = random.Random(0), [pk.Prefix(grammar)]
    for _ in range(90):
        states.append(rng.choice([pk.Prefix.fork, copy.copy, copy.deepcopy])(states[-1]))
        states[-1].push(rng.choice("abc"))
        rng.choice(states).push(rng.choice("abc"))
    for state in states:
        assert state.log_prob == close_to(pk.prefix_log_probs(grammar, state.words)[-1])
        assert sums_to_one(state.next_words())


def test_surprisal_adds_up_to_each_sentence_whatever_the_threads():
    rng = random.Random(1)
    grammar = random_start(5, 0.7)
    sentences = [rng.choices("abc", k=rng.randint(1, 30)) for _ in range(200)]
    rows = pk.surprisal(grammar, sentences, threads=1)
    assert rows == pk.surprisal(grammar, sentences, threads=3)
    bits = np.bincount([row.line - 1 for row in rows], [row.surprisal for row in rows])
    expected = (math.log(3 / 7) - pk.log_prob(grammar, sentences)) / math.log(2)
    assert bits == pytest.approx(expected, rel=1e-10)


def test_a_treebank_grammar_predicts_a_whole_distribution(data):
    trees = list(pk.read_trees(data / "gum" / "dev.ptb"))
    grammar, words = (
        pk.extract(trees, plain=True),
        max((tree.leaves() for tree in trees[:50]), key=len),
    )
    state, logs = pk.Prefix(grammar), pk.prefix_log_probs(grammar, words)
    for word, log in zip(words, logs, strict=True):
        state.push(word)
        assert state.log_prob == close_to(log)
        assert sums_to_one(state.next_words())
