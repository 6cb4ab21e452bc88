from pathlib import Path

import pytest

import pcfgkit as pk

TREE = "(S (NP (N owls)) (VP (V hunt) (NP (N mice))))"


@pytest.fixture(autouse=True)
def treebank(files):
    Path("t.ptb").write_text(f"{TREE}\n" * 5)
    Path("hash.ptb").write_text("(S (SYM #) (CD 1))")
    Path("empty.ptb").touch()


def test_refine_reports_each_cycle_and_its_grammar_parses(cli):
    result = cli("refine t.ptb -o r.npz --cycles 2 --product 2 --seed 3 --heldout t.ptb --json")
    assert [(row["cycle"], row["heldout"]["f1"]) for row in result.rows] == [(1, 100), (2, 100)]
    expected = pk.refine(pk.read_trees("t.ptb"), cycles=2, product=2, seed=3)
    assert pk.Grammar.load("r.npz").rules == expected.rules
    for flags in "", "--viterbi", "--prune 0.01":
        assert cli(f"parse -g r.npz {flags}", stdin="owls hunt mice").out == TREE + "\n"
    exact, pruned = (
        cli(f"score -g r.npz --json {flags}", stdin="owls hunt mice").rows[0]["log_prob"]
        for flags in ("", "--prune 0.01")
    )
    assert exact - 1e-3 < pruned < exact


def test_ctrl_c_saves_the_last_cycle(cli, monkeypatch):
    def interrupted(trees, **_):
        yield from steps(trees, cycles=1)
        raise KeyboardInterrupt

    steps = pk.refine_steps
    expected = pk.refine(pk.read_trees("t.ptb"), cycles=1)
    monkeypatch.setattr(pk, "refine_steps", interrupted)
    assert cli("refine t.ptb -o r.pcfg").status == 130
    assert pk.Grammar.load("r.pcfg").rules == expected.rules


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("refine t.ptb -o t.ptb", "overwrite"),
        ("refine t.ptb -o r.unknown", "suffix"),
        ("refine hash.ptb -o r.gr", "would start a comment"),
        ("refine t.ptb -o r.npz --output-format dense", "Chomsky"),
        ("refine t.ptb -o out --checkpoint out", "cannot write"),
        ("refine t.ptb -o r.npz --heldout empty.ptb", "no held-out tree"),
        ("refine t.ptb -o - --json", "share standard output"),
        ("refine t.ptb -o r.pcfg --cycles 50", "from 1 to 7"),
        ("refine corpus.txt -o r.pcfg", "outside any tree"),
        ("parse -g g.pcfg corpus.txt --prune 0.1", "subcategories"),
        ("parse -g g.pcfg corpus.txt --viterbi --min-risk", "only one"),
    ],
)
def test_bad_input_is_refused_before_any_cycle(cli, line, message):
    result = cli(line)
    assert result.status == 2
    assert message in result.err
    assert "cycle 1:" not in result.err
