import json
from pathlib import Path

import nltk
import pytest

import pcfgkit as pk

CASES = json.loads((Path(__file__).parents[1] / "cases.json").read_text("utf-8"))
CASE_NAMED = {case["name"]: case for case in CASES}


def read(text, format="pcfg"):
    return [(str(rule), rule.weight) for rule in pk.Grammar.from_string(text, format).rules]


def nltk_rules(grammar):
    rules = (
        pk.Rule(
            str(rule.lhs()),
            tuple(pk.Symbol(str(child), isinstance(child, str)) for child in rule.rhs()),
            rule.prob() if isinstance(grammar, nltk.PCFG) else 1.0,
        )
        for rule in grammar.productions()
    )
    return pk.Grammar.from_rules(rules).rules


@pytest.mark.parametrize("name", [case["name"] for case in CASES if "expected_counts" in case])
def test_cases_have_the_expected_rules(name):
    case = CASE_NAMED[name]
    rules = read(case["grammar"], case["grammar_suffix"][1:])
    assert {rule for rule, _ in rules} == set(case["expected_counts"])


@pytest.mark.parametrize("name", ["negative-weight", "unclosed-quote"])
def test_cases_are_refused(name):
    with pytest.raises(pk.FormatError, match=CASE_NAMED[name]["error"]):
        read(CASE_NAMED[name]["grammar"])


@pytest.mark.parametrize(
    "text",
    [
        "S -> 'a''b' | \"it's\"B|\nB ->'#' '|' '[1]' '\\'",
        "S -> '' | \"\" 'a b'",
        "# S -> 'no' \\\nS -> A \\\n   B | \\\n 'c'\n% start A\nA -> S/NP^<x-y>",
        "S -> A->B\nA->B -> 'x'\n# -> 'a comment'",
        "S\u00a0->\u00a0A\u3000'\u00a0' 'a\u2028b'",
        "S -> [0.5] A | [.25] | 'b'[0.25]\nA -> 'a' [1.]",
        "S -> S S [0.25]\nS -> S [0.25]\nS -> S S [0.25]\nS -> [0.25]",
    ],
)
def test_what_nltk_accepts_means_the_same(text):
    theirs = (nltk.PCFG if "25]" in text else nltk.CFG).fromstring(text)
    ours = pk.Grammar.from_string(text)
    assert ours.rules == nltk_rules(theirs)
    assert ours.start == str(theirs.start())


def test_treebank_tags_are_bare_nonterminals():
    tags = ["PRP$", "-LRB-", ",", ".", ":", "$", "``", "''", "#"]
    lines = [f"S -> {' '.join(tags)} [1]", *(f"{tag} -> 'w' [1]" for tag in tags)]
    grammar = pk.Grammar.from_string("\n".join(lines))
    assert grammar.rules[0].children == tuple(map(pk.Symbol, tags))
    assert [rule.parent for rule in grammar.rules] == ["S", *tags]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("S->A 'b' # don't | C", [("S -> A 'b'", 1)]),
        ("\\# -> # [2] # the pound's tag", [("# -> #", 2)]),
        ("N\\' -> S\\NP 'a' [1e-3]", [("N' -> S\\NP 'a'", 0.001)]),
        ("S -> $'a\\u0020\\'b' [ 2 ]", [('S -> "a \'b"', 2)]),
        ("S -> A \\", [("S -> 'A'", 1)]),
    ],
)
def test_extensions(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("format", "line", "cause"),
    [
        ("pcfg", "S -> 'a'", "line 2 has no weight, but one on line 1 has"),
        ("pcfg", "S -> 'a' [0.5", "no partner"),
        ("pcfg", "S -> 'a' [1,500]", "decimals or thousands"),
        ("pcfg", "S -> 'a' [1/0]", "not a number"),
        ("pcfg", "S -> 'a' [1 bias=2]", "unknown or repeated attribute"),
        ("pcfg", "S -> 'a' (0.5) [1]", "no rules; write a weight like"),
        ("earleyx", "S->[_a]", "not a rule"),
        ("earleyx", "_a->[S] : 1", "not a rule"),
        ("earleyx", "x S->[S] : 1", "pseudo-count 'x'"),
        ("pcfg", "S -> 'a' []", "not a number"),
        ("pcfg", "S -> 'a' [-1]", "-1 is negative"),
        ("pcfg", "S -> 'a' [nan]", "out of range"),
        ("pcfg", "S -> 'a' [1e999]", "out of range"),
        ("pcfg", "S -> 'a' [1e-999]", "out of range"),
        ("pcfg", "S -> 'a' [0.5] 'b' [0.5]", "two weights"),
        ("pcfg", "S -> S -> 'a' [1]", "second arrow"),
        ("pcfg", "S S -> 'a' [1]", "not a rule"),
        ("pcfg", "S 'a' [1]", "not a rule"),
        ("pcfg", "'a' -> S [1]", "not a rule"),
        ("pcfg", "%begin S", "%start X"),
        ("lt", "S-->a", "not a rule"),
        ("lt", "1 2 3 S --> a", "not a rule"),
        ("lt", "A B --> a", "'A' is not a number"),
        ("lt", "1 inf S --> a", "pseudo-count 'inf'"),
        ("gr", "S\ta", "'S' is not a number"),
        ("gr", "1", "not a rule"),
        ("gr", "1 S --> a", "not a rule"),
        ("gr", "1\tS\t#", "starts a comment"),
    ],
)
def test_errors_name_the_line_and_cause(format, line, cause):
    first = {"pcfg": "S -> 'a' [1]", "lt": "S --> a", "gr": "1\tS\ta"}.get(format, "S->[_a] : 1")
    with pytest.raises(pk.FormatError, match=f"line 2: .*{cause}"):
        read(f"{first}\n{line}\n", format)


