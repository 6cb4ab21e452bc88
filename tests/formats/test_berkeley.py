import gzip
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats.berkeley.unaries import own_weights
from pcfgkit.formats.contents import contents_of

RULES = """\
S_0 -> @S_0 ._0 0.75
@S_0 -> N_P_0 V_0 0.25
@S_0 -> N_P_2 V_0 0.75
N_P_0 -> #_0 N_1 1.0
N_P_1 -> @_0 N_1 1.0
ROOT_0 -> ROOT_0 1.0
ROOT_0 -> S_0 1.0
ROOT_0 -> V_0 0.25
S_0 -> S_0 1.0
S_0 -> V_0 0.25
N_P_2 -> N_0 1.0
#_0 -> #_0 1.0
"""
LEXICON = """\
N owls [0.9, 1.0E-87]
N [ [0.05, 0.5]
N 10\u00a0kg [0.05, 0.5]
N UNK-LC-s [1.0E-6, 2.0E-6]
V hunt [0.98]
V naïve [0.02]
# # [1.0]
@ -> [1.0]
. . [1.0]
"""
SPLITS = "N_P\t(0 (0 0) (1 1 2))\nN\t(0 (0 0 1))\n" + "".join(
    f"{label}\t(0 (0 0))\n" for label in ["S", "@S", "V", "#", "@", "."]
)


@pytest.fixture(autouse=True)
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for suffix, text in {"grammar": RULES, "lexicon": LEXICON, "splits": SPLITS}.items():
        Path(f"g.{suffix}").write_text(text, "utf-8")


def weights_of(grammar):
    return {str(rule).replace("^<sub1>", "/"): rule.weight for rule in grammar.rules}


def test_rules_come_back_without_chains_or_identities():
    grammar = pk.Grammar.load("g.grammar")
    phrasal = {r: w for r, w in weights_of(grammar).items() if "'" not in r and "pool" not in r}
    assert phrasal == pytest.approx(
        {
            "ROOT -> S/": 1,
            "S/ -> S^<part1>/ ./": 0.75,
            "S/ -> V/": 0.25,
            "S^<part1>/ -> N_P/0 V/": 0.25,
            "S^<part1>/ -> N_P/11 V/": 0.75,
            "N_P/0 -> #/ N/1": 1,
            "N_P/10 -> @/ N/1": 1,
            "N_P/11 -> N/0": 1,
        }
    )
    assert grammar.is_normalized
    assert {"[", "10\u00a0kg", "naïve", "#", "->"} < set(grammar.words)
    assert "UNK-LC-s" not in grammar.words
    assert "N/1 -> 'owls'" not in weights_of(grammar)


def test_every_sentence_gets_a_tree_in_the_treebanks_labels():
    sentences = ["owls hunt .", "# [ flew .", ". . hunt"]
    parses = pk.parse(pk.Grammar.load("g.grammar"), sentences)
    assert [str(each.tree) for each in parses] == [
        "(ROOT (S (N_P (N owls)) (V hunt) (. .)))",
        "(ROOT (S (N_P (# #) (N [)) (V flew) (. .)))",
        "(ROOT (. .) (. .) (V hunt))",
    ]


def test_new_words_take_the_tags_of_rare_words_that_look_like_them():
    Path("g.grammar").write_text("ROOT_0 -> N_0 0.5\nROOT_0 -> V_0 0.5\n")
    Path("g.splits").unlink()
    lines = (f"N {stem}ion [0.1]\nV {stem}ed [0.1]\n" for stem in "abcdefghij")
    Path("g.lexicon").write_text("".join(lines))
    parses = pk.parse(pk.Grammar.load("g.grammar"), ["motion", "moved"])
    assert [each.tree.children[0].label for each in parses] == ["N", "V"]


@given(st.integers(0, 2**32))
def test_unary_rules_are_recovered_from_their_closure(seed):
    rng, labels = np.random.default_rng(seed), np.arange(12) // 3
    has_rule = (rng.random((4, 4)) < 0.5) & ~np.eye(4, dtype=bool)
    # No chain outweighs a rule here, so none is hidden.
    own = rng.uniform(0.01, 0.02, (12, 12)) * has_rule[labels][:, labels]
    closed = np.eye(12)
    for a, b, c in product(range(12), repeat=3):
        if labels[a] != labels[c]:
            closed[a, c] = max(closed[a, c], own[a, c], own[a, b] * own[b, c])
    at = np.nonzero(closed)
    assert own_weights(*at, closed[at], labels, own.sum(axis=1)) == pytest.approx(own[at])


def test_a_rule_hidden_by_a_chain_gets_the_missing_weight():
    parents, children, weights = np.array([0, 0, 1]), np.array([1, 2, 2]), np.array([0.9, 0.9, 1])
    found = own_weights(parents, children, weights, np.arange(3), np.ones(3))
    assert found == pytest.approx([0.9, 0.1, 1])


