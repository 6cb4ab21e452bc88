import random
from collections import Counter

import nltk
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats import pcfg_lines, pcfg_writer

SYNTAX = ["''", "#", "->", "-->", "%start", "$", "\\u0041", "ROOT", "1", "\ud800", "\ufeff"]
SYNTAX += ["→", "::=", "ε", "0.5", "(1)", "“a”", "_a", "a:", "=>"]
SYNTAX += ["//", "1.S", "•", "∣", "𝜀", "eps", "(a)", "a*", "a,", ";", "<a", "<a>", "P(a", "aA", "A"]
SYNTAX += ["\u200b", "---", "start:", "1.", "-", "R1"]
AWKWARD = st.one_of(
    st.sampled_from(SYNTAX),
    st.text("a'\"\\|[]#%$-> \t\n\r\0\u00a0\u2028", min_size=1, max_size=4),
    st.text(min_size=1, max_size=3),
)
UNSPACED = st.sampled_from(SYNTAX) | st.text("ab'\"\\|[]%-\u00a0\u2028น", min_size=1, max_size=3)
WEIGHTS = st.just(1.0) | st.floats(0, 1e300)


@st.composite
def grammars(draw, names, pseudocounts):
    pool = draw(st.lists(names, min_size=1, max_size=5, unique=True))
    parents = pool[: draw(st.integers(1, len(pool)))]
    usual = st.sampled_from([pk.Symbol(name, name not in parents) for name in pool])
    any_symbol = st.builds(pk.Symbol, st.sampled_from(pool), st.booleans())
    symbols = draw(st.sampled_from([usual, any_symbol | st.just(pk.Symbol("", True))]))
    rules = [
        pk.Rule(parent, tuple(children), draw(WEIGHTS), draw(pseudocounts))
        for parent in parents
        for children in draw(st.lists(st.lists(symbols, max_size=3), min_size=1, max_size=3))
    ]
    return pk.Grammar.from_rules(rules, draw(st.sampled_from(parents)))


@pytest.mark.parametrize("suffix", ["pcfg", "cfg", "npz", "txt.gz", "npz.gz"])
@given(grammars(AWKWARD, st.just(0.0) | st.floats(-9, 9)))
def test_our_formats_say_every_grammar(tmp_path_factory, suffix, grammar):
    path = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}"
    grammar.save(path)
    loaded = pk.Grammar.load(path)
    assert (loaded.rules, loaded.start) == (grammar.rules, grammar.start)


