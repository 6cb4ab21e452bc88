import math

import pytest

TREES = ["(S a)", "", "(S (S a) (S b))", "(())"]


@pytest.mark.parametrize("flags", ["", "--min-risk", "--min-risk --bracket-cost 0.1"])
def test_one_line_for_each_line(cli, flags):
    status, out, err = cli(f"parse -g g.pcfg corpus.txt {flags}")
    assert (status, out.splitlines()) == (0, TREES)
    assert "line 4" in err


def test_blank_lines_at_the_ends_are_echoed(cli):
    assert cli("parse -g g.pcfg", stdin="\na\n \n").out == "\n(S a)\n\n"
    assert cli("parse -g g.pcfg --empty-sentences", stdin="\na\n").out == "(())\n(S a)\n"


def test_json(cli):
    first, _, last = cli("parse -g g.pcfg corpus.txt --json --entropy").rows
    assert (first["tree"], first["log_prob"]) == ("(S a)", pytest.approx(math.log(0.5)))
    assert last == {"line": 4, "sentence": "c", "tree": None, "log_prob": None, "entropy": None}


def test_k_best_and_entropy(cli):
    out = cli("parse -g g.pcfg --k-best 5 --entropy", stdin="a a a\nc\n").out
    *rows, failed = (line.split("\t") for line in out.splitlines())
    assert failed == ["2", "-inf", "-inf", "(())"]
    assert len({row[3] for row in rows}) == 2
    assert list(map(float, rows[1][:3])) == pytest.approx([1, math.log(2**-7), math.log(2)])


def test_samples_differ_by_line_and_by_seed(cli):
    one, two, again = (
        cli(f"parse -g g.pcfg --samples 20 --json --seed {seed}", stdin="a a a a\n" * 2).rows
        for seed in (1, 2, 1)
    )
    assert one == again != two
    assert len(one[0]["parses"]) == 20
    assert one[0]["parses"] != one[1]["parses"]


def test_draw(cli):
    first, *picture = cli("parse -g g.pcfg --draw", stdin="a b\n").out.splitlines()
    assert (first, picture[0].strip(), picture[-1].split()) == (TREES[2], "S", ["a", "b"])


@pytest.mark.parametrize(
    "flags", ["--k-best 2 --min-risk", "--bracket-cost 0.2", "--draw --json", "--k-best 0"]
)
def test_bad_options(cli, flags):
    assert cli(f"parse -g g.pcfg corpus.txt {flags}")[:2] == (2, "")