def test_lt_numbers_are_weight_then_pseudocount():
    text = "# a comment\n2 --> # x\n3 # --> y\n.5 -4 # --> 2\n"
    rules = pk.Grammar.from_string(text, "lt").rules
    assert [(str(rule), rule.weight, rule.pseudocount) for rule in rules] == [
        ("2 -> # 'x'", 1, 0),
        ("# -> 'y'", 3, 0),
        ("# -> 2", 0.5, -4),
    ]


def test_symbols_joined_by_a_no_break_space_are_pointed_out(caplog):
    assert read("1\tS\tNew\u00a0York", "gr") == [("S -> 'New\u00a0York'", 1)]
    assert not caplog.text
    read("1\tS\tS\u00a0S", "gr")
    assert "is read as one word" in caplog.text


def test_start_symbol():
    text = "1\tS\ta\n1\tROOT\tS # why\n"
    assert pk.Grammar.from_string(text, "gr").start == "ROOT"
    assert pk.Grammar.from_string(text, "gr", start="S").start == "S"
    assert pk.Grammar.from_string("S --> a\nROOT --> S", "lt").start == "S"
    with pytest.raises(pk.GrammarError, match="'Top' has no rules"):
        pk.Grammar.from_string("%start Top\nS -> 'a'")


@pytest.mark.parametrize("suffix", [".pcfg", ".lt", ".gr"])
def test_an_empty_file_is_named(tmp_path, suffix):
    path = tmp_path / f"empty{suffix}"
    path.touch()
    with pytest.raises(pk.GrammarError, match=f"empty{suffix}: the grammar has no rules"):
        pk.Grammar.load(path)


def test_format_overrides_the_suffix(tmp_path):
    path = tmp_path / "rules.dat"
    path.write_text("S --> a")
    assert pk.Grammar.load(path, format="lt").words == ("a",)
    with pytest.raises(pk.UsageError, match="pcfg, cfg, lt, gr"):
        pk.Grammar.load(path).save(path)
    with pytest.raises(pk.UsageError, match="unknown grammar format 'xml'"):
        pk.Grammar.load(path, format="xml")


def test_public_nltk_grammars_mean_the_same(data):
    paths = sorted(data.glob("nltk-grammars/*/*cfg"))
    assert paths
    for path in paths:
        text = path.read_text("latin-1" if path.parent.name == "large_grammars" else "utf-8")
        theirs = (nltk.PCFG if path.suffix == ".pcfg" else nltk.CFG).fromstring(text)
        assert pk.Grammar.load(path).rules == nltk_rules(theirs), path


@pytest.mark.parametrize(
    ("name", "rules", "start"),
    [
        ("eisner/wallstreet.gr", 10_668, "ROOT"),
        ("eisner/english.gr", 98, "ROOT"),
        ("johnson-io/testengger-readme.lt", 29, "S1"),
    ],
)
def test_public_unquoted_grammars(data, name, rules, start):
    grammar = pk.Grammar.load(data / name)
    assert (len(grammar.rules), grammar.start) == (rules, start)
