import math
import threading
from itertools import islice

import numpy as np
import oracles
import pytest
from cases import close_to
from hypothesis import given, settings
from strategies import seeds

import pcfgkit as pk
from pcfgkit.engines.base import Query, Want
from pcfgkit.engines.choose import choose
from pcfgkit.engines.dense.engine import DenseEngine
from pcfgkit.engines.precision import Precision
from pcfgkit.engines.sparse.engine import SparseEngine
from pcfgkit.inference.k_best import _derivations
from pcfgkit.inference.samples import _draws
from pcfgkit.model.brackets import Bracket, Bracketed, Uncrossed
from pcfgkit.model.encoding import encode
from pcfgkit.model.lattice import Lattice

GO = np.zeros(1, bool)


def unary_rules(rng, rules, count):
    """Between any symbols, so some make cycles and some have a tag as their child."""
    names = sorted({rule.parent for rule in rules} - {"ROOT"})
    parents = [name for name in names if name.startswith("N")]
    pairs = sorted({(rng.choice(parents), rng.choice(names)) for _ in range(count)})
    return [pk.Rule(parent, (pk.Symbol(child),), 0.9 / count) for parent, child in pairs]


def binary_grammar(rng, size, tags, has_unaries=True):
    """Most of a full grammar's rules; the nonterminals may emit words too, and ROOT may be gone."""
    rules = list(pk.random_grammar(["a b c"], size, tags, seed=rng.randrange(99)).rules)
    if rng.random() < 0.4:
        rules.append(pk.Rule("N1", (pk.Symbol("a", is_word=True),), 0.1))
    if rng.random() < 0.4:
        rules.append(pk.Rule("N1", (pk.Symbol("N1"), pk.Symbol("b", is_word=True)), 0.1))
    rules += unary_rules(rng, rules, rng.choice([0, 1, 6]) * has_unaries)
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
    grammar = binary_grammar(rng, 2, rng.choice([0, 1]), has_unaries=False)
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


def chosen(grammar, sentence, want=Want.RULE_COUNTS):
    [batch] = encode(grammar.table, [sentence]).batches
    return choose(grammar, batch, Query(want)).name


def test_it_is_chosen_where_it_pays():
    full, words = pk.random_grammar(["a b"], 10), ["a"] * 12
    assert chosen(pk.Grammar.from_rules([*full.rules[:30], *full.rules[30::97]]), words) != "dense"
    cyclic = pk.Grammar.from_rules([*full.rules, pk.Rule("N1", (pk.Symbol("N1"),), 0.1)])
    for want in Want.RULE_COUNTS, Want.ENTROPY, Want.BEST_TREE, Want.SUMMED_FOREST:
        assert chosen(cyclic, Bracketed(words, (Bracket(2, 5),)), want) == "dense"
    assert chosen(full, Bracketed(words, (Bracket(2, 5, "N1"),))) != "dense"
    nested = tuple(Bracket(start, 5000) for start in range(1, 4999))
    assert chosen(full, Bracketed(["a"] * 5000, nested)) == "sparse"


def test_a_cycle_that_diverges_is_refused():
    rules = [*pk.random_grammar(["a b"], 10).rules, pk.Rule("N1", (pk.Symbol("N1"),), 1.5)]
    for ask in pk.log_prob, pk.parse:
        with pytest.raises(pk.DivergenceError, match="N1"):
            ask(pk.Grammar.from_rules(rules), ["a b a"])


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


def any_batch(rng, grammar, longest=13):
    """Sentences that are plain, or have a bracket, several edges a position, or span weights."""
    kind, sentences = rng.choice(["plain", Bracketed, Uncrossed, "edges", "spans"]), []
    for _ in range(rng.choice([1, 3, 11])):
        length = rng.randint({"plain": 0, "edges": 1, "spans": 1}.get(kind, 3), longest)
        words = rng.choices("abc", k=length)
        if kind in (Bracketed, Uncrossed):
            start = rng.randrange(length - 1)
            words = kind(words, (Bracket(start, rng.randint(start + 2, length - (start == 0))),))
        elif kind != "plain":
            edges = [
                (i, i + 1, rng.choice("abc"), rng.uniform(0.1, 3)) for i in 2 * [*range(length)]
            ]
            every = [(i, j) for j in range(length + 1) for i in range(j)] * (kind == "spans")
            words = Lattice(edges, {span: rng.choice([0, 1, 0.3, 0.5, 2, 7]) for span in every})
        sentences.append(words)
    [batch] = encode(grammar.table, sentences).batches
    return batch


