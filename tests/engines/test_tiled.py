import math
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np
import oracles
import pytest
from cases import close_to
from hypothesis import assume, given, settings
from strategies import convergent_grammar, extreme_grammar, seeds, sentence_for

import pcfgkit as pk
from pcfgkit.engines import exact
from pcfgkit.engines.base import Query, Want
from pcfgkit.engines.choose import choose
from pcfgkit.engines.executor import for_each
from pcfgkit.engines.tiled import engine as tiled
from pcfgkit.engines.tiled.plan import plan_of
from pcfgkit.model.encoding import encode
from pcfgkit.runtime.threads import join_pool


def tile(grammar, shortest=1, doublings=(640, 6000)):
    plan = plan_of(grammar.table, grammar.start_index)
    plan.shortest, plan.program = shortest, plan.program._replace(doublings=doublings)


def tiled_counts(grammar, sentences, shortest=1, wide_allowed=False, doublings=(640, 6000)):
    """The wide fallback would hide a wrong outside pass, so it is ruled out where not needed."""
    assume(plan_of(grammar.table, grammar.start_index))
    tile(grammar, shortest, doublings)
    with patch.object(exact, "_wide", exact._wide if wide_allowed else None):
        found = pk.expected_counts(grammar, sentences, layout="tiled")
        inside = pk.log_prob(grammar, sentences, layout="tiled")
    assert inside.tolist() == close_to(found.log_probs.tolist(), 1e-12)
    return found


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
        assert oracles.diverges(grammar)
        return
    assert_same(tiled_counts(grammar, sentences, wide_allowed=True), expected)


@given(seeds)
@settings(max_examples=40)
def test_posteriors_of_words_and_of_edges_agree_with_the_sparse_layout(rng):
    grammar = ambiguous_grammar(rng)
    assume(plan_of(grammar.table, grammar.start_index))
    tile(grammar, rng.choice([1, 20]))
    sentences = [rng.choices("ab", k=rng.randint(1, 50)) for _ in range(3)]
    if rng.random() < 0.6:
        tags = [None, None, "T", "S"]
        sentences = [
            pk.Lattice(
                (at, at + 1, rng.choice("ab"), rng.random(), rng.choice(tags))
                for at in [*range(len(words))] * 3
            )
            for words in sentences
        ]
    columns = np.array([rng.randint(-1, 1) for _ in grammar.nonterminals])
    posteriors = Query(Want.SPAN_POSTERIORS | Want.LEAF_POSTERIORS, columns, 2)

    def read(result, *_):
        if result.entropies:
            return np.array(result.entropies)[:, None]
        both = zip(result.spans, result.leaves, strict=True)
        return [np.append(spans.posteriors, leaves["chance"]) for spans, leaves in both]

    encoded = encode(grammar.table, sentences)
    for query in posteriors, Query(Want.ENTROPY):
        with patch.object(exact, "_wide", None):
            found, expected = (
                np.concatenate(for_each(grammar, encoded, query, read, 1, None, layout))
                for layout in ("tiled", "sparse")
            )
        np.testing.assert_allclose(found, expected, atol=1e-10)


def test_a_rule_times_its_empty_child_may_be_out_of_range():
    grammar = pk.Grammar.from_string("S -> E S S [1e-200] | 'a' [1]\nE -> [1e-200]", "pcfg")
    tile(grammar)
    counts, [log_prob] = pk.expected_counts(grammar, ["a a"])
    assert [log_prob, *counts] == close_to([2 * math.log(1e-200), 1, 2, 1])


@pytest.mark.parametrize("length", [639, 1100])
def test_long_sentences_count_the_catalan_trees(length):
    grammar = pk.Grammar.from_string("S -> S S [0.4] | 'a' [0.6]", "pcfg")
    with patch.object(exact, "_wide", None):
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
        [batch], query = encode(grammar.table, sequences).batches, Query(Want.RULE_COUNTS)
        return exact.exact(grammar, tiled.TiledEngine(grammar), batch, query, np.zeros(1, bool))

    with (
        ThreadPoolExecutor(1 + helpers) as pool,
        patch.object(tiled, "run_together", noting_threads),
    ):
        together = pool.submit(shared).result()
        assert len(joined) > 1
        threads = 1
        alone = pool.submit(shared).result()
    assert together.gradient.values.tobytes() == alone.gradient.values.tobytes()
    assert together.log_probs.tobytes() == alone.log_probs.tobytes()
    assert together.uses[0][1].tobytes() == alone.uses[0][1].tobytes()


def test_only_small_grammars_are_tiled():
    for length, name in (200, "tiled"), (20, "sparse"):
        [batch] = encode(pk.g6().table, [["A"] * length]).batches
        assert choose(pk.g6(), batch, Query(Want.TOTAL)).name == name
    rules = [f"N{at} -> N{at + 1} N{at + 1} [1] | 'a' [1]" for at in range(40)]
    large = pk.Grammar.from_string("\n".join([*rules, "N40 -> 'a' [1]"]), "pcfg")
    assert plan_of(large.table, large.start_index) is None
