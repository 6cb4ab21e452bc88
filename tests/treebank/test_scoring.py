import os
import random
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats.penn import trees_from_text

GOLD = "( (S (NP-SBJ (D the) (N owl)) (VP (V ate) (NP (-NONE- *)) (PRT (RP up))) (. .)))"


def scores(gold, test, **options):
    return pk.evaluate(trees_from_text(gold), trees_from_text(test), **options)


def counts(gold, test, **options):
    return scores(gold, test, **options)[-3:]


def random_tree(words, generator):
    nodes = [pk.Tree("T", [word]) for word in words]
    for _ in range(generator.randrange(len(words) + 2)):
        start = generator.randrange(len(nodes))
        end = min(start + generator.randint(1, 3), len(nodes))
        nodes[start:end] = [pk.Tree(generator.choice("AB"), nodes[start:end])]
    return pk.Tree("ROOT", nodes)


def spans(tree):
    """Words are their own positions."""
    phrases = (node for node in tree.subtrees() if node.label in ("A", "B"))
    return [(int(node.leaves()[0]), int(node.leaves()[-1]) + 1, node.label) for node in phrases]


@given(st.integers(1, 9), st.randoms(use_true_random=False))
def test_counts_match_the_definitions(length, generator):
    gold, test = (random_tree([*map(str, range(length))], generator) for _ in range(2))
    wanted, found = spans(gold), spans(test)
    result = pk.evaluate([gold], [test])
    matched = sum(min(wanted.count(span), found.count(span)) for span in set(wanted))
    assert result[-3:] == (matched, len(wanted), len(found))
    assert result.average_crossing == sum(
        any(a < i < b < j or i < a < j < b for a, b, _ in wanted) for i, j, _ in found
    )


def test_punctuation_follows_the_gold_tags():
    test = "(ROOT (S (NP (D the) (. owl)) (VP (V ate) (ADVP (RP up) (N .)))))"
    assert scores(GOLD, test).f1 == 100
    assert scores(GOLD, test).tagging_accuracy == 75
    assert counts(GOLD, test, punctuation=()) == (2, 4, 4)
    assert scores(GOLD, test, evalb=True).left_out == 1


def test_roots_never_count():
    bare, wrapped = "(S (NP (N a)) (V b))", "(TOP (X (NP (N a)) (V b)))"
    assert counts(bare, bare) == counts(bare, wrapped) == counts(wrapped, bare) == (1, 1, 1)
    assert counts(f"( {bare})", wrapped) == (1, 2, 2)
    assert counts(f"( {bare})", wrapped, evalb=True) == (1, 3, 2)


def test_a_missing_parse_is_wrong():
    result = scores(GOLD * 2, GOLD + "(())")
    assert (result.parsed, result.precision, result.recall) == (1, 100, 50)
    assert (result.sentence_f1, result.exact_match, result.no_crossing) == (50, 50, 50)
    assert scores(GOLD * 2, GOLD + "(())", evalb=True).recall == 100


def test_length_counts_punctuation_but_not_traces():
    assert [scores(GOLD, GOLD, max_length=length).sentences for length in (4, 5)] == [0, 1]


def test_sentence_f1_ignores_trivial_spans():
    gold = "(S (X (X (Y (T a)) (T b)) (T c) (T d))) (S (T a) (T b)) (S (T a))"
    test = "(S (X (X (T a) (T b)) (T c)) (T d)) (S (X (T a)) (T b)) (S (T a))"
    assert scores(gold, test).sentence_f1 == pytest.approx(100 * (2 / 3 + 1) / 2)


@pytest.mark.parametrize("word", ["(N é (b))", "(N e\u0301\u00a0(b))", "(N é) (N (b))"])
def test_words_may_be_respelt_by_the_trip_through_a_parser(word):
    test = f"(S (NP {word.replace('(b)', '-LRB-b-RRB-')}) (V c))"
    spaced = trees_from_text(test, spaced_leaves=True)
    assert pk.evaluate(trees_from_text("[S [NP [N é (b)]] [V c]]"), spaced).f1 == 100


