import nltk
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats import pcfg_writer

SYNTAX = ["''", "#", "->", "-->", "%start", "$", "\\u0041", "ROOT", "1", "\ud800", "\ufeff"]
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


@pytest.mark.parametrize("suffix", ["pcfg", "cfg"])
@given(grammars(AWKWARD, st.just(0.0) | st.floats(-9, 9)))
def test_pcfg_says_every_grammar(tmp_path_factory, suffix, grammar):
    path = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}"
    grammar.save(path)
    loaded = pk.Grammar.load(path)
    assert (loaded.rules, loaded.start) == (grammar.rules, grammar.start)


@pytest.mark.parametrize(("format", "pseudocounts"), [("lt", st.floats(-9, 9)), ("gr", st.just(0))])
@given(data=st.data())
def test_unquoted_formats_round_trip_or_refuse(format, pseudocounts, data):
    grammar = data.draw(grammars(UNSPACED, pseudocounts))
    try:
        text = grammar.to_string(format)
    except pk.FormatError:
        assume(False)
    loaded = pk.Grammar.from_string(text, format)
    assert (sorted(loaded.rules), loaded.start) == (sorted(grammar.rules), grammar.start)


@pytest.mark.parametrize(
    ("text", "suffix", "reason"),
    [
        ("S -> 'S'", "lt", "both a word and a nonterminal"),
        ("S -> A", "lt", "'A' has no rules"),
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
