from pathlib import Path

import pytest

import pcfgkit as pk


def test_chart_pictures(cli):
    chart = pk.chart(pk.Grammar.load("g.pcfg"), "a b")
    assert cli("chart -g g.pcfg --draw", "a b").out == pk.chart_text(chart) + "\n"
    cli("chart -g g.pcfg -o c.SVG --values inside", "a b")
    cli("chart -g g.pcfg -o c.html", "a b")
    assert Path("c.SVG").read_text("utf-8") == pk.chart_svg(chart, values="inside") + "\n"
    assert Path("c.html").read_text("utf-8").strip() == pk.chart_html(chart).strip()


def test_parse_picture(cli):
    assert cli("parse -g g.pcfg -o t.svg", stdin="\na b\n").status == 0
    tree = pk.Tree("S", [pk.Tree("S", "a"), pk.Tree("S", "b")])
    assert "no parse" in cli("parse -g g.pcfg -o t.svg", stdin="c").err
    assert Path("t.svg").read_text("utf-8") == pk.tree_svg(tree) + "\n"


def test_train_plot(cli):
    rows = cli("train corpus.txt -g g.pcfg -o out.pcfg --json --plot curve.svg").rows
    expected = pk.curve_svg(row["log_likelihood"] for row in rows)
    assert Path("curve.svg").read_text("utf-8") == expected + "\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("chart -g g.pcfg a -o c.svg --json", "drop one"),
        ("chart -g g.pcfg a --draw --values beta", "choose from inside"),
        ("chart -g g.pcfg -o c.html", "at most 40 words"),
        ("train corpus.txt -g g.pcfg -o out.pcfg --plot c.png", "ends in .svg"),
        ("train corpus.txt -g g.pcfg -o out.pcfg --plot g.pcfg", "ends in .svg"),
        ("train corpus.txt -g g.pcfg -o c.svg --plot ./c.svg", "would overwrite"),
        ("train corpus.txt -g g.pcfg -o out.pcfg --plot no/c.svg", "cannot write"),
        ("parse -g g.pcfg corpus.txt -o t.svg", "holds one tree"),
        ("check -g g.pcfg corpus.txt -o corpus.txt", "would overwrite"),
    ],
)
def test_refusals_come_before_the_work(cli, line, message):
    result = cli(line, stdin="a " * 50_000)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert sorted(path.name for path in Path().iterdir()) == ["corpus.txt", "g.pcfg"]


def test_check(cli):
    assert cli("check -g g.pcfg --strict") == (
        0,
        "rules: 3; nonterminals: 1; words: 2; start: S\ntotal mass: 1\n"
        "expected sentence length: 1.5\nno problems found in the grammar\n",
        "",
    )
    result = cli("check -g g.pcfg corpus.txt")
    assert (result.status, result.err) == (0, "2 of 3 sentences parsed\n")
    assert "line 4: c\n  word 1, 'c', is unknown\n" in result.out
    assert cli("check -g g.pcfg corpus.txt --strict").status == 1


def test_check_json_counts_words_from_one(cli):
    grammar, failure = cli("check -g g.pcfg --json", stdin="a\na b B\n").rows
    assert (grammar["ok"], grammar["expected_length"]) == (True, pytest.approx(1.5))
    assert (failure["line"], failure["stuck_at"]) == (2, 3)
    assert (failure["unknown"][0]["position"], failure["unknown"][0]["nearest"]) == (3, ["b"])
    assert failure["pieces"] == [{"p": 1, "q": 2, "symbols": ["S"]}]


@pytest.mark.parametrize(
    ("grammar", "sentence", "messages"),
    [
        ("S -> S | 'a' 'b'", "a", ["diverges", "mass: infinite", "{S}", "ends too soon"]),
        ("S -> S S [0.75] | 'a' [0.25]", "", ["0.667 of the mass is lost"]),
        ("S -> 'a' 'b'", "a\u00a0c", ["holds U+00A0"]),
        ("S -> S 'a'", "a", ["no sentence can parse", "at word 1"]),
        ("S -> 'a' [1e308] | 'b' [1e308]", "", ["total mass: 2e+308"]),
        ("S -> 'แมว' 'กิน'", "แมวกิน", ["words must be split", "split it as: แมว กิน"]),
    ],
)
def test_check_says_what_is_wrong(cli, grammar, sentence, messages):
    Path("bad.pcfg").write_text(grammar, encoding="utf-8")
    result = cli("check -g bad.pcfg --strict", stdin=sentence)
    assert result.status == 1
    assert [each for each in messages if each not in result.out] == []
    assert cli("check -g bad.pcfg --json", stdin=sentence).rows


def test_a_right_to_left_symbol_does_not_turn_the_table_around(cli):
    Path("rtl.pcfg").write_text("משפט -> 'a' [1]", "utf-8")
    assert "\u200eמשפט\u200e  " in cli("chart -g rtl.pcfg a").out
