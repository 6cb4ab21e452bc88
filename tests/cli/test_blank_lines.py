"""A blank line is ambiguous when the grammar derives the empty sentence."""

from pathlib import Path

import pytest

import pcfgkit as pk

COMMANDS = "score", "counts", "parse", "check", "surprisal", "train -o out.pcfg"


@pytest.fixture(autouse=True)
def grammar(files):
    Path("e.pcfg").write_text("S -> 'a' S [0.5] | [0.5]\n")
    return pk.Grammar.load("e.pcfg")


@pytest.mark.parametrize("command", [*COMMANDS, "score --corpus-format brackets"])
def test_commands_ask(cli, command):
    result = cli(f"{command} -g e.pcfg", stdin="a\n \na a\n\n")
    assert (result.status, result.out) == (2, "")
    assert "standard input, line 2 is blank" in result.err
    assert cli(f"{command} -g e.pcfg", stdin="a\na a\n").status == 0
    for flag in "--empty-sentences", "--skip-blank-lines":
        assert cli(f"{command} -g e.pcfg {flag}", stdin="a\n\na a\n").status == 0


@pytest.mark.parametrize("format", ["words", "brackets"])
@pytest.mark.parametrize(("flag", "weight"), [("empty-sentences", 0.5), ("skip-blank-lines", 0.6)])
def test_training_does_as_it_is_told(cli, format, flag, weight):
    cli(f"train -g e.pcfg -o out.pcfg --{flag} --corpus-format {format}", stdin="a\n\na a\n")
    assert pk.Grammar.load("out.pcfg").weights[0] == pytest.approx(weight)


@pytest.mark.parametrize(
    ("rules", "status"),
    [("S -> A A\nA -> 'a' |", 2), ("S -> 'a' A\nA ->", 0), ("S -> 'a' [1] | [0]", 0)],
)
def test_only_a_grammar_that_derives_nothing_asks(cli, rules, status):
    Path("e.pcfg").write_text(rules)
    assert cli("score -g e.pcfg", stdin="a\n\n").status == status


def test_a_sheet_asks_of_a_blank_cell_and_counts_do_not(cli):
    assert "line 3 is blank" in cli("surprisal -g e.pcfg --column t", stdin="n,t\n1,a\n2,\n").err
    assert cli("score -g e.pcfg --corpus-format counts", stdin="2 a\n\n3\n").status == 0


@pytest.mark.parametrize("use", [pk.train, pk.log_prob, pk.expected_counts, pk.surprisal])
def test_python_does_not_guess(grammar, use):
    Path("s.txt").write_text("a\n\n")
    with pytest.raises(pk.UsageError, match=r"s\.txt, line 2 is blank"):
        use(grammar, pk.read_corpus("s.txt"))


def test_nor_for_heldout_text_or_a_corpus_on_disk(grammar, monkeypatch):
    Path("s.txt").write_text("a\n\n")
    monkeypatch.setattr("pcfgkit.formats.sentences.kept", list)
    with pytest.raises(pk.UsageError, match="line 2 is blank"):
        pk.train(grammar, ["a"], heldout=pk.read_corpus("s.txt"))
