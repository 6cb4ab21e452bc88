"""Chomsky normal form gives each sentence the weight that the textbook's recurrence does."""

import math

import oracles
import pytest
from hypothesis import given, settings
from strategies import convergent_grammar, seeds, sentence_for

import pcfgkit as pk


def check_shape(grammar):
    children = {child for rule in grammar.rules for child in rule.children}
    for rule in grammar.rules:
        kinds = [child.is_word for child in rule.children]
        is_top = rule.parent == grammar.start and pk.Symbol(rule.parent) not in children
        assert kinds in ([True], [False, False]) or (is_top and not kinds), rule


@given(seeds)
@settings(max_examples=60)
def test_every_sentence_keeps_its_weight(rng):
    grammar = convergent_grammar(rng)
    if not pk.total_mass(grammar):
        with pytest.raises(pk.GrammarError, match="derives no sentence"):
            pk.to_cnf(grammar)
        return
    normal = pk.to_cnf(grammar)
    check_shape(normal)
    assert pk.to_cnf(normal) is normal
    assert pk.Grammar.from_string(normal.to_string()).rules == normal.rules
    assert len({*map(str, normal.rules)}) == len(normal.rules)
    for words in [], sentence_for(rng, grammar, 3), sentence_for(rng, grammar, 4):
        expected = oracles.log_prob(grammar, words)
        assert oracles.log_prob(normal, words) == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize(
    "text",
    [
        "S -> 'a' S 'b' [0.4] | [0.6]",
        "S -> S S [0.2] | S [0.1] | 'a' [0.3] | [0.4]",
        "S -> A B A 'c' [0.5] | A A [0.5]\nA -> B [0.5] | [0.5]\nB -> A [0.3] | 'a' [0.7]",
        "S -> E 'a' E [0.5] | S E [0.5]\nE -> E E [0.25] | [0.75]",
        "S -> A A [1]\nA -> [1]",
    ],
)
def test_a_normalised_grammar_stays_so(text):
    grammar = pk.Grammar.from_string(text)
    normal = pk.to_cnf(grammar)
    check_shape(normal)
    assert normal.is_normalized
    for words in "", "a", "ab", "aa", "ac", "aac":
        expected = oracles.log_prob(grammar, [*words])
        assert oracles.log_prob(normal, [*words]) == pytest.approx(expected, rel=1e-11)


def test_new_names_clash_with_no_symbol_and_can_be_saved():
    normal = pk.to_cnf(pk.Grammar.from_string("S -> X1 'X2' S | \nX1 -> 'S0' | S0\nS0 -> 'X3'"))
    assert {*normal.nonterminals} == {"S", "X1", "X4", "X5", "S1"}
    assert pk.Grammar.from_string(normal.to_string("lt"), "lt").rules == normal.rules


def test_a_word_of_only_useless_rules_does_not_become_unknown():
    grammar = pk.Grammar.from_string("S -> A [1]\nA -> '<unk1>' [1] | 'dead' [0]")
    normal = pk.Grammar.from_string(pk.to_cnf(grammar).to_string())
    assert pk.log_prob(normal, ["dead", "new"]).tolist() == [-math.inf, 0]


@pytest.mark.parametrize(
    ("text", "error", "cause"),
    [
        ("S -> A | 'a'\nA -> S", pk.DivergenceError, "unary cycles of S, A"),
        ("S -> 'a' E\nE -> E E |", pk.DivergenceError, "empty trees of E"),
        ("S -> A [1e-200]\nA -> 'a' [1e-200]", pk.LimitError, "S -> 'a' is out of a float's"),
        ("S -> A [1e200]\nA -> 'a' [1e200]", pk.LimitError, "S -> 'a' is out of a float's"),
    ],
)
def test_what_has_no_normal_form(text, error, cause):
    with pytest.raises(error, match=cause):
        pk.to_cnf(pk.Grammar.from_string(text))


def test_only_the_final_weights_need_fit_a_float():
    grammar = pk.Grammar.from_string("S -> A [1e-300]\nA -> B [1e-300]\nB -> 'a' [1e300]")
    assert pk.to_cnf(grammar).weights.tolist() == pytest.approx([1e-300], rel=1e-12, abs=0)
