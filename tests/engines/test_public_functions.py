"""Each public function heeds each kind of input."""

import math
from collections import Counter

import numpy as np
import pytest
from contract_cases import COMBINATIONS, SEEDS, case
from enumerator import as_tree, is_hidden, label_of
from scipy.stats import binomtest
from tree_oracles import brackets_of

import pcfgkit as pk
from pcfgkit.formats import scratch

_SHAPES = "mixed", "hidden", "right_linear", "rna"
pytestmark = pytest.mark.parametrize(
    ("shape", "kind", "seed"),
    [(*each, seed) for each in COMBINATIONS if each[0] in _SHAPES for seed in SEEDS],
)


@pytest.fixture
def grammar(shape, kind, seed):
    return case(shape, kind, seed)[0]


@pytest.fixture
def examples(shape, kind, seed):
    return case(shape, kind, seed)[1][::-1]


@pytest.fixture
def sentences(examples):
    return [each.sentence for each in examples]


def near(expected):
    return pytest.approx(expected, rel=1e-8, abs=1e-9)


def seen(example, plus):
    """The weight of each tree as a user sees it, from those of its derivations."""
    weights = {}
    for derivation, weight in example.trees.items():
        weights.setdefault(shown(derivation, example), []).append(weight)
    return {tree: plus(own) for tree, own in weights.items()}


def shown(derivation, example):
    """An IUPAC code stays as it was written."""
    given = example.given
    if not isinstance(example.sentence, pk.Lattice):
        edges = [(a, b, example.sentence[a]) for a, b, *_ in given.edges]
        given = given._replace(edges=edges)
    return as_tree(derivation, given)


def counts_in(grammar, weighted_trees):
    counts = np.zeros(len(grammar.rules))
    for tree, weight in weighted_trees:
        np.add.at(
            counts,
            [n.rule for n in tree.nodes() if n.rule is not None] or np.array([], int),
            weight,
        )
    return counts


def test_scores(grammar, examples, sentences):
    totals = [math.log(each.total) if each.trees else -math.inf for each in examples]
    counts = counts_in(grammar, [pair for each in examples for pair in each.posteriors])
    for layout in None, "reference":
        assert pk.log_prob(grammar, sentences, layout=layout) == near(totals)
        assert pk.expected_counts(grammar, sentences * 2, layout=layout).counts == near(2 * counts)
    entropies = [
        -sum(p * math.log(p) for _, p in each.posteriors) if each.trees else -math.inf
        for each in examples
    ]
    assert pk.entropy(grammar, sentences) == pytest.approx(entropies, abs=1e-8)


def test_best_trees(grammar, examples, sentences):
    parses = pk.parse(grammar, sentences, viterbi=True)
    for example, parse in zip(examples, parses, strict=True):
        weights = seen(example, max)
        assert (parse is None) == (not weights)
        if parse:
            assert [parse.log_prob, math.log(weights[parse.tree])] == near(
                [math.log(max(weights.values()))] * 2
            )
        heavy = [own for own in example.trees.values() if own > 1e-6 * max(weights.values())]
        count = min(4, sum(own >= min(heavy) for own in weights.values()))
        listed = [*pk.k_best(grammar, example.sentence, count if weights else 1)]
        assert len(listed) == count
        assert all(log <= math.log(weights[tree]) + 1e-9 for tree, log in listed)
        assert listed[:1] == [] or listed[0].log_prob == near(parse.log_prob)


def test_the_default_parse_is_one_of_the_trees(grammar, examples, sentences):
    for example, parse in zip(examples, pk.parse(grammar, sentences), strict=True):
        assert parse.tree in seen(example, sum) if example.trees else parse is None


def test_samples(grammar, examples):
    for example in examples:
        weights = seen(example, sum)
        drawn = Counter(tree for tree, _ in pk.sample_parses(grammar, example.sentence, 100))
        assert drawn.total() == 100 * bool(weights)
        assert drawn.keys() <= weights.keys()
        for tree in sorted(weights, key=weights.get)[-2:]:
            assert binomtest(drawn[tree], 100, min(weights[tree] / example.total, 1)).pvalue > 1e-6


