import math
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import oracles
import pytest
from cases import close_to
from hypothesis import assume, given, settings
from pcfgkit.engines.batch import encode
from strategies import convergent_grammar, extreme_grammar, seeds, sentence_for

import pcfgkit as pk
from pcfgkit.engines import exact
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.tiled import engine as tiled
from pcfgkit.runtime.threads import join_pool


def tiled_counts(grammar, sentences, shortest=1, wide_allowed=False, doublings=(640, 6000)):
    """The wide fallback would hide a wrong outside pass, so it is ruled out where not needed."""
    compiled, encoded = Compiled.of(grammar), encode(grammar.table, sentences)
    assume(compiled.tiled and len(encoded.batch.repeats))
    fallback = exact._evaluate_wide if wide_allowed else None
    plan = compiled.tiled.plan
    compiled.tiled._shortest, plan.program = shortest, plan.program._replace(doublings=doublings)
    with patch.object(exact, "_evaluate_wide", fallback):
        shard, inside = (
            exact.evaluate(compiled, compiled.tiled, encoded.batch, outside, np.zeros(1, bool))
            for outside in (True, False)
        )
    assert inside.log_probs.tolist() == close_to(shard.log_probs.tolist(), 1e-12)
    counts = np.zeros(len(grammar.table) + 1)
    for rules, more in shard.additions:
        np.add.at(counts, rules, more)
    if shard.gradient is not None:
        counts[:-1] += compiled.tiled.rule_counts(shard.gradient)
    return counts[:-1], np.append(shard.log_probs, -np.inf)[encoded.place]


def ambiguous_grammar(rng):
    """Parses most strings. Its rules share heads, tails and cores, and have long runs of words."""
    symbols = [*"SAB" * 2, "'a'", "'b'", "T", "T", "T " * 9]
    lines = ["S -> 'a' [1] | T [1] | S A [1]", "A -> 'b' [1] | B [1]", "T -> 'a' [1] | 'b' [2]"]
    lines.append(rng.choice(["B -> [1]", "B -> S [1]", "B -> " + "T " * 19 + "[1]"]))
    for _ in range(rng.randint(1, 5)):
        children = " ".join(rng.choices(symbols, k=rng.randint(1, 4)))
        for parent in rng.sample("SABC", rng.choice([1, 1, 2, 4])):
            lines.append(f"{parent} -> {children} [{rng.choice([0, 0.5, 1, 1, 2])}]")
    grammar = pk.Grammar.from_string("\n".join([*lines, "C -> 'a' [1]", "B -> C [1]"]), "pcfg")
    return grammar.with_weights(grammar.normalized().weights * 0.9)


def assert_same(found, expected):
    np.testing.assert_allclose(found[1], expected.log_probs, rtol=1e-11)
    np.testing.assert_allclose(found[0], expected.counts, rtol=1e-9, atol=1e-12)


@given(seeds)
@settings(max_examples=60)
def test_short_sentences_agree_with_the_textbook(rng):
    grammar = convergent_grammar(rng)
    words = sentence_for(rng, grammar)
    counts, [log_prob] = tiled_counts(grammar, [words])
    assert log_prob == close_to(oracles.log_prob(grammar, words), 1e-10)
    if log_prob > -math.inf:
        expected = oracles.counts_by_differences(grammar, words)
        np.testing.assert_allclose(counts, expected, atol=1e-5, rtol=1e-5)


@given(seeds)
@settings(max_examples=120)
def test_long_sentences_agree_with_the_sparse_layout(rng):
    grammar = ambiguous_grammar(rng)
    lengths = [rng.choice([0, 7, 8, 63, 64, rng.randint(1, 150)]) for _ in range(3)]
    sentences = [rng.choices("ab", k=length) for length in lengths]
    sentences.append(rng.choice(sentences))
    doublings = rng.choice([(640, 6000), (30, 90)])
    found = tiled_counts(grammar, sentences, rng.choice([1, 20]), doublings=doublings)
    assert_same(found, pk.expected_counts(grammar, sentences, layout="sparse"))


