import threading

import numpy as np
import oracles
import pytest
from cases import close_to
from hypothesis import given, settings
from strategies import seeds

import pcfgkit as pk
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.dense.plan import DenseLayout


def binary_grammar(rng, size, tags):
    """Most of a full grammar's rules; the nonterminals may emit words too, and ROOT may be gone."""
    rules = list(pk.random_grammar(["a b c"], size, tags, seed=rng.randrange(99)).rules)
    if rng.random() < 0.4:
        rules.append(pk.Rule("N1", (pk.Symbol("a", is_word=True),), 0.1))
    if rng.random() < 0.4:
        rules.append(pk.Rule("N1", (pk.Symbol("N1"), pk.Symbol("b", is_word=True)), 0.1))
    start = rng.choice(["ROOT", "N1"])
    rules = [rule for rule in rules if start == "ROOT" or rule.parent != "ROOT"]
    grammar = pk.Grammar.from_rules(rules, start)
    return grammar.with_weights([rule.weight * (rng.random() < 0.9) for rule in grammar.rules])


@given(seeds)
@settings(max_examples=60)
def test_dense_agrees_with_sparse(rng):
    grammar = binary_grammar(rng, rng.choice([1, 2, 3, 7, 11, 23]), rng.choice([0, 0, 1, 5, 13]))
    longest = rng.choice([3, 9, 20])
    sentences = [
        rng.choices("abc", k=rng.randint(0, longest)) for _ in range(rng.choice([1, 5, 40]))
    ]
    dense, sparse = (pk.expected_counts(grammar, sentences, layout=l) for l in ("dense", "sparse"))  # noqa: E741
    np.testing.assert_allclose(dense.log_probs, sparse.log_probs, rtol=1e-12)
    np.testing.assert_allclose(dense.counts, sparse.counts, rtol=1e-10)
    np.testing.assert_array_equal(pk.log_prob(grammar, sentences, layout="dense"), dense.log_probs)


@given(seeds)
@settings(max_examples=40)
def test_dense_agrees_with_enumeration_for_weights_of_any_size(rng):
    grammar = binary_grammar(rng, 2, rng.choice([0, 1]))
    powers = [10 ** rng.uniform(-250, rng.choice([0, 150])) for _ in grammar.weights]
    grammar = grammar.with_weights(grammar.weights * powers)
    sentences = [rng.choices("abc", k=length) for length in (3, 3, 2, 1)]
    forests = [oracles.all_trees(grammar, words) for words in sentences]
    counts, log_probs = pk.expected_counts(grammar, sentences, layout="dense")
    assert log_probs.tolist() == close_to([oracles.log_prob(grammar, w) for w in sentences], 1e-11)
    summed = np.sum([oracles.counts_by_enumeration(grammar, trees) for trees in forests], axis=0)
    assert counts.tolist() == close_to(summed.tolist(), 1e-10)


def test_dense_agrees_with_sparse_when_it_works_in_slabs():
    grammar, sentences = pk.random_grammar(["a b"], 37, 41), ["a b a b b a", "b b a a b"]
    dense = pk.expected_counts(grammar, sentences, layout="dense")
    sparse = pk.expected_counts(grammar, sentences, layout="sparse")
    np.testing.assert_allclose(dense.counts, sparse.counts, rtol=1e-10)


def test_the_layout_suits_the_grammar():
    full = pk.random_grammar(["a b"], 10)
    thin = pk.Grammar.from_rules([*full.rules[:30], *full.rules[30::97]])
    assert isinstance(Compiled.of(full).layout(None), DenseLayout)
    assert not isinstance(Compiled.of(thin).layout(None), DenseLayout)


@pytest.mark.parametrize("layout", ["sparse", "dense"])
def test_threads_do_not_change_a_bit(layout):
    rng = np.random.default_rng(0)
    sentences = [rng.choice(list("abc"), rng.integers(1, 30)).tolist() for _ in range(300)]
    grammar = pk.random_grammar(sentences, 6)
    first, *others = (
        pk.expected_counts(grammar, sentences, threads=threads, layout=layout)
        for threads in (1, 2, 7)
    )
    for other in others:
        assert other.counts.tobytes() == first.counts.tobytes()
        assert other.log_probs.tobytes() == first.log_probs.tobytes()


def test_workers_end_with_their_pool():
    grammar, sentences = pk.g6(), ["A " * length for length in range(200, 208)]
    workers = []
    for threads in range(11, 17):  # More pools than are kept.
        before = set(threading.enumerate())
        pk.log_prob(grammar, sentences, threads=threads)
        workers.append(set(threading.enumerate()) - before)
    for worker in workers[0]:
        worker.join(5)
    assert {worker.is_alive() for worker in workers[0]} == {False}
