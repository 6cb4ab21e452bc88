from pathlib import Path

import pytest

import pcfgkit as pk

PRODUCT = """
S -> A/1.0 [0.125] | A/1.1 [0.375] | A/2.0 [0.5]
A/1.1 -> B/1.0 A^<part1>/1. [0.25] | B/1.1 A^<part1>/1. [0.35] | 'x' [0.4]
A/1.0 -> 'x' [1] | 'y' [3] | 'z' [0]
A/2.0 -> 'x' [1]
A^<part1>/1. -> 'p' [1]
B/1.0 -> 'b' [1]
B/1.1 -> 'b' [1]
""".replace("/", "^<sub1>")


def test_a_product_is_listed_by_member_and_path_with_children_merged(cli):
    Path("p.pcfg").write_text(PRODUCT)
    assert cli("show -g p.pcfg A").out.splitlines() == [
        "label  path   share  likeliest",
        "A      1.0    25.0%  'y' 0.75 | 'x' 0.25",
        "A      1.1    75.0%  B @A 0.6 | 'x' 0.4, as in 'b p'",
        "A      2.0   100.0%  'x' 1",
        "@A     1     100.0%  'p' 1",
    ]
    assert [row["label"] for row in cli("show -g p.pcfg --json S @A").rows] == ["S", "@A"]


def test_an_unsplit_symbol_is_its_own_subcategory(cli):
    rules = [{"children": ["a"], "is_word": [True], "probability": 0.5}]
    [row] = cli("show -g g.pcfg --top 1 --json").rows
    assert len(row.pop("examples")) == 1
    assert row == {
        "label": "S",
        "member": "",
        "path": "",
        "symbol": "S",
        "share": 1,
        "rules": rules,
    }


def test_examples_are_phrases_that_the_symbol_derives():
    text = "S -> A B [1] | A '<unk1>' [1] | S C [1]\nA -> 'a' [1] | 'x' [0]\n"
    text += "B -> 'b' [1] | 'c' 'd' [1]\nC -> C [1]"
    found = {each.label: set(each.examples) for each in pk.summarize(pk.Grammar.from_string(text))}
    assert found == {"S": {("a", "b"), ("a", "c", "d")}, "A": set(), "B": {("c", "d")}, "C": set()}


def test_a_symbol_of_long_phrases_has_an_example():
    grammar = pk.Grammar.from_string("S -> A A A A A A [1]\nA -> 'a' [1]")
    assert pk.summarize(grammar, "S")[0].examples == (("a",) * 6,)


def test_shares_count_recursion_and_survive_divergence():
    text = "S -> A/0 [1]\nA/0 -> A/0 [0.75] | A/1 [0.25]\nA/1 -> 'a' [1]"
    grammar = pk.Grammar.from_string(text.replace("/", "^<sub1>"))
    assert [each.share for each in pk.summarize(grammar, "A")] == pytest.approx([0.8, 0.2])
    [only] = pk.summarize(pk.Grammar.from_string(f"S -> {'S ' * 20}[0.9] | 'a' [0.1]"))
    assert only.share == 1


def test_text_stays_text(cli):
    Path("p.pcfg").write_text("S -> '\x1b[2J' [0.5] | [0.3] | 猫 [0.2]\n", "utf-8")
    out = cli("show -g p.pcfg").out
    assert "\x1b" not in out
    assert "| ε 0.3 | 猫 0.2\n猫     -     100.0%  (no rules)" in out


def test_an_unknown_label_suggests_near_ones(cli):
    result = cli("show -g g.pcfg s")
    assert result.status == 2
    assert "no label 's'; did you mean 'S'?" in result.err
    with pytest.raises(pk.UsageError, match="top is 0"):
        pk.summarize(pk.g6(), top=0)


def test_numbers_in_names_sort_by_value(cli):
    out = cli("show -g -", stdin="S -> T10 T2\nT10 -> 'a'\nT2 -> 'b'").out
    assert [line.split()[0] for line in out.splitlines()[1:]] == ["S", "T2", "T10"]