@given(seeds)
@settings(max_examples=150)
def test_weights_of_any_size_agree_with_the_sparse_layout(rng):
    grammar = rng.choice([extreme_grammar, ambiguous_grammar])(rng)
    sentences = [sentence_for(rng, grammar, 30), rng.choices("ab", k=rng.randint(1, 40))]
    if "T" in grammar.nonterminals:
        powers = [10.0 ** -rng.choice([0, 0, 30, 160, 310]) for _ in grammar.weights]
        grammar = grammar.with_weights(grammar.weights * powers)
    try:
        expected = pk.expected_counts(grammar, sentences, layout="sparse")
    except pk.DivergenceError:
        assume(False)
    assert_same(tiled_counts(grammar, sentences, wide_allowed=True), expected)


def test_a_rule_times_its_empty_child_may_be_out_of_range():
    grammar = pk.Grammar.from_string("S -> E S S [1e-200] | 'a' [1]\nE -> [1e-200]", "pcfg")
    Compiled.of(grammar).tiled._shortest = 1
    counts, [log_prob] = pk.expected_counts(grammar, ["a a"])
    assert [log_prob, *counts] == close_to([2 * math.log(1e-200), 1, 2, 1])


@pytest.mark.parametrize("length", [639, 1100])
def test_long_sentences_count_the_catalan_trees(length):
    grammar = pk.Grammar.from_string("S -> S S [0.4] | 'a' [0.6]", "pcfg")
    with patch.object(exact, "_evaluate_wide", None):
        counts, [log_prob] = pk.expected_counts(grammar, [["a"] * length])
    trees = math.comb(2 * length - 2, length - 1) // length
    assert log_prob == pytest.approx(
        math.log(trees) + (length - 1) * math.log(0.4) + length * math.log(0.6), rel=1e-12
    )
    assert counts.tolist() == pytest.approx([length - 1, length], rel=1e-11)


@given(seeds)
@settings(max_examples=30)
def test_empty_tiles_are_skipped_without_loss(rng):
    opening, closing = "(" * rng.randint(1, 8), ")" * rng.randint(1, 8)
    children = " ".join(each if each == "S" else repr(each) for each in f"{opening}S{closing}S")
    grammar = pk.Grammar.from_string(f"S -> {children} [0.4] | [0.6]", "pcfg")
    text, pairs = "", 0
    while len(text) < 400:
        depth, block = rng.choice([1, 2, 3, 20]), rng.choice(["", text])
        text, pairs = text * (not block) + opening * depth + block + closing * depth, pairs + depth
    counts, log_probs = tiled_counts(grammar, [[*text], [")", *text[1:]]])
    assert counts.tolist() == pytest.approx([pairs, pairs + 1])
    assert log_probs.tolist() == close_to([pairs * math.log(0.24) + math.log(0.6), -np.inf], 1e-12)


@pytest.mark.parametrize(("threads", "helpers"), [(2, 1), (3, 2), (4, 1)])
def test_sharing_a_sequence_does_not_change_a_bit(threads, helpers):
    rng = np.random.default_rng(0)
    sequences = [rng.choice([*"ACGU"], length).tolist() for length in (1610, 333, 40)]
    grammar, joined, call = pk.g6(), set(), tiled.run_together

    def noting_threads(work, count):
        call(lambda *given: joined.add(threading.get_ident()) or work(*given), count)

    def shared():
        join_pool(pool, threads)
        compiled, batch = Compiled.of(grammar), encode(grammar.table, sequences).batch
        return exact.evaluate(compiled, compiled.tiled, batch, True, np.zeros(1, bool))

    with (
        ThreadPoolExecutor(1 + helpers) as pool,
        patch.object(tiled, "run_together", noting_threads),
    ):
        together = pool.submit(shared).result()
        assert len(joined) > 1
        threads = 1
        alone = pool.submit(shared).result()
    assert together.gradient.tobytes() == alone.gradient.tobytes()
    assert together.log_probs.tobytes() == alone.log_probs.tobytes()
    assert together.additions[0][1].tobytes() == alone.additions[0][1].tobytes()


def test_only_small_grammars_are_tiled():
    assert isinstance(Compiled.of(pk.g6()).layout(None), tiled.TiledLayout)
    rules = [f"N{at} -> N{at + 1} N{at + 1} [1] | 'a' [1]" for at in range(40)]
    large = pk.Grammar.from_string("\n".join([*rules, "N40 -> 'a' [1]"]), "pcfg")
    assert Compiled.of(large).tiled is None
