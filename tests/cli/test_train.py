import math
from dataclasses import replace
from pathlib import Path

import pytest

import pcfgkit as pk


def test_trains_and_saves(cli):
    result = cli("train corpus.txt -g g.pcfg -o out.lt --json")
    assert [row["iteration"] for row in result.rows] == list(range(len(result.rows)))
    assert result.rows[-1]["log_likelihood"] == pytest.approx(math.log(1 / 64))
    assert result.rows[0]["unparsed_lines"] == [4]
    assert pk.Grammar.load("out.lt").weights == pytest.approx([0.25, 0.5, 0.25])
    assert "converged" in result.err
    assert "normalized" not in result.err


def test_says_what_it_did(cli):
    Path("g.lt").write_text("S --> a\n1 2 S --> b\n")
    result = cli("train -g g.lt -o out.pcfg --iterations 1 --tol 0", stdin="a\n" + "c\n" * 25)
    for fact in (
        "normalized the grammar",
        "pseudo-counts of 1 rule",
        "no parse for 25 sentences",
        "lines 2, 3, 4,",
        "and 5 more",
        "iteration 1: log likelihood -1.098612",
        "limit of 1 iteration",
    ):
        assert fact in result.err
    assert pk.Grammar.load("out.pcfg").pseudocounts.tolist() == [0, 2]


def test_no_parse_at_all_is_an_error(cli):
    result = cli("train -g g.pcfg -o out.pcfg", stdin="c\n")
    assert result.status == 2
    assert not Path("out.pcfg").exists()


def test_a_format_that_cannot_hold_the_result_is_refused_first(cli):
    Path("g.pcfg").write_text("a -> 'a'")
    result = cli("train corpus.txt -g g.pcfg -o out.lt --json")
    assert (result.status, result.out) == (2, "")
    assert "both a word and a nonterminal" in result.err


def test_random_starts_follow_the_seed(cli):
    first, again, other = (
        cli(f"train corpus.txt --nonterminals 2 --iterations 2 -o - --seed {seed}").out
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_random_start_ends_with_classes_for_unknown_words(cli):
    def parses(options):
        assert cli(f"train corpus.txt --iterations 2 -o out.pcfg {options}").status == 0
        return cli("parse -g out.pcfg", stdin="a unheard").out != "(())\n"

    assert not parses("--nonterminals 2 --no-unknown-words --checkpoint ck")
    assert set(pk.Grammar.load("out.pcfg").words) == {"a", "b", "c"}
    assert parses("--nonterminals 2 --checkpoint ck")
    assert not parses("-g out.pcfg")
    assert parses("-g out.pcfg --unknown-words")


def test_a_fall_is_reported(cli, monkeypatch):
    grammar = pk.Grammar.load("g.pcfg")
    fit = pk.train(grammar, ["a"], iterations=1)
    fallen = replace(fit, fell=True, converged=False)
    monkeypatch.setattr("pcfgkit.api.train_steps", lambda *_, **__: iter([fallen]))
    assert "likelihood fell in iteration 1" in cli("train -g g.pcfg -o out.pcfg", stdin="a").err


@pytest.mark.parametrize("name", ["g.pcfg", "g.npz", "h.rules"])
def test_training_in_place_resumes_after_ctrl_c(cli, monkeypatch, name):
    def interrupted(fit, *_):
        if fit.iterations == 2:
            raise KeyboardInterrupt

    pk.Grammar.from_string("S -> S S [.2] | A [.3] | 'a' [.5]\nA -> 'a' [.5] | 'b' [.5]").save(name)
    line = f"train corpus.txt -g {name} --iterations 5 --tol 0"
    assert cli(f"{line} -o unbroken{Path(name).suffix}").status == 0
    with monkeypatch.context() as patch:
        patch.setattr("pcfgkit.cli.train_report.report_iteration", interrupted)
        assert cli(f"{line} -o {name} --checkpoint ck").status == 130
    assert "resuming" in cli(f"{line} -o {name} --checkpoint ck").err
    assert Path(name).read_bytes() == Path(name).with_stem("unbroken").read_bytes()


def test_ctrl_c_during_the_last_save_loses_nothing(cli, monkeypatch):
    def interrupted(*_):
        monkeypatch.setattr(pk.Grammar, "save", save)
        raise KeyboardInterrupt

    save, line = pk.Grammar.save, "train corpus.txt -g g.pcfg"
    monkeypatch.setattr(pk.Grammar, "save", interrupted)
    assert cli(f"{line} -o out.pcfg").status == 130
    assert Path("out.pcfg").read_text() == cli(f"{line} -o -").out


def test_an_early_interrupt_leaves_the_output_alone(cli, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt
        yield

    monkeypatch.setattr("pcfgkit.api.train_steps", interrupted)
    result = cli("train corpus.txt -g g.pcfg -o out.pcfg")
    assert result.status == 130
    assert "nothing saved" in result.err
    assert not Path("out.pcfg").exists()
