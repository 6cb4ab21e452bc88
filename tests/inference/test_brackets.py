"""Bracketed sentences, against the enumerated trees that hold the brackets."""

import math

import numpy as np
import oracles
import pytest
from hypothesis import assume, given, settings
from strategies import convergent_grammar, extreme_grammar, seeds, sentence_for

import pcfgkit as pk


def nodes_of(tree, start=0):
    found, end = [], start
    for child in tree.children:
        if isinstance(child, str):
            end += 1
        else:
            found += nodes_of(child, end)
            end += len(child.leaves())
    return [(start, end, tree.label), *found]


def holds(tree, brackets):
    nodes = nodes_of(tree)
    for span in {each[:2] for each in brackets if each[2] or each[1] - each[0] > 1}:
        chain = [node[2] for node in nodes if node[:2] == span]
        rest = iter(chain)
        if not chain or not all(b[2] in rest for b in brackets if b[:2] == span and b[2]):
            return False
    return True


run = pk.expected_counts


def check_against_trees(rng, grammar, words):
    try:
        trees = oracles.all_trees(grammar, words)
    except oracles.InfinitelyAmbiguousError:
        trees = []
    assume(trees and words)
    brackets = [
        (start, end, rng.choice([None, None, label, label, label, *grammar.nonterminals[:1]]))
        for start, end, label in nodes_of(rng.choice(trees)[0])
        if start < end and rng.random() < 0.6
    ]
    kept = [each for each in trees if holds(each[0], brackets)]
    counts, log_probs = run(grammar, pk.bracketed([(words, brackets)] * 2))
    expected = oracles.log(sum(each[1] for each in kept))
    assert log_probs == pytest.approx([expected] * 2, rel=1e-10, abs=1e-10)
    assert counts / 2 == pytest.approx(oracles.counts_by_enumeration(grammar, kept), abs=1e-9)


@pytest.mark.parametrize("make", [convergent_grammar, extreme_grammar])
@given(rng=seeds)
@settings(max_examples=120)
def test_any_grammar_sums_the_trees_that_hold_the_brackets(make, rng):
    for _ in range(20):
        grammar = make(rng)
        words = sentence_for(rng, grammar)
        if len(words) > 2:
            break
    corpus = pk.bracketed([(words, [(0, len(words), grammar.start)])])
    assume(not oracles.is_refused(oracles.diverges(grammar), pk.log_prob, grammar, corpus))
    check_against_trees(rng, grammar, words)


@given(rng=seeds)
@settings(max_examples=30)
def test_dense_grammars_sum_the_trees_that_hold_the_brackets(rng):
    nonterminals, tags = rng.choice([(2, 0), (1, 2), (2, 1)])
    grammar = pk.random_grammar(["a b"], nonterminals, tags, seed=rng.randrange(99))
    if rng.random() < 0.5:
        grammar = grammar.with_weights([10 ** rng.uniform(-200, 200) for _ in grammar.rules])
    check_against_trees(rng, grammar, rng.choices("ab", k=rng.randint(2, 4)))


@pytest.mark.parametrize("shape", [(20, 17), (17, 0), (3, 2)])
def test_the_splits_of_a_sentence_share_out_its_counts(shape):
    words = [*"abbabaabbba"]
    grammar = pk.random_grammar([words], *shape)
    corpora = [pk.bracketed([(words, [(0, m), (m, len(words))])]) for m in range(1, len(words))]
    parts, whole = [run(grammar, each) for each in corpora], pk.expected_counts(grammar, [words])
    shares = np.exp([part.log_probs[0] - whole.log_probs[0] for part in parts])
    assert shares.sum() == pytest.approx(1)
    assert shares @ [part.counts for part in parts] == pytest.approx(whole.counts)


def test_a_bracket_that_every_tree_has_changes_nothing_on_a_long_sentence():
    words, grammar = np.random.default_rng(0).choice([*"ACGU"], 300).tolist(), pk.g6()
    whole = pk.expected_counts(grammar, [words])
    found = pk.expected_counts(grammar, pk.bracketed([(words, [(0, 300, "S")])]))
    assert found.log_probs == pytest.approx(whole.log_probs, rel=1e-12)
    assert found.counts == pytest.approx(whole.counts, rel=1e-10)