def test_without_splits_the_paths_are_balanced():
    Path("g.splits").unlink()
    summaries = pk.summarize(pk.Grammar.load("g.grammar"), "N_P")
    assert [each.path for each in summaries] == ["00", "01", "10"]


def test_markovised_labels_and_a_label_that_is_tag_and_phrase(caplog):
    Path("g.grammar").write_text(
        "S^ROOT_0 -> @S^ROOT->_A_0 A_0 1\n@S^ROOT->_A_0 -> A_0 A_0 1\n"
        "A_0 -> B^A_0 B^A_0 1\nROOT_0 -> S^ROOT_0 1\nA_0 -> A_0 1\nA_0 -> A_0 1\n"
    )
    Path("g.lexicon").write_text("A a [1.0]\nB^A b [1.0]\n")
    Path("g.splits").unlink()
    [best] = pk.parse(pk.Grammar.load("g.grammar"), ["a b b a"])
    assert str(best.tree) == "(ROOT (S (A a) (A (B b) (B b)) (A a)))"
    assert "share symbols: A" in caplog.text


def test_the_files_are_found_by_content_packed_or_apart():
    expected = pk.Grammar.load("g.grammar").rules
    for suffix in ("grammar", "lexicon", "splits"):
        packed = gzip.compress(Path(f"g.{suffix}").read_bytes())
        Path(f"h.{suffix.replace('grammar', 'txt')}.gz").write_bytes(packed)
    Path("h.lex").write_text("owls\tN 1\n")
    assert pk.Grammar.load("h.txt.gz").rules == expected
    Path("g.lexicon").rename("words")
    assert pk.Grammar.load("g.grammar", lexicon="words").rules == expected
    with pytest.raises(pk.FormatError, match="has no lexicon"):
        pk.Grammar.load("g.grammar")


def test_an_earleyx_grammar_beside_a_lexicon_is_still_earleyx():
    Path("g.grammar").write_text("ROOT->[_a] : 1.0\n")
    assert pk.Grammar.load("g.grammar").words == ("a",)


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("grammar", RULES + "S_0 -> V_0", r"g.grammar, line 13: .* not a rule"),
        ("grammar", RULES + "S_0 -> V 1", "line 13: the symbol 'V' has no substate"),
        ("grammar", RULES + "S_0 -> V_5000 1", "the limit is 4,096"),
        ("grammar", RULES + "S_0 -> ROOT_0 1", "ROOT_0 as a child"),
        ("grammar", RULES.partition("ROOT")[0], "no rules for ROOT_0"),
        ("lexicon", LEXICON + "N cut [0.1, 0", r"g.lexicon, line 10: .* not a lexicon entry"),
        ("lexicon", LEXICON + "N a [NaN, 1]", "line 10: the weight 'NaN'"),
        ("lexicon", LEXICON.partition("#")[0], "no rules or words for '#'"),
        ("lexicon", "", "has no words"),
        ("splits", "N_P\t(0 (0 0 1)", "g.splits, line 1: .* not a tree"),
        ("splits", "N_P\t(0 0 2)", "not a tree"),
        ("splits", SPLITS.replace("1 1 2", "1 1"), "lacks the substate N_P_2"),
    ],
)
def test_bad_files_name_the_cause(suffix, text, message):
    Path(f"g.{suffix}").write_text(text, "utf-8")
    with pytest.raises(pk.PcfgError, match=message):
        pk.Grammar.load("g.grammar")


def test_refusals():
    with pytest.raises(pk.FormatError, match="read but not written"):
        pk.Grammar.load("g.grammar").save("h.grammar", "berkeley")
    for name in ("g.lexicon", "g.splits"):
        with pytest.raises(pk.UsageError, match=r"\.grammar beside it"):
            pk.Grammar.load(name)
    Path("g.gr").write_bytes(gzip.compress(b"\xac\xed\x00\x05sr"))
    with pytest.raises(pk.FormatError, match="WriteGrammarToTextFile"):
        pk.Grammar.load("g.gr")


@pytest.mark.parametrize(
    ("text", "column"),
    [("1\t-2.5\t(S (A a) b)\n", 3), ("\n2\t-inf\t(())\n", 3), ("0.3\t(S a)\r\n", 2)],
)
def test_scored_trees_are_not_taken_for_a_grammar(text, column):
    Path("best.txt").write_text(text)
    with pytest.raises(pk.FormatError, match=f"cut -f{column}"):
        contents_of(text.encode(), "best.txt", None)
    with pytest.raises(pk.FormatError, match="trees with scores"):
        pk.Grammar.load("best.txt")