@pytest.mark.parametrize(
    ("name", "format", "pseudocounts"),
    [
        ("g.lt", None, st.floats(-9, 9)),
        ("g.lt", "lt-pseudocount-first", st.floats(-9, 9)),
        ("g.gr.gz", None, st.just(0)),
        ("g.grammar", None, st.floats(-9, 9) | st.just(0)),
        ("b.rules", None, st.just(0)),
        ("c.gram.gz", None, st.just(0)),
    ],
)
@settings(max_examples=50, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_unquoted_formats_round_trip_or_refuse(tmp_path_factory, name, format, pseudocounts, data):
    grammar = data.draw(grammars(UNSPACED, pseudocounts))
    path = tmp_path_factory.getbasetemp() / name
    try:
        grammar.save(path, format)
    except pk.FormatError:
        assume(False)
    loaded = pk.Grammar.load(path, format=format)
    assert (sorted(loaded.rules), loaded.start) == (sorted(grammar.rules), grammar.start)


@pytest.mark.parametrize(
    ("text", "suffix", "reason"),
    [
        ("S -> 'S'", "lt", "both a word and a nonterminal"),
        ("S -> 'a' '#' 'b'", "lt", "would start a comment"),
        ("S -> S 'a'", "rules", "word beside another symbol"),
        ("S -> _A 'a'", "grammar", "read back as a word"),
        ("S -> A 'a'", "lt", "'A' has no rules"),
        ("S -> 'a b'", "gr", "holds a space"),
        ("S -> 'C#'", "gr", "would start a comment"),
        ("S -> 'a' [1 pseudocount=2]", "gr", "pseudo-counts"),
        ("S -> ROOT\nROOT -> 'a'", "gr", "start symbol 'ROOT'"),
    ],
)
def test_refusals_give_a_reason_and_leave_no_file(tmp_path, text, suffix, reason):
    grammar = pk.Grammar.from_string(text)
    for attempt in grammar.check_save, grammar.save:
        with pytest.raises(pk.FormatError, match=f"{reason}.*save it as .pcfg"):
            attempt(tmp_path / f"out.{suffix}")
    assert not list(tmp_path.iterdir())


def test_nltk_reads_what_we_write():
    text = "A -> \"o'clock\" [1e-30] | [1]\nS -> A '\"' [1]\n%start S"
    theirs = nltk.PCFG.fromstring(pk.Grammar.from_string(text).to_string())
    assert str(theirs.start()) == "S"
    assert [rule.prob() for rule in theirs.productions()] == [1e-30, 1, 1]
    unweighted = "S -> S 'a'\nS ->\n"
    assert pk.Grammar.from_string(unweighted).to_string("cfg") == unweighted


def test_exponents_replace_too_many_zeros(monkeypatch):
    monkeypatch.setattr(pcfg_writer, "_MOST_LEADING_ZEROS", 100)
    text = "S -> 'a' [1e-300]\n"
    assert pk.Grammar.from_string(text).to_string() == text


def test_lt_gives_both_numbers_before_a_parent_that_looks_like_one():
    grammar = pk.Grammar.from_string("S --> -LRB-\n-LRB- --> (", "lt")
    assert grammar.to_string("lt") == "1.0\tS --> -LRB-\n1.0\t0.0\t-LRB- --> (\n"


@given(AWKWARD)
def test_a_word_prints_as_it_is_read(word):
    rule = pk.Rule("S", (pk.Symbol(word, is_word=True),))
    assert pk.Grammar.from_string(str(rule)).rules == [rule]


@given(st.lists(st.tuples(st.sampled_from("AB"), st.text("AB", max_size=3)), min_size=1))
def test_repeated_rules_add_in_order_of_appearance(rules):
    grammar = pk.Grammar.from_string("\n".join(f"{a} -> {' '.join(b)}" for a, b in rules))
    found = [((r.parent, "".join(c.name for c in r.children)), r.weight) for r in grammar.rules]
    assert found == list(Counter(rules).items())


PIECES = ["A", "B", "'a'", "'a b'", "->", "|", "#", "ε", "''", "[1]", "'['", "\\", "", "“a”", "%"]
PIECES += ["(", "0.5", "//", "<a>", "A'", "•", "→", ";", "|", "| A", "[1] |"]


def test_quick_paths_read_as_the_full_reader_does():
    rng = random.Random(0)

    def outcome(text):
        try:
            grammar = pk.Grammar.from_string(text, "pcfg")
        except pk.PcfgError as error:
            return str(error)
        return list(grammar.rules), grammar.nonterminals, grammar.words

    def line():
        parent, *children = rng.choices(PIECES[:3] * 9 + ["A"] * 30 + PIECES, k=rng.randint(1, 4))
        weight = rng.choice(["[0.5]"] * 30 + ["[0]", "[1e-999]", "[-1]", "[e]", "\\", ""])
        return " ".join([parent, "->", *children, weight])

    texts = ["\n".join(line() for _ in range(6)) for _ in range(1500)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pcfg_lines, "_BLOCK_LINES", 2)
        quick = list(map(outcome, texts))
        patch.setattr(pcfg_lines, "_BLOCK_LINES", 99)
        patch.setattr(pcfg_lines._Cutter, "_read_plain_rule", lambda *_: False)
        assert quick == list(map(outcome, texts))