def test_chart(grammar, examples):
    for example in examples:
        chart, expected = pk.chart(grammar, example.sentence, symbols=True), Counter()
        for tree, chance in example.posteriors:
            for node in tree.nodes():
                expected[node[:3]] += chance * (node.start < node.end)
        found = Counter({cell[:3]: cell.posterior for cell in chart.cells()})
        keys = [*(found | expected)]
        assert [found[key] for key in keys] == near([expected[key] for key in keys])
        assert math.exp(chart.log_prob) == pytest.approx(example.total, rel=1e-8)


def test_state_posteriors(grammar, examples, sentences):
    states, found = pk.state_posteriors(grammar, sentences)
    for example, rows in zip(examples, found, strict=True):
        expected = np.zeros((example.given.length, len(states)))
        for tree, chance in example.posteriors:
            for edge, node in tree.leaves():
                expected[slice(*example.given.edges[edge][:2]), states.index(node.symbol)] += chance
        assert rows == near(expected)


def test_min_risk(grammar, examples, sentences):
    for example, found in zip(examples, pk.min_risk_parse(grammar, sentences), strict=True):
        assert (found is None) == (not example.trees)
        given, chances = example.given, Counter()
        if not found or any(end > start + 1 for start, end, *_ in given.edges):
            continue
        for tree, chance in example.posteriors:
            for node in [*tree.nodes()][1:]:
                if node.end > node.start + 1 and not is_hidden(node.symbol):
                    chances[label_of(node.symbol), node.start, node.end] += chance
        own = {each for each in brackets_of(found.tree) if each[2] > each[1] + 1}
        assert all(chances[each] > 0 for each in own)
        assert {each for each, chance in chances.items() if chance > 0.501} <= own
        nodes = [(0, given.length, found.tree.label), *((a, b, name) for name, a, b in own)]
        for start, end, label in () if given.non_crossing else given.brackets:
            wanted = label and label_of(label)
            assert end == start + 1 or any(
                n[:2] == (start, end) and wanted in (None, n[2]) for n in nodes
            )


@pytest.mark.parametrize("method", ["em", "viterbi", "streamed"])
def test_a_step_of_training(grammar, examples, sentences, method, monkeypatch):
    # A useless rule takes up what each parent's weights lack, so that training starts from these.
    spare = [
        pk.Rule(name, (pk.Symbol("Nothing"),), 1 - total)
        for name, total in zip(grammar.nonterminals, grammar.parent_totals, strict=True)
        if total
    ]
    start, size = pk.Grammar.from_rules([*grammar.rules, *spare]), len(grammar.rules)
    trees = [pair for each in examples for pair in each.posteriors]
    if method == "viterbi":
        ranked = [sorted(each.trees.items(), key=lambda own: -own[1]) for each in examples]
        trees = [(own[0][0], 1) for own in ranked if own]
    counts = counts_in(grammar, trees)
    if method == "streamed":
        monkeypatch.setattr(scratch, "PIECE", 4)
    options = {"method": "viterbi"} if method == "viterbi" else {}
    given = iter(sentences) if method == "streamed" else sentences
    first, second = pk.train_steps(start, given, iterations=1, **options)
    plus = max if method == "viterbi" else sum
    objective = sum(math.log(plus(each.trees.values())) for each in examples if each.trees)
    assert first.objectives == near([objective])
    if method == "viterbi" and any(own[1:] and own[1][1] == near(own[0][1]) for own in ranked):
        return  # Either tree may be counted.
    totals = np.bincount(grammar.table.parents, counts)[grammar.table.parents]
    assert second.grammar.weights[:size][totals > 0] == near(
        counts[totals > 0] / totals[totals > 0]
    )