def any_grammar(rng):
    return binary_grammar(rng, *rng.choice([(1, 0), (3, 1), (7, 0), (6, 3), (17, 0), (5, 14)]))


def both(grammar, batch, query):
    """The dense engine's result, with nothing redone, and the sparse one's."""
    assert DenseEngine(grammar).cost(batch, query._replace(insist=True))
    dense = DenseEngine(grammar).run(batch, query, Precision.FLUSH, GO)
    sparse = SparseEngine(grammar).run(batch, query, Precision.WIDE, GO)
    np.testing.assert_allclose(dense.log_probs, sparse.log_probs, rtol=1e-12, atol=1e-12)
    return dense, sparse


def summed(pairs, size):
    return sum(np.bincount(places, values, size) for places, values in pairs)


@given(seeds)
@settings(max_examples=80)
def test_sums_agree_with_sparse_on_any_batch(rng):
    grammar = any_grammar(rng)
    batch, size = any_batch(rng, grammar), len(grammar.nonterminals)
    batch = batch._replace(repeats=np.ones(len(batch.repeats)))
    want = Want.SPAN_POSTERIORS | Want.LEAF_POSTERIORS
    columns = np.array([rng.randrange(-1, 4) for _ in range(size)])
    dense, sparse = both(grammar, batch, Query(want, columns, 4))
    np.testing.assert_allclose(dense.covered, batch.lengths * np.isfinite(dense.log_probs))
    for ours, theirs in zip(dense.spans, sparse.spans, strict=True):
        np.testing.assert_allclose(ours.posteriors, theirs.posteriors, atol=1e-11)
    for own in zip(dense.leaves, sparse.leaves, strict=True):
        keys = [(each["edge"] * (size + 1) + each["symbol"] + 1, each["chance"]) for each in own]
        np.testing.assert_allclose(*(summed([k], 30 * (size + 1)) for k in keys), atol=1e-11)
    counts = both(grammar, batch, Query(Want.RULE_COUNTS))
    rules = len(grammar.table)
    np.testing.assert_allclose(*(summed(c.all_uses(), rules + 1)[:rules] for c in counts), 1e-10)
    dense, sparse = both(grammar, batch, Query(Want.ENTROPY))
    np.testing.assert_allclose(dense.entropies, sparse.entropies, atol=1e-10)


def test_entropy_agrees_with_sparse_in_slabs():
    grammar = pk.random_grammar(["a b"], 37, 41)
    [batch] = encode(grammar.table, ["a b a b b a", "b b a a b"]).batches
    dense, sparse = both(grammar, batch, Query(Want.ENTROPY))
    np.testing.assert_allclose(dense.entropies, sparse.entropies, rtol=1e-11)


def log_weight(grammar, batch, codes):
    """Of a tree's codes, in a batch of one sentence, after checking that they fit together."""
    side, unread, log, at, spans = len(batch.tokens) + 1, iter(codes), 0.0, 0, set()

    def read(symbol):
        nonlocal log, at
        code, start = next(unread), at
        if symbol.is_word:
            edge = batch.edges.values[-2 - code] if batch.edges else None
            assert code < 0
            assert grammar.words[batch.tokens[at] if edge is None else edge["word"]] == symbol.name
            log, at = log + (0 if edge is None else math.log(edge["weight"])), at + 1
            return
        rule = grammar.rules[code]
        assert rule.parent == symbol.name
        log += math.log(rule.weight)
        for child in rule.children:
            read(child)
        spans.add(start * side + at)

    read(pk.Symbol(grammar.start))
    assert (at, next(unread, None)) == (side - 1, None)
    weights = batch._replace(non_crossing=True).span_weights()
    return log + sum(math.log(weights[span]) for span in spans)


@given(seeds)
@settings(max_examples=60)
def test_best_trees_and_forests_agree_with_sparse_on_any_batch(rng):
    grammar = any_grammar(rng)
    batch = any_batch(rng, grammar, 8)
    best, _ = both(grammar, batch, Query(Want.BEST_TREE))
    for at, (codes, log) in enumerate(zip(best.trees, best.log_probs, strict=True)):
        if log == -math.inf:
            assert not len(codes)
            continue
        own = batch.part(at, at + 1)
        assert log_weight(grammar, own, codes.tolist()) == pytest.approx(log, abs=1e-10)
        if at > 1:
            continue
        forests = (each.forests[0] for each in both(grammar, own, Query(Want.BEST_FOREST)))
        ours, theirs = ([*islice(_derivations(forest), 12)] for forest in forests)
        assert ours[0][0] == codes.tolist()
        assert len({tuple(codes) for codes, _ in ours}) == len(ours)
        found = [log_weight(grammar, own, codes) for codes, _ in ours]
        np.testing.assert_allclose(found, [log - loss for _, loss in theirs], atol=1e-10)
        sums, _ = both(grammar, own, Query(Want.SUMMED_FOREST))
        for codes, chance in _draws(sums.forests[0], 4, 0):
            expected = log_weight(grammar, own, codes) - sums.log_probs[0]
            assert chance == pytest.approx(expected, abs=1e-10)


