from pathlib import Path

import pytest

import pcfgkit as pk

TREES = """( (S (NP-SBJ (D the) (N owl))
     (VP (V eats) (NP (-NONE- *)))))
( (S (NP (N mice)) (VP (V see) (NP (D an) (J old) (N owl)))))
"""


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ("", "the owl eats"),
        ("--to tags", "D N V"),
        ("--to tagged", "the/D owl/N eats/V"),
        ("--to trees", "( (S (NP-SBJ (D the) (N owl)) (VP (V eats) (NP (-NONE- *)))))"),
        ("--to clean-trees", "(ROOT (S (NP (D the) (N owl)) (VP (V eats))))"),
    ],
)
def test_convert_a_treebank(cli, options, first):
    assert cli(f"convert {options}", stdin=TREES).out.splitlines()[0] == first


def test_convert_keeps_a_spaced_leaf_whole(cli):
    cli("convert -o out.mrg", stdin="[S [N a 1] [V b]]")
    assert cli("convert out.mrg").out == "a\u00a01 b\n"


@pytest.mark.parametrize("name", ["out.lt", "out.gr", "out.npz", "out.pcfg.gz"])
def test_convert_a_grammar_and_back(cli, name):
    cli(f"convert g.pcfg -o {name}")
    assert cli(f"convert {name}").out == pk.Grammar.load("g.pcfg").to_string()


def test_convert_conllu(cli):
    row = "1\towls\t_\tNOUN\t_\t_\t0\troot\t_\t_\n"
    assert cli("convert", stdin=row).out == "owls\n"
    assert cli("convert --corpus-format conllu-tags", stdin=row).out == "NOUN\n"


def test_eval(cli):
    Path("gold.mrg").write_text(TREES)
    test = "(ROOT (S (NP (D the) (N owl)) (VP (V eats))))\n(())\n"
    (row,) = cli("eval gold.mrg --json", stdin=test).rows
    assert (row["parsed"], row["precision"], row["f1"]) == (1, 100, pytest.approx(60))
    assert cli("eval gold.mrg --max-length 3", stdin=test).out.count("100.00") == 12
    assert cli("eval gold.mrg --baseline right --json").rows[0]["unlabelled_recall"] == 400 / 7


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert - -o out.pcfg", "pcfgkit extract"),
        ("convert - --to leaves", "choose one of"),
        ("convert g.pcfg --to tags", "is a grammar"),
        ("eval - --baseline up", "choose one of"),
        ("eval - g.pcfg --baseline left", "leave out TEST"),
    ],
)
def test_refusals(cli, line, message):
    result = cli(line, stdin=TREES)
    assert result.status == 2
    assert message in result.err


def test_from_treebank_to_score(cli):
    Path("gold.mrg").write_text(TREES)
    cli("extract gold.mrg -o gold.pcfg")
    parsed = cli("parse -g gold.pcfg", stdin=cli("convert gold.mrg").out).out
    assert cli("eval gold.mrg --json", stdin=parsed).rows[0]["f1"] == 100


@pytest.mark.parametrize("command", ["score", "counts", "parse", "surprisal", "check"])
def test_commands_share_the_corpus_format(cli, command):
    line = f"{command} - -g g.pcfg"
    assert cli(f"{line} --corpus-format characters", stdin="ab") == cli(line, stdin="a b")


def test_a_counted_sentence_trains_like_its_repeats(cli):
    line = "train - -g g.pcfg --iterations 2 -o"
    cli(f"{line} counted.pcfg --corpus-format counts", stdin="2 a b\n1 a")
    cli(f"{line} repeated.pcfg", stdin="a b\na\na b")
    assert Path("counted.pcfg").read_text() == Path("repeated.pcfg").read_text()


CHORDS = "(C (G-7 (D-7b5 z) (G-7 x)) (C y))\n(C (C-7 x) (C y))\n"


@pytest.mark.parametrize(
    "line",
    [
        "extract chords.ptb --plain",
        "convert chords.ptb --to tags",
        "convert chords.ptb --to clean-trees",
        "refine chords.ptb --cycles 1 --heldout chords.ptb -o -",
    ],
)
def test_labels_are_kept_or_their_merging_is_told(cli, line):
    Path("chords.ptb").write_text(CHORDS)
    cut, whole = cli(line), cli(f"{line} --keep-labels")
    assert "C-7" not in cut.out
    assert "G (G-7)" in cut.err
    assert "C (C-7)" in cut.err
    assert "C-7" in whole.out
    assert "merged" not in whole.err


@pytest.mark.parametrize("mode", ["", "--evalb"])
def test_eval_compares_whole_labels_on_request(cli, mode):
    Path("chords.ptb").write_text(CHORDS)
    line, test = f"eval chords.ptb --json {mode}", CHORDS.replace("(G-7 (", "(G-9 (")
    cut, whole = (cli(f"{line} {keep}", stdin=test).rows[0] for keep in ("", "--keep-labels"))
    assert cut["matched_brackets"] == cut["gold_brackets"] == whole["matched_brackets"] + 1


def test_tree_brackets_keep_labels(cli):
    cli("extract --plain --keep-labels -o chords.pcfg", stdin=CHORDS)
    line = "score - -g chords.pcfg --json --corpus-format labelled-tree-brackets"
    cut, whole = (cli(f"{line} {keep}", stdin=CHORDS) for keep in ("", "--keep-labels"))
    assert cut.rows[0]["log_prob"] is None
    assert "C (C-7)" in cut.err
    assert whole.rows[0]["log_prob"] < 0
    assert "is for trees" in cli("score corpus.txt -g g.pcfg --keep-labels").err


@pytest.mark.parametrize("options", ["", "--entropy"])
def test_eval_accepts_parses_that_look_like_annotation(cli, options):
    Path("gold.mrg").write_text("(S (SYM *) (CD 0))\n(S (-NONE- *))\n(S (N owls))\n")
    Path("odd.pcfg").write_text("S -> NP WNP E [1]\nNP -> '*' [1]\nWNP -> '0' [1]\nE -> [1]\n")
    parsed = cli(f"parse -g odd.pcfg {options}", stdin=cli("convert gold.mrg").out).out
    assert cli("eval gold.mrg --json", stdin=parsed).rows[0]["parsed"] == 2
