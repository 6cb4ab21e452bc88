"""Formats told apart by content, and rules as people type them."""

import io
import re

import pytest

import pcfgkit as pk
from pcfgkit.model import table

CLEAN = pk.Grammar.from_string("S -> S B [0.25] | 'a' [0.75]\nB -> 'b' [1]")
TEXTS = [
    "S → S B [0,25] | 'a' [3/4]  # why\nB→'b' [100%]",
    'S ::= S B [1/4]\n    | "a" [ 0,75 ]\nB ::= "b" [1]',
    "S -> S B [.25]\nS -> ‘a’ [.75]\nB -> “b” [1]",
    "S ⟶ S B [.25] | a [.75]\nB ⟶ b [1]",
    "S --> S B [.25] | 'a' [.75]\nB --> 'b' [1]",
    "# title\n\n1/4 S --> S B # why\n0,75 S --> a\nB --> b",
    "0.25 S → S B\n0.75 S -> a\n1 B ::= b",
    "1/4\tS\tS B # why\n0,75\tS\ta\n1\tB\tb",
    "# title\nS->[S B] : 1/4 # why\n\n S -> [ _a ]: 0,75\nB->[_b] : 1.0e+00",
]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("name", ["g.txt", "g.gr", "g", "g.grammar", "-"])
def test_typed_rules_give_the_clean_grammar(tmp_path, monkeypatch, text, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    (tmp_path / name).write_text(text, "utf-8")
    assert pk.Grammar.load(name).rules == CLEAN.rules
    assert pk.looks_like_grammar(text)


def test_epsilon_is_nothing_unless_it_has_rules():
    assert str(pk.Grammar.from_string("S → a S b | ε").rules[1]) == "S ->"
    assert str(pk.Grammar.from_string("S -> ε\nε -> 'e'").rules[0]) == "S -> ε"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "the dog barks\na -> b\nthe end",
        "3 the dog\n2 a cat",
        "3\tthe dog\n2\ta cat",
        "(S (SYM ->) (NN x))",
        "# text = Hi\n1\tHi\thi\tINTJ\tUH\t_\t0\troot\t_\t_",
    ],
)
def test_other_text_is_no_grammar(text):
    assert not pk.looks_like_grammar(text)


def test_a_wrong_format_names_the_right_one():
    with pytest.raises(pk.FormatError, match="--format earleyx"):
        pk.Grammar.from_string("S->[_a] : 1", "lt")


def test_unquoted_words_among_quoted_ones_are_pointed_out(caplog):
    pk.Grammar.from_string("S -> 'the' dog")
    assert "put it in quotes" in caplog.text


@pytest.mark.parametrize("other", ["# --> x", "W --> #", "W --> # x", "1 2 W --> x #"])
def test_a_hash_that_is_a_symbol_starts_no_comment(other):
    assert len(pk.Grammar.from_string(f"S --> a # b\n{other}", "lt").rules[0].children) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("S --> a\n0.01 S --> b", [(1, 0), (1, 0.01)]),
        ("2 0.25 S --> a\n2 0.75 S --> b", [(0.25, 2), (0.75, 2)]),
    ],
)
def test_pseudocount_first(caplog, text, expected):
    rules = pk.Grammar.from_string(text, "lt-pseudocount-first").rules
    assert [(rule.weight, rule.pseudocount) for rule in rules] == expected
    pk.Grammar.from_string("S --> A\n0.5 A --> a\n0.5 A --> b")
    assert not caplog.text
    pk.Grammar.from_string(text)
    assert "--format lt-pseudocount-first" in caplog.text


def test_bitpar(tmp_path):
    rules = tmp_path / "g.txt"
    rules.write_text("12\tS\tN\tV\n3\tS\tV\n")
    with pytest.raises(pk.FormatError, match="no lexicon"):
        pk.Grammar.load(rules)
    (tmp_path / "g.lex").write_text("swims\tV 4\tN\t1\n\nsea otter\tN 7\n#\tN 1\n")
    expected = "S -> N V [12] | V [3]\nV -> 'swims' [4]\nN -> 'swims' [1]|'sea otter' [7]|'#' [1]"
    grammar = pk.Grammar.load(rules)
    assert grammar.rules == pk.Grammar.from_string(expected).rules
    with pytest.raises(pk.FileError, match="lexicon of another grammar"):
        grammar.save(tmp_path / "g.rules")
    (tmp_path / "other").write_text("swims\tV 4\notter\tN\n")
    with pytest.raises(pk.FormatError, match=r"other, line 2: .* not a lexicon entry"):
        pk.Grammar.load(rules, lexicon=tmp_path / "other")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"S -> '{'a' * 100_001}'", "100,001 characters"),
        ("S ->" + " S" * 100_001, "100,001 children"),
        ("S -> 'a' | 'b' | 'c'", "3 rules"),
    ],
    ids=["symbol", "children", "rules"],
)
def test_limits(monkeypatch, text, cause):
    monkeypatch.setattr(table, "MOST_RULES", 2)
    with pytest.raises(pk.LimitError, match=cause):
        pk.Grammar.from_string(text)


def test_every_public_grammar_loads_under_any_name(data, tmp_path):
    patterns = "*.grammar", "*.uniform", "*.gr", "*.lt", "*cfg"
    paths = [path for pattern in patterns for path in data.rglob(pattern)]
    assert len(paths) >= 31
    for path in paths:
        (tmp_path / "copy").write_bytes(path.read_bytes())
        assert pk.Grammar.load(tmp_path / "copy").rules == pk.Grammar.load(path).rules, path
        assert pk.looks_like_grammar(path.read_text("latin-1")), path
    for pattern in "*.ptb", "*.psd", "*.conllu", "*.sen", "*.yld*", "*sentences.txt":
        for path in data.rglob(pattern):
            assert not pk.looks_like_grammar(path.read_text("latin-1")), path


def test_training_gives_the_trace_of_earleyx(data):
    folder = data / "earleyx"
    trace = re.findall(r"Prob = (\S+)", (folder / "testengger.em-trace.txt").read_text())
    grammar = pk.Grammar.load(folder / "testengger.grammar")
    fit = pk.train(grammar, pk.read_corpus(folder / "testeng.yld.a"), iterations=8, tol=0)
    assert list(fit.log_likelihoods) == pytest.approx([-float(each) for each in trace], abs=2e-5)