@pytest.mark.parametrize(
    ("test", "message"),
    [("", "1 gold trees but 0"), ("(S a)", "has 2 words"), ("(S a c)", "has 'b' where")],
)
def test_other_sentences_are_refused(test, message):
    with pytest.raises(pk.UsageError, match=message):
        scores("(S a b)", test)


def test_a_bracket_over_only_punctuation_does_not_count():
    assert counts("(S (A (T a) (T b)) (P (. .)))", "(S (A (T a) (T b)) (. .))") == (1, 1, 1)


def test_baselines():
    gold = trees_from_text("(S (, -) (T a) (X (T b) (, -) (X (T c) (T d))))")
    left, right = (pk.baseline_trees(gold, kind) for kind in ("left", "right"))
    assert str(left[0]) == "(ROOT (X (X (X (, -) (T a) (T b) (, -)) (T c)) (T d)))"
    assert [pk.evaluate(gold, trees).unlabelled_f1 for trees in (left, right)] == [0, 100]
    drawn = pk.baseline_trees(gold * 100, "random", seed=1)
    assert len(set(drawn)) == 5
    assert drawn == pk.baseline_trees(gold * 100, "random", seed=1)


def test_a_baseline_splits_a_string_of_punctuation_tags():
    gold = trees_from_text("(S (A a) (A b) (RB c) (-LRB- d))")
    (tree,) = pk.baseline_trees(gold, "left", punctuation="-LRB- ,")
    assert str(tree) == "(ROOT (X (X (A a) (A b)) (RB c) (-LRB- d)))"


def test_deep_trees():
    gold = trees_from_text("(S (T a) " * 5000 + ")" * 5000)
    assert pk.evaluate(gold, pk.baseline_trees(gold, "left")).average_crossing == 4998


@pytest.mark.parametrize("treebank", ["craft", "gum"])
def test_agrees_with_evalb(data, tmp_path, treebank):
    if not (folder := os.environ.get("PCFGKIT_EVALB")):
        pytest.skip("set PCFGKIT_EVALB to a folder that holds evalb and COLLINS.prm")
    generator = random.Random(0)

    def disturbed(label, children):
        if isinstance(children[0], str):
            return pk.Tree(generator.choices([label, ",", "NN"], [200, 1, 10])[0], children)
        if len(children) > 1 and generator.random() < 0.3:
            first, second, *rest = children
            if isinstance(second.children[0], pk.Tree):
                children = [
                    pk.Tree("PRT", [first, second.children[0]]),
                    *second.children[1:],
                    *rest,
                ]
        return pk.Tree(label, children)

    trees = pk.read_trees(data / treebank / "dev.ptb")
    gold = [tree for tree in trees if len(tree.leaves()) < 80][:600]
    test = [tree.fold(disturbed) if generator.random() < 0.95 else pk.Tree("") for tree in gold]
    pk.write_trees(tmp_path / "gold", gold)
    pk.write_trees(tmp_path / "test", test)
    command = [Path(folder, "evalb"), "-p", Path(folder, "COLLINS.prm"), "-e", "9999"]
    run = subprocess.run([*command, "gold", "test"], cwd=tmp_path, capture_output=True, check=True)
    printed = [*map(float, re.findall(rb" = +([\d.]+)\n", run.stdout))]
    for summary, max_length in (printed[:12], None), (printed[12:], 40):
        ours = pk.evaluate(gold, test, evalb=True, max_length=max_length)
        assert (ours.sentences, ours.left_out) == (summary[0], summary[1] + summary[2])
        names = "recall precision f1 exact_match average_crossing no_crossing "
        names += "two_or_fewer_crossing tagging_accuracy"
        assert [round(getattr(ours, name), 2) for name in names.split()] == summary[4:]
