import math
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import given
from rich.cells import cell_len
from strategies import seeds

import pcfgkit as pk
from pcfgkit.viz.tree_layout import laid_out

T = pk.Tree
TREE = T("S", [T("NP", ["私たち"]), T("VP", [T("V", ["ที่"]), T("E"), "[b]"])])


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_tree_text():
    assert pk.tree_text(TREE).split("\n") == [
        "       S",
        "   ┌───┴───┐",
        "  NP      VP",
        "   │    ┌──┼───┐",
        "   │    V  E   │",
        "   │    │  │   │",
        "私たち  ที่  ε  [b]",
    ]
    assert pk.tree_text(TREE, width=10).split("\n") == [
        "S",
        "├─ NP ─ 私たち",
        "└─ VP",
        "   ├─ V ─ ที่",
        "   ├─ E ─ ε",
        "   └─ [b]",
    ]


def random_tree(rng, depth=0):
    text = rng.choice(["x", "私", "กิ"]) * rng.randint(1, 6)
    if depth and rng.random() < depth / 5:
        return text
    return T(text, [random_tree(rng, depth + 1) for _ in range(rng.randint(0, 3))])


@given(seeds)
def test_no_two_labels_of_a_row_touch(rng):
    nodes = laid_out(random_tree(rng), cell_len, 2)
    for depth in range(7):
        row = [n for n in nodes if n.depth == depth or (n.depth < depth and not n.children)]
        lefts = [(n.middle - cell_len(n.text) // 2, cell_len(n.text)) for n in row]
        assert all(a + width + 2 <= b for (a, width), (b, _) in pairwise(lefts))
        assert 0 <= lefts[0][0] < sum(lefts[-1]) <= nodes[0].room


def test_deep_trees():
    tree = T("S", ["a"])
    for _ in range(3000):
        tree = T("S", [tree])
    assert texts(pk.tree_svg(tree)) == ["S"] * 3001 + ["a"]
    assert pk.tree_text(tree).count("S") == pk.tree_text(tree, width=0).count("S") == 3001


def test_words_stay_text():
    words = ["<script>", "&amp;", "[/b]", "\x1b[2J", "\u202eabc", "\ud800"]
    shown = [*words[:3], "\\u001b[2J", "\\u202eabc", "\\ud800"]
    rules = [pk.Rule("[/S]", (pk.Symbol(word, is_word=True),)) for word in words]
    tree, chart = T("<S>", words), pk.chart(pk.Grammar.from_rules(rules), words)
    assert texts(pk.tree_svg(tree)) == ["<S>", *shown]
    assert set(texts(pk.chart_svg(chart))) >= {"[/S]", *shown}
    assert all(each in pk.chart_text(chart) and each in pk.tree_text(tree) for each in shown)


def test_chart_cells_are_ranked_and_cut():
    grammar = pk.Grammar.from_string("S -> B B [1]\nA -> 'a' [1]\nB -> 'a' [1e-300]")
    chart = pk.chart(grammar, "a a")
    shown = texts(pk.chart_svg(chart, values=["inside"], top=1))
    assert shown[2:7] == ["1–1", "β", "B", "1e-300", "+1 more"]
    assert "1e-600" in shown
    assert "S  1e-600  1  1" in pk.chart_text(chart)
    assert texts(pk.chart_svg(pk.chart(grammar, "")))[0] == "No parse"


def test_bad_arguments():
    grammar = pk.Grammar.from_string("S -> 'a'")
    with pytest.raises(pk.LimitError, match="at most 100 words"):
        pk.chart_svg(pk.chart(grammar, ["a"] * 101))
    with pytest.raises(pk.UsageError, match="not a tree"):
        pk.tree_svg(None)
    with pytest.raises(pk.UsageError, match="finite"):
        pk.curve_svg([-math.inf])


@pytest.mark.parametrize("logs", [[-3.0], [0.0, 0.0], [-9e6, -5e6, -4.9e6], [-1.0002, -1.0001]])
def test_curve_agrees_with_its_axis(logs):
    svg = ElementTree.fromstring(pk.curve_svg(logs))
    ticks = [
        (float(each.text.replace("−", "-").replace(",", "")), float(each.get("y")) - 4)
        for each in svg.findall("{*}text[@text-anchor='end']")
    ]
    (low, bottom), (high, top) = ticks[0], ticks[-1]
    expected = [bottom + (top - bottom) * (log - low) / (high - low) for log in logs]
    heights = [float(each.get("cy")) for each in svg.findall("{*}circle")]
    assert heights == pytest.approx(expected, abs=0.2)
    assert low - 1e-9 <= min(logs) <= max(logs) <= high + 1e-9
