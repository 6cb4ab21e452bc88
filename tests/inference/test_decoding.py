import itertools
import math
from collections import Counter

import oracles
import pytest
from cases import CASES, close_to, grammar_of, sentences_of
from hypothesis import given, settings
from scipy.stats import binomtest
from strategies import convergent_grammar, extreme_grammar, seeds, sentence_for
from tree_oracles import brackets_of, log_weight_of, unweighted_grammar

import pcfgkit as pk

LOOP = pk.Grammar.from_string("S -> S [0.25] | 'a' [0.75]")


def enumerated(rng, make):
    """A grammar, a sentence, and each of its trees' log weight and posterior."""
    while True:
        grammar = make(rng)
        words = sentence_for(rng, grammar)
        if oracles.is_refused(oracles.diverges(grammar), pk.log_prob, grammar, [words]):
            continue
        try:
            trees = oracles.all_trees(grammar, words)
        except oracles.InfinitelyAmbiguousError:
            continue
        total = sum(weight for _, weight, _ in trees)
        if 1 < len(trees) < 200 or (len(trees) < 2 and rng.random() < 0.05):
            return grammar, words, {t: (oracles.log(w), float(w / total)) for t, w, _ in trees}


both_ranges = pytest.mark.parametrize("make", [convergent_grammar, extreme_grammar])
few = settings(max_examples=25)


@both_ranges
@few
@given(rng=seeds)
def test_k_best_lists_every_tree_once_in_order(make, rng):
    grammar, words, trees = enumerated(rng, make)
    found = list(pk.k_best(grammar, words))
    assert Counter(tree for tree, _ in found) == Counter(list(trees))
    logs = [log for _, log in found]
    assert logs == close_to([trees[tree][0] for tree, _ in found])
    assert logs == sorted(logs, reverse=True)


@pytest.mark.parametrize("make", [convergent_grammar, unweighted_grammar])
@given(rng=seeds)
def test_k_best_with_cycles_starts_at_the_best_tree(make, rng):
    grammar = make(rng)
    words = sentence_for(rng, grammar)
    found = list(pk.k_best(grammar, words, 12))
    assert found[:1] == [parse for parse in pk.parse(grammar, [words]) if parse]
    assert len({tree for tree, _ in found}) == len(found)
    assert all(tree.leaves() == words for tree, _ in found)
    assert [log for _, log in found] == close_to([log_weight_of(grammar, t) for t, _ in found])


def test_k_best_misses_no_tree_of_a_cyclic_grammar():
    grammar = pk.Grammar.from_string("S -> S E [0.1] | E S [0.1] | 'a' [1]\nE -> E [0.1] | [0.5]")
    mass = math.fsum(math.exp(log) for _, log in pk.k_best(grammar, "a", 2000))
    assert mass == pytest.approx(1 / (1 - 0.2 * 0.5 / 0.9), rel=1e-5)


@both_ranges
@few
@given(rng=seeds)
def test_entropy(make, rng):
    grammar, words, trees = enumerated(rng, make)
    expected = -sum(p * math.log(p) for _, p in trees.values() if p) if trees else -math.inf
    assert pk.entropy(grammar, [words, words]).tolist() == close_to([expected] * 2)


def test_entropy_of_a_cycle_and_of_a_dense_grammar():
    assert pk.entropy(LOOP, ["a"])[0] == close_to(-math.log(0.25) / 3 - math.log(0.75))
    grammar = pk.random_grammar(["a b"], 4, 2)
    weights = [float(weight) for _, weight, _ in oracles.all_trees(grammar, ["a", "b"])]
    chances = [weight / sum(weights) for weight in weights]
    assert pk.entropy(grammar, ["a b"])[0] == close_to(-sum(p * math.log(p) for p in chances))


