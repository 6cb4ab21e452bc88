"""What a sentence says beside its words reaches every function."""

import inspect
import math

import numpy as np
import pytest

import pcfgkit as pk
from pcfgkit.formats import scratch

GRAMMAR = pk.Grammar.from_string("""
    S -> S S [0.3] | S T [0.4] | 'a' [0.1] | 'b' [0.2]
    T -> T S [0.1] | 'b' [0.9]
""")
WORDS = "b", "b", "a", "b"
ONE_SPAN = {
    "bracket": pk.bracketed([(WORDS, [(1, 3)])]),
    "non-crossing": pk.bracketed([(WORDS, [(1, 3)])], non_crossing=True),
    "span weights": [
        pk.Lattice([(i, i + 1, word) for i, word in enumerate(WORDS)], {(0, 2): 0, (2, 4): 0})
    ],
}


def has_the_span(tree):
    return any(each.leaves() == ["b", "a"] for each in tree.subtrees())


def counts_of(tree):
    used = [
        (node.label, [getattr(child, "label", child) for child in node.children])
        for node in tree.subtrees()
    ]
    rules = [(rule.parent, [child.name for child in rule.children]) for rule in GRAMMAR.rules]
    return np.array([*map(used.count, rules)])


@pytest.mark.parametrize("corpus", ONE_SPAN.values(), ids=ONE_SPAN)
def test_every_answer_is_about_the_allowed_trees(corpus):
    [sentence], every = corpus, list(pk.k_best(GRAMMAR, WORDS))
    allowed = [each for each in every if has_the_span(each.tree)]
    assert every[0] not in allowed
    logs = np.array([each.log_prob for each in allowed])
    total = np.logaddexp.reduce(logs)
    shares = np.exp(logs - total)

    assert pk.log_prob(GRAMMAR, corpus) == pytest.approx([total])
    assert pk.entropy(GRAMMAR, corpus) == pytest.approx([-shares @ np.log(shares)])
    counts = shares @ [counts_of(each.tree) for each in allowed]
    assert pk.expected_counts(GRAMMAR, corpus).counts == pytest.approx(counts)
    assert {each.tree for each in pk.k_best(GRAMMAR, sentence)} == {each.tree for each in allowed}
    [best] = pk.parse(GRAMMAR, corpus)
    assert has_the_span(best.tree)
    assert best.log_prob == pytest.approx(logs[0])
    assert has_the_span(pk.min_risk_parse(GRAMMAR, corpus, bracket_cost=0)[0].tree)
    assert all(has_the_span(each.tree) for each in pk.sample_parses(GRAMMAR, sentence, 20))
    chart = pk.chart(GRAMMAR, sentence)
    assert chart.log_prob == pytest.approx(total)
    assert chart.posterior("S", 1, 3) + chart.posterior("T", 1, 3) == pytest.approx(1)
    learnt = pk.train(GRAMMAR, corpus, method="viterbi", iterations=1).grammar
    assert learnt.weights == pytest.approx(
        GRAMMAR.with_weights(counts_of(best.tree)).normalized().weights
    )
    with pytest.raises(pk.UsageError):
        pk.prefix_log_probs(GRAMMAR, sentence)


@pytest.mark.parametrize("corpus", ONE_SPAN.values(), ids=ONE_SPAN)
def test_a_stream_keeps_what_its_sentences_say(corpus, monkeypatch):
    sentences = [*corpus, "a b", WORDS] * 9
    whole = pk.train(GRAMMAR, sentences, iterations=2)
    monkeypatch.setattr(scratch, "PIECE", 20)
    streamed = pk.train(GRAMMAR, iter(sentences), iterations=2)
    assert streamed.grammar.weights == pytest.approx(whole.grammar.weights)
    assert streamed.log_probs[0] < streamed.log_probs[2]


def test_an_rna_structure_picks_one_tree():
    grammar, sequence = pk.g6(), pk.Rna("x", "GGGAAACCC", ((1, 7), (2, 6)))
    corpus = pk.rna_corpus([sequence])
    [only] = pk.k_best(grammar, corpus.sentences[0])
    assert [only.log_prob] == pytest.approx(pk.log_prob(grammar, corpus))
    assert pk.parse(grammar, corpus)[0].tree == only.tree
    assert pk.sample_parses(grammar, corpus.sentences[0])[0].tree == only.tree
    assert pk.entropy(grammar, corpus) == pytest.approx([0], abs=1e-12)
    assert pk.parse(grammar, [[*"GGGAAACCC"]])[0].tree != only.tree


def test_a_job_of_structures_with_no_pairs():
    corpus = pk.rna_corpus([pk.Rna("x", "GGGAAACCC", ())])
    assert -math.inf < pk.log_prob(pk.g6(), corpus)[0] < pk.log_prob(pk.g6(), [[*"GGGAAACCC"]])[0]


def first_parameter(value):
    return next(iter(inspect.signature(value).parameters), None)


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in pk.__all__
        if inspect.isfunction(value := getattr(pk, name)) and first_parameter(value) == "grammar"
    ],
)
def test_a_path_in_place_of_a_grammar_is_named(name):
    with pytest.raises(pk.UsageError, match=r"Grammar\.load"):
        getattr(pk, name)("grammar.pcfg", ["a b"])
