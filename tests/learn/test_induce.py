"""Induction on a small language whose trees are known, and on its mirror image."""

import itertools
import math
import random

import numpy as np
import pytest

import pcfgkit as pk
from pcfgkit.learn.induction import recipe
from pcfgkit.learn.induction.teachers import Teachers
from pcfgkit.learn.induction.text import Mark, Text, mark_of, sample_of
from pcfgkit.learn.induction.trees import best_shapes, with_tokens
from pcfgkit.model.brackets import brackets_of


def language(count, seed):
    choose = random.Random(seed)

    def word(tag, size):
        return pk.Tree(tag, [f"{tag.lower()}{choose.randrange(size)}"])

    def noun_phrase():
        noun = word("N", 40)
        noun = pk.Tree("NOM", [word("A", 15), noun]) if choose.random() < 0.3 else noun
        base = pk.Tree("NP", [word("D", 2), noun])
        if choose.random() < 0.65:
            return base
        return pk.Tree("NP", [base, pk.Tree("PP", [word("P", 2), noun_phrase()])])

    def clause():
        return pk.Tree("S", [noun_phrase(), pk.Tree("VP", [word("V", 10), noun_phrase()])])

    return [pk.Tree("ROOT", [clause(), pk.Tree(".", ["."])]) for _ in range(count)]


def mirrored(tree):
    return tree.fold(lambda label, children: pk.Tree(label, children[::-1]))


def words(trees):
    return [tree.leaves() for tree in trees]


def spans(tree):
    return {bracket[:2] for bracket in brackets_of(tree, False)[1]}


def f1(grammar, gold):
    return pk.evaluate(gold, [best.tree for best in pk.parse(grammar, words(gold))]).sentence_f1


TRAINING, HELDOUT = language(300, 0), language(40, 1)
FEW = words(TRAINING[:60])


@pytest.fixture(scope="module")
def grammar():
    return pk.induce(FEW)


@pytest.mark.parametrize(("turn", "side"), [(lambda tree: tree, "right"), (mirrored, "left")])
def test_it_finds_the_direction_and_beats_branching_that_way(turn, side):
    sentences, gold = words(map(turn, TRAINING)), [*map(turn, HELDOUT)]
    baseline = pk.evaluate(gold, pk.baseline_trees(gold, side)).sentence_f1
    found = f1(pk.induce(sentences), gold)
    assert found > baseline + 15
    wrong = {"left": "right", "right": "left"}[side]
    assert f1(pk.induce(sentences, branching=wrong), gold) < found - 20


def test_every_sentence_gets_a_tree(grammar):
    sentences = [["n1"], ["."], ["Zebras", "(", "猫", "*", "0", ",", ","], ["d0", "n1", "p0"] * 50]
    assert words(best.tree for best in pk.parse(grammar, sentences)) == sentences


def test_a_seed_gives_the_same_bits_on_any_threads_and_after_a_stop(grammar, tmp_path):
    assert [state.cycle for state in pk.induce_steps(FEW, seconds=1e-9, checkpoint=tmp_path)] == [1]
    for options in {"threads": 1}, {"threads": 3}, {"checkpoint": tmp_path}:
        assert pk.induce(FEW, **options).weights.tobytes() == grammar.weights.tobytes()
    assert pk.induce(FEW, seed=1).weights.tobytes() != grammar.weights.tobytes()
    with pytest.raises(pk.UsageError, match="belongs to a run with another"):
        pk.induce(FEW[1:], checkpoint=tmp_path)


@pytest.mark.parametrize("branching", ["left", "right"])
def test_teachers_overrule_the_cues_as_far_as_their_weight_goes(branching):
    odd = pk.baseline_trees(TRAINING[:100], {"left": "right", "right": "left"}[branching])
    taught, ignored = (
        pk.induce(words(odd), branching=branching, teachers=odd, teacher_weight=weight)
        for weight in (20, 0)
    )
    assert f1(taught, odd) > 95 > 50 > f1(ignored, odd)


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_votes_fall_on_the_words_between_the_punctuation(is_mirrored):
    corpus = pk.bracketed(["x y", "(a , b ,) c d"])
    tree = pk.Tree.from_preorder([("S", 2), ("X", 3), "a", ",", "b", ("Y", 3), ",", "c", "d"])
    votes = Teachers([tree], corpus).votes(Text(list(corpus), is_mirrored))
    found = votes(np.array([3, 4, 5]), np.array([5, 6, 7])).tolist()
    assert found == [2, 0, 1][:: -1 if is_mirrored else 1]


