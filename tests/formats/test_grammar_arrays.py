"""`.npz` archives, dense arrays and NLTK's objects."""

import io
import random
from contextlib import suppress
from pathlib import Path

import nltk
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats import files
from pcfgkit.formats.grammars import from_bytes

FIXTURE = Path(__file__).with_name("version-1.npz")
TEXT = "%start S\nN -> 'นก' [0.75 pseudocount=2] | [0.25]\nS -> N 'S' S [0.5] | N [0.5]"


def changed(**changes):
    with np.load(FIXTURE) as archive:
        arrays = {name: each for name, each in {**archive, **changes}.items() if each is not None}
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def test_version_1_still_opens():
    grammar = pk.Grammar.load(FIXTURE)
    assert (grammar.rules, grammar.start) == (pk.Grammar.from_string(TEXT).rules, "S")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pcfgkit_version": 2}, "upgrade"),
        ({"colours": [1]}, "upgrade"),
        ({"pcfgkit_version": None}, "holds no grammar"),
        ({"weights": None}, "weights is missing"),
        ({"weights": np.array([{}], object)}, "plain arrays"),
        ({"weights": [1.0, -1, 1, 1]}, "has weight -1"),
        ({"pseudocounts": [1.0]}, "1 pseudo-counts for 4 rules"),
        ({"parents": [0.0, 0, 1, 1]}, "wrong type"),
        ({"parents": [0, -1, 1, 1]}, "out of range"),
        ({"parents": [0, 0, 1]}, "differ in length"),
        ({"children": [-1, 0, -3, 1, 0]}, "out of range"),
        ({"children": np.array([2**64 - 1, 0, 0, 1, 0], np.uint64)}, "out of range"),
        ({"children_lengths": [2, -1, 3, 1]}, "out of range"),
        ({"children_lengths": [1, 0, 3, 2]}, "does not add up"),
        ({"children_lengths": [0, 0, 3, 2]}, "repeated"),
        ({"start": 2}, "out of range"),
        ({"nonterminals": np.frombuffer(b"SS", np.uint8)}, "repeats"),
        ({"words": np.frombuffer(b"\xff", np.uint8)}, "not UTF-8"),
    ],
)
def test_every_array_is_checked(changes, cause):
    with pytest.raises(pk.PcfgError, match=f"g.npz.*{cause}"):
        from_bytes(changed(**changes), "g.npz")


def test_damaged_bytes_give_the_grammar_or_our_error():
    rng, rules = random.Random(0), pk.Grammar.load(FIXTURE).rules
    for whole in [FIXTURE.read_bytes(), changed()] * 200:
        data = bytearray(whole[: rng.choice([None, None, rng.randrange(1, len(whole))])])
        data[rng.randrange(len(data))] = rng.randrange(256)
        with suppress(pk.PcfgError):
            assert from_bytes(bytes(data), "g.npz").rules == rules


def test_the_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 50_000)
    with pytest.raises(pk.LimitError, match="unpacked"):
        from_bytes(changed(weights=np.zeros(10_000)), "g.npz")


def test_dense_arrays_have_the_shapes_of_torch_struct(tmp_path):
    rng = np.random.default_rng(0)
    terms, rules, roots = rng.random((3, 4)), rng.random((2, 5, 5)), rng.random(2)
    grammar = pk.Grammar.from_arrays(terms, rules, roots, list("abcd"))
    weights = {str(rule): rule.weight for rule in grammar.rules}
    assert weights["N2 -> N1 T3"] == rules[1, 0, 4]
    assert weights["T2 -> 'd'"] == terms[1, 3]
    assert weights["ROOT -> N2"] == roots[1]
    assert all(map(np.array_equal, grammar.to_arrays(), (terms, rules, roots)))
    np.savez(tmp_path / "g.npz", terms=terms, rules=rules, roots=roots, words=list("abcd"))
    assert pk.Grammar.load(tmp_path / "g.npz").rules == grammar.rules
    with pytest.raises(pk.GrammarError, match=r"np\.exp"):
        pk.Grammar.from_arrays(np.log(terms), rules, roots)
    with pytest.raises(pk.GrammarError, match="shapes"):
        pk.Grammar.from_arrays(terms, rules[:, :4], roots)


SIDES = st.sampled_from(["A B", "C A", "B B", "D C", "'A'", "'b'"])


@given(
    st.lists(st.tuples(st.sampled_from("ABC"), SIDES, st.floats(1e-300, 9)), max_size=8),
    st.sampled_from(["", "S -> C [0.5] | A [2]\n"]),
)
def test_dense_round_trip(tmp_path_factory, rules, top):
    lines = (f"{parent} -> {side} [{weight}]\n" for parent, side, weight in rules)
    grammar = pk.Grammar.from_string(top + "".join(lines) + "B -> 'b' [1]")
    path = tmp_path_factory.getbasetemp() / "dense.npz"
    grammar.save(path, "dense")
    for back in pk.Grammar.load(path), pk.Grammar.from_arrays(*grammar.to_arrays()):
        assert (sorted(back.rules), back.start) == (sorted(grammar.rules), grammar.start)


@pytest.mark.parametrize(
    ("kind", "text"),
    [(nltk.PCFG, "A -> 'A' [0.25] | [0.75]\nS -> A S [1]"), (nltk.CFG, "A -> 'A' |\nS -> A S")],
)
def test_nltk_objects(kind, text):
    theirs, ours = (read(f"%start S\n{text}") for read in (kind.fromstring, pk.Grammar.from_string))
    converted, back = pk.Grammar.from_nltk(theirs), ours.to_nltk()
    assert (converted.rules, converted.start) == (ours.rules, "S")
    assert type(back) is kind
    assert (back.productions(), back.start()) == (theirs.productions(), theirs.start())


@pytest.mark.parametrize(
    ("method", "text", "cause"),
    [
        ("to_nltk", "S -> 'a' [2]", "sum to 2"),
        ("to_nltk", TEXT, "pseudo-counts"),
        ("to_arrays", "S -> S 'a'", "Chomsky"),
    ],
)
def test_conversions_lose_nothing(method, text, cause):
    with pytest.raises(pk.FormatError, match=cause):
        getattr(pk.Grammar.from_string(text), method)()
