import math
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from scipy.special import digamma

import pcfgkit as pk

RULES = "S --> S S\n2 S --> A\n1 0.5 A --> a\n3 A --> b\nA --> c\n"


@pytest.fixture(autouse=True)
def inputs(files):
    Path("g.lt").write_text(RULES)
    Path("y.yld").write_text("a b\nb\nb b a\n")


def weights_in(output):
    return {rule: float(weight) for weight, rule in re.findall(r"(.+)\t(.+)", output)}


def test_the_published_run(cli, data):
    folder = data / "johnson-io"
    result = cli("io -d 1000 -g", str(folder / "testengger-readme.lt"), str(folder / "testeng.yld"))
    *_, last_row, summary = result.err.splitlines()
    assert last_row.split("\t")[:5] == ["6", "1", "12", "27.8111", "1.38355"]
    assert summary == "# run 0, entropy 1.38355, 12 rules"
    assert weights_in(result.out)["VP --> V NP"] == 0.6


def test_the_grammar_comes_from_standard_input_and_is_printed_only_on_request(cli):
    result = cli("io y.yld", stdin=RULES)
    assert (result.status, result.out) == (0, "")
    assert re.fullmatch(r"# run 0, entropy [\d.]+, 4 rules\n", result.err)


def test_the_default_bias_goes_only_to_rules_without_one(cli):
    found = weights_in(cli("io -d 1 -n 1 -a 2 -g g.lt y.yld").out)
    assert [found[f"A --> {word}"] for word in "abc"] == pytest.approx(
        [2.5 / 10.5, 6 / 10.5, 2 / 10.5], rel=1e-5
    )


def test_the_variational_update_is_renormalised(cli):
    found = weights_in(cli("io -d 1 -n 1 -V -g g.lt y.yld").out)
    a, b = math.exp(digamma(2.5)), math.exp(digamma(4))
    assert found["A --> a"] == pytest.approx(a / (a + b), rel=1e-5)


def test_annealing_stops_one_step_short_and_the_trace_can_go_to_a_file(cli):
    assert cli("io -d 1000 -b 8 -B 1 -N 4 -m 5 -n 5 -T trace -g g.lt y.yld").err == ""
    rows = [line.split("\t") for line in Path("trace").read_text().splitlines() if line[0] != "#"]
    assert [row[1] for row in rows] == ["8", "8", "4", "2", "1", "1"]


def test_counts_and_the_length_limit(cli):
    Path("counted.yld").write_text("2 a b\n1 b\n7 a a a\n")
    Path("plain.yld").write_text("a b\n\na b\nb\n")
    assert cli("io -d 1 -c -l 2 -g g.lt counted.yld") == cli("io -d 1 -g g.lt plain.yld")


def test_jitter_is_seeded_and_differs_between_runs(cli):
    first, again, other = (
        cli(f"io -d 1000 -j 1 -n 1 -R 2 -S {s} -g g.lt y.yld") for s in (1, 1, 2)
    )
    losses = [
        re.findall(r"^0\t1\t5\t(\S+)", each.err, re.MULTILINE) for each in (first, again, other)
    ]
    assert losses[0] == losses[1] != losses[2]
    assert len(set(losses[0])) == 2


def test_an_unknown_word_fails_only_its_sentence_and_is_reported(cli):
    Path("y.yld").write_text("a\nS z\n")
    assert "1 sentences failed to parse" in cli("io -g g.lt y.yld").err
    assert "0\t1\t5 1 sentences failed to parse\t" in cli("io -d 1000 -g g.lt y.yld").err
    assert "Sentence 2:\n S z\nFailed to parse." in cli("io -d 10000 -g g.lt y.yld").err


def test_pruning_the_first_rule_does_not_change_the_start_symbol(cli):
    Path("g.lt").write_text("S --> z\nA --> a\nA --> b\nS --> A\nS --> A S\n")
    assert pk.Grammar.from_string(cli("io -d 1 -g g.lt y.yld").out, "lt").start == "S"


@pytest.mark.parametrize("line", ["-l 1 -p 0.9", "-T y.yld", "-b 0"])
def test_bad_input_exits_with_2_and_loses_nothing(cli, line):
    assert cli(f"io {line} -g g.lt y.yld").status == 2
    assert Path("y.yld").read_text() == "a b\nb\nb b a\n"


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-a 0.5",
        "-a -0.1",
        "-V -a 0.1",
        "-s 1e-3",
        "-p 0.2",
        "-l 2",
        "-m 9",
        "-R 2",
        "-b 2 -N 4 -m 6",
    ],
)
def test_agrees_with_io_itself(cli, flags):
    program = shutil.which(os.environ.get("PCFGKIT_IO", ""))
    if not program:
        pytest.skip("set PCFGKIT_IO to a built copy of Mark Johnson's io")
    line = f"-d 1000 {flags} -g g.lt y.yld"
    theirs = subprocess.run([program, *line.split()], capture_output=True, text=True, timeout=20)
    ours = cli(f"io {line}")
    untimed = [re.sub(r"\t\S+\n", "\n", text) for text in (ours.err, theirs.stderr)]
    assert (ours.out, untimed[0]) == (theirs.stdout, untimed[1])


def test_a_colon_after_a_count_is_a_word(cli):
    Path("g.lt").write_text("S --> A A\nA --> a\nA --> :\n")
    Path("y.yld").write_text("2 : a\n")
    assert weights_in(cli("io -c -d 1 -g g.lt y.yld").out)["A --> :"] == 0.5


def test_empty_yields_are_named(cli):
    Path("y.yld").write_text("\n")
    assert "y.yld has no sentences" in cli("io -g g.lt y.yld").err


def test_the_other_order_of_numbers_has_a_remedy_without_flags(cli):
    Path("g.lt").write_text(RULES.replace("1 0.5", ""))
    assert "pcfgkit convert" in cli("io -n 1 -g g.lt y.yld").err
