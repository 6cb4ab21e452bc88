import math

import oracles
import pytest
from cases import cases_with, close_to, grammar_of, sentences_of
from hypothesis import given
from strategies import convergent_grammar, extreme_grammar, seeds, sentence_for
from tree_oracles import best_log_weight, log_weight_of, unweighted_grammar

import pcfgkit as pk


@cases_with("viterbi_log_prob")
def test_cases(case):
    parses = pk.parse(grammar_of(case), sentences_of(case))
    logs = [parse.log_prob if parse else -math.inf for parse in parses]
    assert logs == close_to(case["viterbi_log_prob"])
    if "viterbi" in case:
        assert [parse and str(parse.tree) for parse in parses] == case["viterbi"]


@pytest.mark.parametrize("make", [convergent_grammar, extreme_grammar, unweighted_grammar])
@given(rng=seeds)
def test_the_tree_has_the_best_weight(make, rng):
    grammar = make(rng)
    sentences = [sentence_for(rng, grammar) for _ in range(3)]
    if oracles.is_refused(oracles.best_diverges(grammar), pk.parse, grammar, sentences):
        return
    for words, parse in zip(sentences, pk.parse(grammar, sentences), strict=True):
        best = best_log_weight(grammar, words)
        assert (parse is None) == (best == -math.inf)
        if parse:
            assert (parse.tree.label, parse.tree.leaves()) == (grammar.start, words)
            assert [parse.log_prob, log_weight_of(grammar, parse.tree)] == close_to([best] * 2)


def test_a_dense_grammar_agrees_with_enumeration():
    grammar = pk.random_grammar(["a b c"], 2, 2)
    tree, weight, _ = max(oracles.all_trees(grammar, ["a", "b", "c"]), key=lambda each: each[1])
    assert pk.parse(grammar, ["a b c"]) == [(tree, close_to(oracles.log(weight)))]


def test_threads_and_repeats_change_nothing():
    grammar = pk.Grammar.from_string("S -> S S [0.5] | 'a' [0.5]")
    sentences = [["a"] * (n % 70) for n in range(150)] + [["b"]]
    one = pk.parse(grammar, sentences, threads=1)
    assert one == pk.parse(grammar, sentences, threads=3)
    assert [len(p.tree.leaves()) if p else 0 for p in one] == [n % 70 for n in range(150)] + [0]


@pytest.mark.parametrize("cycle", ["A -> B [2]\nB -> A [0.6]", "A -> A A [3] | [0.5]"])
def test_a_cycle_that_gains_weight_is_refused_only_if_a_tree_can_use_it(cycle):
    rules = f"\n{cycle}\nA -> 'a' [1]"
    assert pk.parse(pk.Grammar.from_string("S -> 'a' [1]" + rules), ["a"])[0].log_prob == 0
    with pytest.raises(pk.DivergenceError, match=r"A.* can gain weight"):
        pk.parse(pk.Grammar.from_string("S -> A [1]" + rules), ["a"])


def test_a_tree_of_exponential_size_is_refused():
    rules = [f"A{n} -> A{n + 1} A{n + 1}" for n in range(40)]
    with pytest.raises(pk.LimitError, match="nodes"):
        pk.parse(pk.Grammar.from_string("\n".join([*rules, "A40 ->"])), [""])