def test_best_trees_leave_a_cycle_that_costs_nothing():
    cycle = [
        pk.Rule(f"N{a}", (pk.Symbol(f"N{b}"),), w)
        for a, b, w in [(1, 2, 10), (2, 3, 0.1), (3, 1, 1), (1, 1, 1)]
    ]
    grammar = pk.Grammar.from_rules([*pk.random_grammar(["a b"], 7, 0).rules, *cycle])
    [batch] = encode(grammar.table, ["a b b a b"]).batches
    best, _ = both(grammar, batch, Query(Want.BEST_TREE))
    [forest] = both(grammar, batch, Query(Want.BEST_FOREST))[0].forests
    for codes in best.trees[0].tolist(), next(_derivations(forest))[0]:
        assert log_weight(grammar, batch, codes) == pytest.approx(best.log_probs[0])


def full_grammar(rng):
    """With or without tags, a root, and a word inside binary rules; some weights are 0."""
    size, tags = rng.choice([(7, 0), (6, 3), (17, 0), (5, 14)])
    rules = list(pk.random_grammar(["a b c"], size, tags).rules)
    rules += [pk.Rule("N1", (pk.Symbol("a", True), pk.Symbol(f"N{i}"))) for i in (1, 2)]
    rules += unary_rules(rng, rules, rng.choice([0, 1, 6]))
    if rng.random() < 0.5:
        rules = [rule for rule in rules if rule.parent != "ROOT"]
    grammar, zeros = pk.Grammar.from_rules(rules), rng.choice([0, 0.3, 0.8])
    return grammar.with_weights([rng.uniform(0, 2) * (rng.random() > zeros) for _ in rules])


@given(seeds)
@settings(max_examples=30)
def test_prefixes_agree_with_the_chart(rng):
    grammar, low = full_grammar(rng).normalized(), rng.choice([0, 0, -100, -320])
    grammar = grammar.with_weights([w * 10 ** rng.uniform(low, 0) for w in grammar.weights])
    # Then even the best of a span's many trees underflows, though no weight does.
    grammar = grammar.with_weights(grammar.weights * rng.choice([1, 1, 1e-100]))
    assert chosen(grammar, ["a"], Want.PREFIXES) == "dense"
    sentences = [rng.choices("abc", k=length) for length in (0, 1, rng.randint(2, 12))]
    sentences.append(["a", "unknown", "b"])
    expected = []
    for words in sentences:
        prefix = pk.Prefix(grammar)
        for word in words:
            prefix.push(word)
            expected.append(prefix.log_prob)
        expected.append(prefix.sentence_log_prob)
    found = [row.log_prefix for row in pk.surprisal(grammar, sentences)]
    assert found == close_to(expected, 1e-10)


def test_the_huge_gradient_of_a_tiny_weight_does_not_need_wide_precision(monkeypatch):
    grammar = pk.random_grammar(["a b"], 7, 0)
    factors = [1e-281 if len(rule.children) == 2 else 1 for rule in grammar.rules]
    expected = pk.expected_counts(grammar, ["a b"]).counts
    monkeypatch.delattr("pcfgkit.engines.exact._wide")
    found = pk.expected_counts(grammar.with_weights(grammar.weights * factors), ["a b"])
    np.testing.assert_allclose(found.counts, expected, rtol=1e-12)


@settings(max_examples=25)
@given(seeds)
def test_overfitted_weights_give_exact_counts(rng):
    sentences = [rng.choices("abc", k=rng.randint(1, 4)) for _ in range(12)]
    start = pk.random_grammar([[*"abc"]], 3)
    sizes = [0, 0, 0, 0, 0, 0, 1e-320, 1e-280, 1e-140, 0.1, 0.1]
    grammar = start.with_weights([rng.choice(sizes) for _ in start.rules])
    found = pk.expected_counts(grammar, sentences, layout="dense")
    expected = pk.expected_counts(grammar, sentences, layout="reference")
    assert found.log_probs == pytest.approx(expected.log_probs, rel=1e-12)
    assert found.counts == pytest.approx(expected.counts, rel=1e-9, abs=1e-10)
