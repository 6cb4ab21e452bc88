import math
from pathlib import Path

import pytest

SPLIT = "S -> X^<sub1>0 [0.5] | X^<sub1>1 [0.5]\nX^<sub1>0 -> 'a' [1]\nX^<sub1>1 -> 'a' [1]\n"


def test_masked(cli):
    result = cli("masked -g g.pcfg corpus.txt --json --top 1")
    assert [(row["line"], row["position"], row["log_prob"]) for row in result.rows] == [
        (1, 1, pytest.approx(math.log(2 / 3))),
        (3, 1, pytest.approx(math.log(2 / 3))),
        (3, 2, pytest.approx(math.log(1 / 3))),
        (4, 1, None),
    ]
    assert result.rows[-1]["alternatives"] == pytest.approx({"a": 2 / 3})
    assert "first on line 4" in result.err
    assert (
        cli("masked -g g.pcfg", stdin="c").out == "line\tposition\tword\tlog_prob\n1\t1\tc\t-inf\n"
    )
    rows = cli("masked -g g.pcfg --top 5", stdin="c").out.splitlines()
    assert [row.split("\t")[4] for row in rows] == ["alternative", "a", "b"]


def test_posteriors(cli):
    result = cli("posteriors -g g.pcfg corpus.txt --json")
    assert [(row["line"], row["p"], row["q"], row["label"]) for row in result.rows] == [
        (1, 1, 1, "S"),
        (3, 1, 2, "S"),
        (3, 1, 1, "S"),
        (3, 2, 2, "S"),
    ]
    assert "1 sentence, first on line 4" in result.err
    spans = cli("posteriors -g g.pcfg --least 0.6", stdin="a a a").out.splitlines()
    assert [row[2:5] for row in spans[1:]] == ["1\t3", "1\t1", "2\t2", "3\t3"]
    [row] = cli("posteriors -g g.pcfg --of-tags --json", stdin="b").rows
    assert row == pytest.approx(
        {"line": 1, "p": 1, "q": 1, "word": "b", "tag": "S", "posterior": 1}
    )


def test_chart_has_labels_unless_symbols_are_asked_for(cli):
    Path("split.pcfg").write_text(SPLIT)
    assert [row["symbol"] for row in cli("chart -g split.pcfg a --json").rows] == ["S", "X"]
    assert "sub1" not in cli("chart -g split.pcfg a").out
    assert "X^<sub1>1" in cli("chart -g split.pcfg a --symbols --draw").out