def test_a_repeated_label_needs_as_many_nodes():
    grammar = pk.Grammar.from_string("S -> A [1]\nA -> A [0.5] | 'x' 'y' [0.5]")
    corpus = pk.bracketed(["(A x y)", "(A (A x y))", "(A (A (A x y)))"], labelled=True)
    assert np.exp(pk.log_prob(grammar, corpus)) == pytest.approx([1, 0.5, 0.25])


def test_a_label_on_a_unary_cycle_counts_each_tree_once():
    grammar = pk.Grammar.from_string("S -> A [0.3] | 'x' 'y' [0.2]\nA -> S [0.4] | 'x' 'y' [0.1]")
    corpus = pk.bracketed(["(A x y)"], labelled=True)

    def expected(sa, sx, as_, ax):
        return math.log((sx + sa * ax) / (1 - sa * as_) - sx)

    steps, weights = 1e-6 * np.eye(4), grammar.weights
    slopes = [
        (expected(*weights * (1 + each)) - expected(*weights * (1 - each))) / 2e-6 for each in steps
    ]
    counts, log_probs = run(grammar, corpus)
    assert log_probs[0] == pytest.approx(expected(*weights))
    assert counts == pytest.approx(slopes, rel=1e-6)


@pytest.mark.parametrize("extra", ["", "| 'b' 'b' 'b' [0.1]"])
def test_a_fully_bracketed_sentence_of_any_length_is_exact(extra):
    grammar, n = pk.Grammar.from_string(f"S -> S S [1e-5] | 'a' [0.5] {extra}"), 50_000
    counts, log_probs = run(grammar, pk.bracketed([(["a"] * n, [(i, n) for i in range(n)])]))
    assert log_probs[0] == pytest.approx((n - 1) * math.log(1e-5) + n * math.log(0.5), rel=1e-12)
    assert counts[:2] == pytest.approx([n - 1, n], rel=1e-10)


def test_threads_and_subsets_change_nothing():
    lines = [f"{'a ' * n} (b a (b b)) a" for n in range(30)] + ["a b", "", "(a z) a"]
    corpus = pk.bracketed(lines)
    grammar = pk.random_grammar(["a b"], 12)
    one, two = (run(grammar, corpus, threads=threads) for threads in (1, 2))
    assert one.counts.tobytes() == two.counts.tobytes()
    assert np.isinf(one.log_probs).nonzero()[0].tolist() == [31, 32]
    some = run(grammar, [corpus.sentences[at] for at in (3, 30, 32)])
    alone = run(grammar, pk.bracketed([lines[3], lines[30], lines[32]]))
    assert some.counts == pytest.approx(alone.counts)
    assert some.log_probs == pytest.approx(one.log_probs[[3, 30, 32]])


def test_reading(tmp_path):
    path = tmp_path / "text"
    path.write_text("(NP the owl) ( hunts\r\n  mice)\n\nowls hunt\n")
    corpus = pk.read_bracketed(path, labelled=True)
    assert corpus.sentences == (("the", "owl", "hunts", "mice"), ("owls", "hunt"))
    assert (corpus.brackets, corpus.lines) == ((((0, 2, "NP"), (2, 4, None)), ()), [1, 4])
    path.write_text("( (S (NP-SBJ (DT the) (NN owl)) (-NONE- *) (VBZ hunts)))")
    corpus = pk.treebank_brackets(pk.read_trees(path), tags=True)
    assert (corpus.sentences, corpus.brackets) == ((("DT", "NN", "VBZ"),), (((0, 2, None),),))


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        ("(a b", "never closed"),
        ("a) b", "closes nothing"),
        (("a b c", [(0, 2), (1, 3)]), "cross"),
        (("a b", [(0, 3)]), "0 ≤ start"),
        (["a", "b"], "not a bracket"),
    ],
)
def test_bad_brackets_are_named(sentence, message):
    with pytest.raises(pk.PcfgError, match=message):
        pk.bracketed([sentence])


@pytest.mark.parametrize("call", [pk.log_prob, pk.expected_counts, pk.train])
def test_a_layout_that_cannot_take_the_job_is_refused(call):
    with pytest.raises(pk.UsageError, match="leave the layout unset"):
        call(pk.Grammar.from_string("S -> S S | 'a'"), pk.bracketed(["(a a) a"]), layout="linear")