@pytest.mark.parametrize(
    ("copies", "trees", "expected"), [(500, 500, 1), (500, 1000, 2), (500, 1, 1), (1, 3, 3)]
)
def test_a_teacher_of_every_copy_of_a_sentence_votes_once(copies, trees, expected):
    corpus = pk.Corpus.of(["a b c"] * copies)
    tree = pk.Tree.from_preorder([("S", 2), ("X", 2), "a", "b", "c"])
    votes = Teachers([tree] * trees, corpus).votes(Text(list(corpus)))
    starts = 4 * np.arange(copies)
    assert set(votes(starts, starts + 2)) == {expected}
    assert not votes(starts + 1, starts + 3).any()


def bracketings(start, end):
    if end - start == 1:
        return [frozenset()]
    return [
        left | right | {(start, end)}
        for middle in range(start + 1, end)
        for left, right in itertools.product(bracketings(start, middle), bracketings(middle, end))
    ]


def test_shapes_have_the_most_expected_right_spans():
    text = Text([["w"] * length for length in (5, 1, 6, 2, 6, 4)])
    scores = 2 * np.random.default_rng(0).normal(size=(len(text.words),) * 2)
    shapes = best_shapes(text, lambda starts, ends: scores[starts, ends], 1, None)
    for shape, length, first in zip(shapes, text.lengths, text.offsets[:-1], strict=True):
        own = scores[first:, first:]
        weights = {t: math.exp(sum(own[span] for span in t)) for t in bracketings(0, length)}
        best = max(weights, key=lambda tree: sum(w * len(tree & t) for t, w in weights.items()))
        assert {(a, b) for a, b in spans(shape) if b - a > 1} == best


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_trees_keep_every_token_however_the_brackets_fall(is_mirrored):
    choose, rng = random.Random(0), np.random.default_rng(0)
    sentences = [choose.choices('ab(()),"-', k=choose.randrange(10)) for _ in range(300)]
    sentences = sample_of(pk.Corpus.of(sentences), math.inf, bool, rng)
    trees = recipe.guessed_trees(Text(sentences, is_mirrored), rng, lambda a, b: 0.0 * a, 1, None)
    assert [*map(tuple, words(trees))] == sentences


def test_brackets_wrap_their_phrase():
    text = Text([["“", "a", "-LRB-", "b", "c", "!", "-RRB-", "。"]])
    [shape] = best_shapes(text, lambda starts, ends: 5.0 * (starts == 1), 1, None)
    assert str(with_tokens(text, 0, shape)) == (
        "(ROOT (QUOTE “) (X (W a) (PAIR (OPEN -LRB-) (X (W b) (W c)) (STOP !) (CLOSE -RRB-)))"
        " (STOP 。))"
    )


def test_punctuation_is_told_in_any_script():
    assert {*map(mark_of, ["、", "،", "।", "...", "?!", "—", "--", "¿"])} == {Mark.STOP}
    assert {*map(mark_of, ["%", "e.g.", "'s", "1,000", "&", ""])} == {Mark.NONE}
    assert [*map(mark_of, "「」«/")] == [Mark.OPEN, Mark.CLOSE, Mark.QUOTE, Mark.JOIN]


def test_a_large_corpus_is_sampled_with_the_taught_sentences_first():
    corpus = pk.Corpus.of([f"w{number} x" for number in range(1000)])
    sample = sample_of(corpus, 20, lambda each: each[0] == "w7", np.random.default_rng(0))
    assert len(sample) == 10
    assert ("w7", "x") in sample


@pytest.mark.parametrize("sentences", [["a"], ["a", "b", ""], ["a a a a"], ["* 0 -NONE- <unk1>"]])
def test_the_smallest_corpora_give_a_parser(sentences):
    assert pk.parse(pk.induce(sentences), ["a z a"])[0].tree.leaves() == ["a", "z", "a"]


@pytest.mark.parametrize(
    ("sentences", "options", "message"),
    [
        ([], {}, "has no words"),
        (["", ". ,"], {}, "has no words"),
        (["", ". ,", "a " * 101], {}, "has over 100 tokens"),
        ("a b", {}, "expected many sentences"),
        (pk.Corpus([("a",)], [1], [2.0]), {}, "takes no counts"),
        ([pk.Lattice([pk.Edge(0, 1, "a")])], {}, "line 1 has tags"),
        (["a b"], {"teachers": TRAINING[:1]}, "is not in the corpus"),
        (["a b"], {"teachers": ["a b"]}, "is no teacher"),
        (["a b"], {"branching": "up"}, "use left or right"),
        (["a b"], {"seed": -1}, "seed is -1"),
        (["a b"], {"seconds": 0}, "seconds is 0"),
        (["a b"], {"teacher_weight": math.nan}, "teacher_weight is nan"),
    ],
)
def test_bad_input_is_named(sentences, options, message):
    with pytest.raises(pk.UsageError, match=message):
        pk.induce(sentences, **options)
