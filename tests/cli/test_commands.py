import math
from pathlib import Path

import pytest

import pcfgkit as pk
from pcfgkit.formats.figures import power_text


def test_score_json_keeps_lines_and_failures(cli):
    result = cli("score -g g.pcfg corpus.txt --json")
    assert [(row["line"], row["log_prob"]) for row in result.rows] == [
        (1, pytest.approx(math.log(1 / 2))),
        (3, pytest.approx(math.log(1 / 32))),
        (4, None),
    ]
    assert "perplexity 4, 2 of 3 sentences parsed (66.7%)" in result.err
    assert "line 4" in result.err


def test_score_from_standard_input_to_a_file(cli):
    result = cli("score -g g.pcfg -o out.tsv --end-token", stdin="b\nc")
    first, second = (line.split("\t") for line in Path("out.tsv").read_text().splitlines())
    assert (float(first[0]), first[1], second) == (
        pytest.approx(math.log(0.25)),
        "b",
        ["-inf", "c"],
    )
    assert (result.status, result.out) == (0, "")
    assert "perplexity 2," in result.err


def test_grammar_options(cli):
    Path("g.dat").write_text("Top --> x\n3 S -->\n1 S --> น้ำ", "utf-8")
    Path("thai.txt").write_text("\nน้ำ\n", "tis-620")
    result = cli(
        "score -g g.dat thai.txt --json --format lt --start S --normalize --empty-sentences "
        "--encoding tis-620 --grammar-encoding utf-8 --threads 1"
    )
    assert [math.exp(row["log_prob"]) for row in result.rows] == pytest.approx([0.75, 0.25])


def test_counts(cli):
    result = cli("counts -g g.pcfg corpus.txt --json")
    counts = {row["rule"]: row["count"] for row in result.rows}
    assert counts == pytest.approx({"S -> S S": 1, "S -> 'a'": 2, "S -> 'b'": 1})
    assert "line 4" in result.err
    count, rule = cli("counts -g g.pcfg corpus.txt").out.splitlines()[1].split("\t")
    assert (float(count), rule) == (pytest.approx(2), "S -> 'a'")


def test_chart_counts_words_from_one(cli):
    result = cli("chart -g g.pcfg", "a b")
    assert [line.split() for line in result.out.splitlines()[1:]] == [
        ["1", "1", "S", "0.5", "0.0625", "1", "a"],
        ["2", "2", "S", "0.25", "0.125", "1", "b"],
        ["1", "2", "S", "0.03125", "1", "1", "a", "b"],
    ]
    assert "probability 0.03125" in result.err
    assert cli("chart -g g.pcfg", stdin="a b\n") == cli("chart -g g.pcfg a b") == result
    assert "no parse" in cli("chart -g g.pcfg c").err


def test_chart_beyond_float_range(cli):
    Path("big.pcfg").write_text("S -> 'a' S [1e300] | 'a' [2e300]")
    assert "2e+600" in cli("chart -g big.pcfg", "a a").out
    whole = cli("chart -g big.pcfg --json", "a a").rows[-1]
    assert (whole["p"], whole["q"], whole["inside"]) == (1, 2, None)
    assert whole["log_inside"] == pytest.approx(math.log(2 * 10**600))


@pytest.mark.parametrize(
    ("log", "text"),
    [(math.log(3.1) - 4521 * math.log(10), "3.1e-4521"), (-math.inf, "0"), (math.inf, "inf")],
)
def test_values_print_from_their_logs(log, text):
    assert power_text(log) == text


def test_extract(cli):
    result = cli("extract --plain", stdin="(S (N a) (N b))")
    assert result.out == "S -> N N [1.0]\nN -> 'a' [0.5]\nN -> 'b' [0.5]\n"
    assert result.err == "1 tree: 3 rules, 2 nonterminals, 2 words\n"
    cli("extract -o out.gr --start N", stdin="(S (N a) (N b))")
    assert pk.Grammar.load("out.gr").start == "N"


def test_version(cli):
    assert cli("--version").out.startswith("pcfgkit 0.")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score -g none.pcfg corpus.txt", "cannot read none.pcfg"),
        ("score -g corpus.txt corpus.txt", "corpus.txt, line 1"),
        ("score -g g.pcfg corpus.txt -o g.pcfg", "would overwrite"),
        ("score -g g.pcfg corpus.txt --start [red]X", "'[red]X' has no rules"),
        ("score -g g.pcfg corpus.txt --threads 0", "--threads"),
        ("score -g -", "standard input"),
        ("score corpus.txt", "--grammar"),
        ("score -g \x1b[2J.pcfg", "\\u001b[2J.pcfg"),
        ("counts -g g.pcfg corpus.txt -o none/out.txt", "cannot write none/out.txt"),
        ("chart -g g.pcfg", "exactly one"),
        ("chart -g g.pcfg a -o chart.png", "ends in .svg or .html"),
        ("extract corpus.txt", "outside any tree"),
        ("train corpus.txt -o out.pcfg", "exactly one of -g"),
        ("train corpus.txt -o out.pcfg -g g.pcfg --nonterminals 2", "exactly one of -g"),
        ("train corpus.txt -o out.pcfg -g g.pcfg --preterminals 2", "--preterminals"),
        ("train corpus.txt -o out.pcfg --nonterminals 2 --start S", "--start"),
        ("train corpus.txt -o ./corpus.txt -g g.pcfg", "would overwrite"),
        ("train corpus.txt -o none/out.pcfg -g g.pcfg", "cannot write"),
        ("train corpus.txt -o out.xyz -g g.pcfg", "--output-format"),
        ("train corpus.txt -o - -g g.pcfg --json", "share standard output"),
        ("train -o out.pcfg -g -", "share standard input"),
    ],
)
def test_bad_input_exits_2_before_any_work(cli, line, message):
    result = cli(line)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert "iteration 0" not in result.err
    assert sorted(path.name for path in Path().iterdir()) == ["corpus.txt", "g.pcfg"]


def test_convert_to_chomsky_normal_form(cli):
    result = cli("convert --cnf --normalize", stdin="S -> A | A 'b'\nA -> 'a'\n")
    rules = ["A -> 'a' [1.0]", "S -> 'a' [0.5]", "S -> A X1 [0.5]", "X1 -> 'b' [1.0]"]
    assert sorted(result.out.splitlines()) == rules
    assert "is a treebank" in cli("convert --cnf", stdin="(S (A a))").err
