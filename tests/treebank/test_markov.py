"""Grammars extracted to parse new text."""

import math
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats.penn import trees_from_text
from pcfgkit.model.unknown import ANY_WORD, classes_of

LABELS = st.sampled_from(["A", "@A", "A^B", "B"])
TAGS = st.builds(pk.Tree, LABELS, st.lists(st.sampled_from("ab"), min_size=1, max_size=1))
TREES = st.recursive(
    TAGS,
    lambda nodes: st.builds(
        pk.Tree, LABELS, st.lists(nodes | st.just("c"), min_size=1, max_size=4)
    ),
    max_leaves=6,
)


def restored(grammar, sentences):
    return [parse and parse.tree for parse in pk.parse(grammar, sentences)]


@settings(max_examples=25)
@given(TREES)
def test_orders_past_the_size_of_a_tree_give_it_back(tree):
    tree = pk.clean_tree(pk.Tree("ROOT", [tree]))
    position = iter(range(1000))
    tree = tree.fold(lambda label, children: pk.Tree(f"{label}{next(position)}", children))
    grammar = pk.extract([tree], plain=True, vertical=3, horizontal=4)
    assert grammar.table.lengths.max() <= 2
    assert restored(grammar, [tree.leaves()]) == [tree]
    assert pk.unmarkovize(tree) == tree


@settings(max_examples=40)
@given(st.lists(TREES, min_size=1, max_size=3), st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_smoothed_grammars_are_proper_and_parse_their_treebank(trees, v, h, unknown_words):
    grammar = pk.extract(trees, vertical=v, horizontal=h, unknown_words=unknown_words)
    assert pk.total_mass(grammar) == pytest.approx(1)
    for tree in restored(grammar, [tree.leaves() for tree in trees]):
        assert {node.label for node in tree.subtrees()} <= {"ROOT", "A", "@A", "A^B", "B"}


def test_markov_probabilities():
    trees = trees_from_text("(S (A a) (A a) (A a) (B b)) (S (B b) (X (A c)))")
    sentences = ["a a a a b", "b a"]
    horizontal = pk.log_prob(pk.extract(trees, plain=True, horizontal=1), sentences)
    assert horizontal == pytest.approx([math.log(0.5**4 * 0.75**4), math.log(0.5 * 0.75)])
    vertical = pk.log_prob(pk.extract(trees, plain=True, vertical=2), ["b c", "b a"])
    assert vertical == pytest.approx([math.log(0.5), -math.inf])


def test_a_phrase_may_appear_where_it_never_did():
    trees = trees_from_text("(S (NP (N a)) (VP (V b) (NP (D c) (N a))))") * 20
    assert str(*restored(pk.extract(trees), ["c a b a"])) == (
        "(S (NP (D c) (N a)) (VP (V b) (NP (N a))))"
    )


@pytest.mark.parametrize("format", ["pcfg", "lt", "gr"])
def test_unseen_words_are_tagged_by_shape_in_any_script(format):
    words = {
        "V": [stem + "ing" for stem in "bcdfgh"],
        "N": [stem + "ness" for stem in "bcdfgh"],
        "Name": ["Анна", "Борис", "Eve", "Finn", "Ζωή", "Hal"],
        "Kana": [*"アイウエオカ"],
        "Thai": [*"กขคงจฉ"],
        "Number": [*"123456"],
    }
    trees = [pk.Tree("S", [pk.Tree(tag, [word])]) for tag in words for word in words[tag]]
    grammar = pk.Grammar.from_string(pk.extract(trees).to_string(format), format)
    unseen = ["zing", "oddness", "Вера", "ン", "ฮ", "๗"]
    expected = [f"(S ({tag} {word}))" for tag, word in zip(words, unseen, strict=True)]
    assert [*map(str, restored(grammar, unseen))] == expected


@given(st.text())
def test_classes_are_safe_words(word):
    classes = classes_of(word)
    assert classes[-1] == ANY_WORD
    assert classes == classes_of(unicodedata.normalize("NFD", word))
    assert not any(character.isspace() or character in "'\"#[]:" for character in "".join(classes))


def test_composed_and_decomposed_spell_one_word():
    grammar = pk.Grammar.from_string("S -> 'é' [0.25] | 'u\u0308' [0.75]")
    assert pk.log_prob(grammar, ["e\u0301", "ü", "e"]) == pytest.approx(
        [math.log(0.25), math.log(0.75), -math.inf]
    )
    assert pk.extract(trees_from_text("(S é) (S e\u0301)"), plain=True).words == ("é",)


@pytest.mark.parametrize(
    ("pattern", "count", "least_f1"), [("keyaki/*.psd", 756, 65), ("thai-thtb/*.txt", 5000, 60)]
)
def test_held_out_text_parses(data, pattern, count, least_f1):
    trees = [tree for path in sorted(data.glob(pattern)) for tree in pk.read_trees(path)]
    assert len(trees) == count
    sentences = [pk.clean_tree(tree).leaves() for tree in trees[-100:]]
    scores = pk.evaluate(trees[-100:], restored(pk.extract(trees[:-100]), sentences))
    assert scores.parsed >= 99
    assert scores.f1 > least_f1


def test_every_decoder_gives_treebank_trees():
    (tree,) = trees_from_text("(S (NP (D a) (J b) (J b) (N c)) (VP (V d)))")
    grammar, words = pk.extract([tree] * 9), tree.leaves()
    assert next(iter(pk.k_best(grammar, words, 1))).tree == tree
    assert pk.sample_parses(grammar, words, 1, seed=0)[0].tree == tree
    assert pk.min_risk_parse(grammar, [words]) == [(tree, pytest.approx(2))]


def test_minimum_risk_adds_up_the_symbols_of_a_label():
    grammar = pk.Grammar.from_string("""
        S -> X^<under1>a 'c' [0.3] | X^<under1>b 'c' [0.3] | 'a' Y [0.4]
        X^<under1>a -> 'a' 'b' [1]
        X^<under1>b -> 'a' 'b' [1]
        Y -> 'b' 'c' [1]""")
    ((tree, correct),) = pk.min_risk_parse(grammar, ["a b c"])
    assert (str(tree), correct) == ("(S (X a b) c)", pytest.approx(0.6))
