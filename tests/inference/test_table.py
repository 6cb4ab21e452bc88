import math

import numpy as np
from cases import close_to
from hypothesis import given, settings
from strategies import seeds

import pcfgkit as pk
from pcfgkit.engines.batch import encode
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.dense.by_span.best import TableBestLayout
from pcfgkit.engines.dense.by_span.prefixes import TableForwardLayout
from pcfgkit.inference import prefixes
from pcfgkit.inference.decoding.dense_posteriors import expected_nodes
from pcfgkit.inference.decoding.posteriors import posteriors


def full_grammar(rng):
    """With or without tags, a root, and a word inside binary rules; some weights are 0."""
    size, tags = rng.choice([(7, 0), (6, 3), (17, 0), (5, 14)])
    rules = list(pk.random_grammar(["a b c"], size, tags).rules)
    rules += [pk.Rule("N1", (pk.Symbol("a", True), pk.Symbol(f"N{i}"))) for i in (1, 2)]
    if rng.random() < 0.5:
        rules = [rule for rule in rules if rule.parent != "ROOT"]
    grammar, zeros = pk.Grammar.from_rules(rules), rng.choice([0, 0.3, 0.8])
    return grammar.with_weights([rng.uniform(0, 2) * (rng.random() > zeros) for _ in rules])


@given(seeds)
@settings(max_examples=40)
def test_best_trees_agree_with_the_chart(rng):
    grammar = full_grammar(rng)
    assert isinstance(Compiled.of(grammar).viterbi, TableBestLayout)
    weights = {(rule.parent, rule.children): rule.weight for rule in grammar.rules}
    sentences = [rng.choices("abc", k=length) for length in (0, 1, 2, 3, rng.randint(4, 12))]
    for words, found in zip(sentences, pk.parse(grammar, sentences), strict=True):
        best = next(iter(pk.k_best(grammar, words, 1)), None)
        assert bool(found) == bool(best)
        if found:
            used = (
                (
                    node.label,
                    tuple((getattr(c, "label", c), isinstance(c, str)) for c in node.children),
                )
                for node in found.tree.subtrees()
            )
            own = sum(math.log(weights[rule]) for rule in used)
            assert np.allclose([found.log_prob, own], best.log_prob, rtol=0, atol=1e-11)
            assert (found.tree.label, found.tree.leaves()) == (grammar.start, words)


@given(seeds)
@settings(max_examples=30)
def test_prefixes_agree_with_the_chart(rng):
    grammar, low = full_grammar(rng).normalized(), rng.choice([0, 0, -100, -320])
    grammar = grammar.with_weights([w * 10 ** rng.uniform(low, 0) for w in grammar.weights])
    # Then even the best of a span's many trees underflows, though no weight does.
    grammar = grammar.with_weights(grammar.weights * rng.choice([1, 1, 1e-100]))
    assert isinstance(prefixes._layout_of(grammar), TableForwardLayout)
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


@given(seeds)
@settings(max_examples=30)
def test_expected_nodes_agree_with_the_sparse_chart(rng):
    grammar, low = full_grammar(rng), rng.choice([0, 0, -300])
    grammar = grammar.with_weights([w * 10 ** rng.uniform(low, 0) for w in grammar.weights])
    compiled, stop = Compiled.of(grammar), np.zeros(1, bool)
    sentence = encode(grammar.table, [rng.choices("abc", k=rng.choice([0, 1, 2, 9, 80]))]).batch
    found, expected = (each(compiled, sentence, stop) for each in (expected_nodes, posteriors))
    assert bool(found) == bool(expected)
    for ours, theirs in zip(found or (), expected or (), strict=False):
        assert np.allclose(ours, theirs, rtol=0, atol=1e-10)
