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
