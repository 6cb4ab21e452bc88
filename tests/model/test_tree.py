import copy
import pickle

import pytest

from pcfgkit import Tree

FOX = Tree("NP", [Tree("Det"), "fox", Tree("N", ["cub"])])


def chain(depth, word):
    tree = Tree("S", [word])
    for _ in range(depth - 1):
        tree = Tree("S", ["a", tree])
    return tree


def test_str_is_one_line_of_balanced_brackets():
    assert str(FOX) == "(NP (Det) fox (N cub))"
    assert str(Tree("W", [":)", "a\nb"])) == "(W :-RRB- a\\nb)"
    assert str(Tree("(", [Tree(")", ["a"])])) == "(-LRB- (-RRB- a))"


def test_str_keeps_a_word_with_spaces_whole():
    tree = Tree("proper noun", ["New York", "a\tb"])
    assert str(tree) == "(proper\u00a0noun New\u00a0York a\\tb)"


def test_traversal_runs_left_to_right():
    assert FOX.leaves() == ["fox", "cub"]
    assert [tree.label for tree in FOX.subtrees()] == ["NP", "Det", "N"]
    assert FOX.fold(lambda label, parts: f"{label}[{','.join(parts)}]") == "NP[Det[],fox,N[cub]]"


def test_equality_tells_shapes_and_words_from_labels():
    assert Tree("A", [Tree("b")]) != Tree("A", ["b"])
    assert Tree("A", [Tree("B"), "c"]) != Tree("A", [Tree("B", ["c"])])
    assert str(FOX) != FOX


def test_trees_are_immutable():
    with pytest.raises(AttributeError):
        FOX.label = "VP"


def test_nothing_recurses():
    depth = 50_000
    tree = chain(depth, "b")
    assert len(tree.leaves()) == repr(tree).count("(") == depth
    assert len({tree, copy.deepcopy(tree), pickle.loads(pickle.dumps(tree))}) == 1
    assert tree != chain(depth, "c")