@both_ranges
@few
@given(rng=seeds)
def test_sample_frequencies(make, rng):
    grammar, words, trees = enumerated(rng, make)
    drawn = pk.sample_parses(grammar, words, 500, seed=1)
    assert len(drawn) == 500 * bool(trees)
    assert [log for _, log in drawn[:9]] == close_to([trees[tree][0] for tree, _ in drawn[:9]])
    counts = Counter(tree for tree, _ in drawn)
    assert set(counts) <= set(trees)
    for tree, (_, chance) in sorted(trees.items(), key=lambda each: -each[1][1])[:4]:
        assert binomtest(counts[tree], 500, max(chance, 1e-12)).pvalue > 1e-6


def test_samples_go_round_cycles_and_follow_the_seed():
    drawn = pk.sample_parses(LOOP, "a", 2000, seed=3)
    assert sum(len(list(tree.subtrees())) for tree, _ in drawn) == pytest.approx(8000 / 3, rel=0.05)
    assert drawn[:50] == pk.sample_parses(LOOP, "a", 50, seed=3) != pk.sample_parses(LOOP, "a", 50)


def with_every_word_tagged(grammar):
    """A bracket right above a bare word would read as a tag."""
    tags = {pk.Symbol(word, is_word=True): pk.Symbol(f"T{word}") for word in grammar.words}
    rules = [
        pk.Rule(rule.parent, tuple(tags.get(child, child) for child in rule.children), rule.weight)
        if len(rule.children) > 1
        else rule
        for rule in grammar.rules
    ]
    return pk.Grammar.from_rules(rules + [pk.Rule(tag.name, (word,)) for word, tag in tags.items()])


@both_ranges
@few
@given(rng=seeds)
def test_min_risk_beats_every_set_of_brackets(make, rng):
    grammar, words, trees = enumerated(rng, lambda rng: with_every_word_tagged(make(rng)))
    cost, chances = rng.choice([0, 0.1, 0.3, 0.5]), Counter()
    for tree, (_, chance) in trees.items():
        for bracket in brackets_of(tree):
            chances[bracket] += chance
    [found] = pk.min_risk_parse(grammar, [words], bracket_cost=cost)
    assert (found is None) == (not trees)
    if not found:
        return
    gains = Counter()
    for (_, *span), chance in chances.items():
        gains[tuple(span)] += max(chance - cost, 0)
    best = max(
        sum(gains[span] for span in spans)
        for size in range(len(gains) + 1)
        for spans in itertools.combinations(gains, size)
        if not any(a < c < b < d for a, b in spans for c, d in spans)
    )
    own = [chances[bracket] for bracket in brackets_of(found.tree)]
    assert (found.tree.label, found.tree.leaves()) == (grammar.start, words)
    assert [found.expected_correct, sum(own) - cost * len(own)] == close_to([sum(own), best])


def test_min_risk_gives_the_only_tree():
    grammar = pk.Grammar.from_string("S -> C 'x' A | 'z'\nA -> B\nB -> T T\nC -> A\nT -> 'y'")
    sentences = ["y y x y y", "z"]
    found = pk.min_risk_parse(grammar, sentences)
    assert [each.tree for each in found] == [each.tree for each in pk.parse(grammar, sentences)]


@pytest.mark.parametrize("name", ["deep-tree-1500", "tiny-beside-huge-short"])
def test_deep_trees_and_extreme_weights(name):
    [case] = (case for case in CASES if case["name"] == name)
    grammar, words = grammar_of(case), sentences_of(case)[0]
    [best] = pk.parse(grammar, [words])
    assert next(pk.k_best(grammar, words)) == best
    assert pk.sample_parses(grammar, words)[0].tree.leaves() == best.tree.leaves()
    assert pk.min_risk_parse(grammar, [words])[0].tree.leaves() == best.tree.leaves()


def test_unknown_words_and_bad_arguments():
    assert list(pk.k_best(LOOP, "b")) == pk.sample_parses(LOOP, "b") == []
    assert pk.min_risk_parse(LOOP, ["b", ""]) == pk.parse(LOOP, ["b", ""]) == [None, None]
    for call in (
        lambda: pk.k_best(LOOP, "a", -1),
        lambda: pk.sample_parses(LOOP, "a", seed=-1),
        lambda: pk.min_risk_parse(LOOP, ["a"], bracket_cost=math.nan),
    ):
        with pytest.raises(pk.UsageError):
            call()
