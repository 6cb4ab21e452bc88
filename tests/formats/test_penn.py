import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats.penn import trees_from_text

NAMES = st.text("aB-'[\u00a0\u2028น", min_size=1, max_size=3)
NODES = st.recursive(NAMES, lambda nodes: st.builds(pk.Tree, NAMES, st.lists(nodes, max_size=3)))


@given(st.lists(st.builds(pk.Tree, NAMES, st.lists(NODES, max_size=3)), max_size=3))
def test_printed_trees_read_back(trees):
    assert trees_from_text("\n".join(map(str, trees))) == trees


def test_layout_does_not_matter(tmp_path):
    path = tmp_path / "trees.mrg"
    path.write_bytes("\r\n( (S\r\n\t( N é )\r\n ))((X y))".encode("utf-16"))
    assert list(map(str, pk.read_trees(path))) == ["( (S (N é)))", "( (X y))"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(A a)\n(B (C c)\n(D d)", "line 2: .*never ends"),
        ("(A a)\n(B b))", "line 2: .*closes nothing"),
        ("(A a)\nowls hunt", "line 2: 'owls' is outside any tree"),
        ("( (A a)\n( (B b))", "line 2: .*no label inside the tree that starts on line 1"),
    ],
)
def test_errors_name_the_line(text, message):
    with pytest.raises(pk.FormatError, match=message):
        trees_from_text(text)


@pytest.mark.parametrize(
    ("text", "spaced", "leaves"),
    [
        ("[S [N a 1] [P (]]", None, ["a 1", "("]),
        ("[S [N a 1] b]", None, ["a", "1", "b"]),
        ("(S (N a 1) (P [))", None, ["a", "1", "["]),
        ("(S (N a\n  1))", True, ["a 1"]),
        ("*x* (c) *x*\n# id (1\n(S (# #\n))", None, ["#"]),
    ],
)
def test_leaves(text, spaced, leaves):
    assert [tree.leaves() for tree in trees_from_text(text, spaced_leaves=spaced)] == [leaves]


def test_failed_parses_keep_their_place(tmp_path):
    (tmp_path / "parses").write_text("\n(A a)\n(())\n\n(B b)\n\n")
    parses = pk.read_parses(tmp_path / "parses", 5)
    assert [tree.leaves() for tree in parses] == [[], ["a"], [], [], ["b"]]


def test_nesting_limit(monkeypatch):
    monkeypatch.setattr("pcfgkit.formats.penn.MAX_DEPTH", 2)
    with pytest.raises(pk.LimitError, match="line 2"):
        trees_from_text("(A (B (C c)))\n(A (B (C (D d))))")


def test_agrees_with_nltk(data):
    nltk = pytest.importorskip("nltk")
    path = data / "gum" / "dev.ptb"
    expected = [*map(nltk.Tree.fromstring, path.read_text("utf-8").splitlines())]
    assert [tree.fold(nltk.Tree) for tree in pk.read_trees(path)] == expected
