import math
from pathlib import Path

import pytest

import pcfgkit as pk


def test_brackets_reach_score_counts_and_train(cli):
    Path("b.txt").write_text("(a a) b\na a b\n")
    options = "-g g.pcfg b.txt --corpus-format brackets --json"
    one, both = (row["log_prob"] for row in cli(f"score {options}").rows)
    assert both - one == pytest.approx(math.log(2))
    assert cli(f"counts {options}").rows[0]["count"] == pytest.approx(4)
    first = cli(f"train {options} -o out.pcfg --checkpoint state").rows[0]
    assert first["log_likelihood"] == pytest.approx(one + both)
    Path("b.txt").write_text("a (a b)\na a b\n")
    assert cli(f"train {options} -o out.pcfg --checkpoint state").status == 2


def test_train_on_structures_and_fold(cli):
    Path("r.fa").write_text(">x\nGGGAAACCC\n(((...)))\n>y\nGGACC\n((.))\n")
    result = cli("train -g g6 r.fa --corpus-format fasta -o out.pcfg")
    assert "opened 1 pair " in result.err
    weights = {str(rule): rule.weight for rule in pk.Grammar.load("out.pcfg").rules}
    assert weights["F -> Pair"] == pytest.approx(0.5)
    result = cli("fold -g out.pcfg r.fa --probabilities p.tsv")
    assert result.out == ">x\nGGGAAACCC\n(((...)))\n>y\nGGACC\n(...)\n"
    assert "sensitivity 80.00%, PPV 100.00%" in result.err
    assert "\nx\t1\t9\t0.9" in Path("p.tsv").read_text()
    assert cli("fold --json", stdin="GGGGAAAACCCC").rows[0]["structure"] == "((((....))))"
    assert "not one of RNA" in cli("fold -g g.pcfg r.fa").err


def test_a_fasta_name_implies_rna_only_under_a_grammar_of_bases(cli):
    Path("r.fa").write_text(">x\nGGGAAACCC\n(((...)))\n")
    assert cli("score -g g6 r.fa").out == cli("score -g g6 r.fa --corpus-format fasta").out
    Path("persian.fa").write_text("a\n")
    assert cli("score -g g.pcfg persian.fa --json").rows[0]["log_prob"] == math.log(0.5)


def test_a_run_that_ends_while_annealing_says_so(cli):
    result = cli("train -g g.pcfg corpus.txt -o out.pcfg --temperature 2 --iterations 2")
    assert "before annealing" in result.err
