import nltk
import pytest

import pcfgkit as pk


def test_to_and_from_nltk():
    theirs = nltk.Tree.fromstring("(S (NP (Det) owls) (VP hunt))")
    ours = pk.Tree.from_nltk(theirs)
    assert str(ours) == "(S (NP (Det) owls) (VP hunt))"
    assert ours.to_nltk() == theirs


def test_a_deep_tree_converts():
    tree = pk.Tree.from_preorder([*[("S", 1)] * 5000, "a"])
    assert pk.Tree.from_nltk(tree.to_nltk()) == tree


@pytest.mark.parametrize("bad", ["(S a)", nltk.Tree("S", [("owls", "NNS")])])
def test_what_is_not_a_tree_of_words_is_refused(bad):
    with pytest.raises(pk.UsageError, match=r"nltk\.Tree"):
        pk.Tree.from_nltk(bad)


def test_notebooks_get_pictures():
    grammar = pk.Grammar.from_string("S -> 'a'")
    tree, chart = pk.parse(grammar, ["a"])[0].tree, pk.chart(grammar, "a")
    assert (tree._repr_svg_(), chart._repr_svg_()) == (pk.tree_svg(tree), pk.chart_svg(chart))
