"""Samples, surprisal and diagnosis under unknown-word classes and Markovised symbols."""

import math
from collections import Counter

import pytest

import pcfgkit as pk
from pcfgkit.model.markov import in_context, part_of

SUBJECT, OBJECT, REST = in_context("NP", ["S"]), in_context("NP", ["VP"]), part_of("S", ["NP"])
GRAMMAR = pk.Grammar.from_string(f"""
S -> {SUBJECT} {REST} [0.9] | {SUBJECT} [0.1]
{REST} -> V {OBJECT} [1]
{SUBJECT} -> 'café' [0.5] | '<unk1>' [0.5]
{OBJECT} -> '-LRB-' [0.5] | '<unk1>' [0.25] | '<unk1/a>' [0.25]
V -> 'hunts' [1]
""")


def test_samples_have_the_treebank_labels():
    trees = pk.sample(GRAMMAR, 200)
    assert {node.label for tree in trees for node in tree.subtrees()} == {"S", "NP", "V"}
    assert any("<unk1>" in tree.leaves() for tree in trees)


def test_known_words_conditions_on_drawing_no_class():
    drawn = Counter(map(str, pk.sample(GRAMMAR, 4000, known_words=True)))
    assert drawn.keys() == {"(S (NP café))", "(S (NP café) (V hunts) (NP -LRB-))"}
    assert drawn["(S (NP café))"] / 4000 == pytest.approx(0.1 / (0.1 + 0.9 * 0.5), abs=0.03)


def test_only_words_read_as_a_class_are_unknown():
    rows = pk.surprisal(GRAMMAR, ["cafe\u0301 hunts (", "café hunts mice"])
    assert [row.unknown for row in rows if row.unknown] == [("mice",)]
    assert rows[-2].surprisal == -math.log2(0.25)


def test_a_failure_names_words_read_as_a_class():
    [failure] = pk.diagnose(GRAMMAR, ["café huntz <unk>"])
    assert [(each.word, each.nearest) for each in failure.unknown] == [
        ("huntz", ("hunts",)),
        ("<unk>", ()),
    ]
    assert failure.stuck_at == 1


def test_pieces_have_the_treebank_labels():
    [failure] = pk.diagnose(GRAMMAR, ["hunts mice"])
    assert failure.pieces == (pk.Piece(0, 1, ("V",)), pk.Piece(1, 2, ("NP",)))


def test_unsplit_text_is_reported_even_though_it_parses(caplog):
    assert not list(pk.diagnose(GRAMMAR, ["café hunts ("]))
    assert not caplog.text
    assert not list(pk.diagnose(GRAMMAR, ["แมวกินปลา"]))
    assert "'แมวกินปลา' was read as one word" in caplog.text
    assert not list(pk.diagnose(GRAMMAR, ["café hunts การประชุมทางวิชาการ"]))
    assert "'การประชุมทางวิชาการ' was read as one word" in caplog.text


def test_k_best_lists_each_treebank_tree_once():
    grammar = pk.Grammar.from_string(f"""
    S -> {SUBJECT} [0.5] | {OBJECT} [0.3] | V [0.2]
    {SUBJECT} -> 'a' [1]
    {OBJECT} -> 'a' [1]
    V -> 'a' [1]
    """)
    found = [(str(tree), math.exp(log)) for tree, log in pk.k_best(grammar, "a", 2)]
    assert found == [("(S (NP a))", pytest.approx(0.5)), ("(S (V a))", pytest.approx(0.2))]


def test_k_best_ends_when_derivations_only_repeat(monkeypatch):
    monkeypatch.setattr("pcfgkit.inference.k_best._MOST_REPEATS", 50)
    grammar = pk.Grammar.from_string(f"S -> {REST} [1]\n{REST} -> {REST} [0.5] | 'a' [0.5]")
    with pytest.raises(pk.LimitError, match="after tree 1, 50 derivations"):
        list(pk.k_best(grammar, "a", 2))
