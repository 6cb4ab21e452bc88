"""Posteriors, charts and k-best lists in the treebank's labels, against enumeration."""

import json
import math
import re
from collections import Counter

import oracles
import pytest
from hypothesis import given, settings
from strategies import convergent_grammar, seeds, sentence_for

import pcfgkit as pk

MARKED = {"A": "X^<under1>S", "B": "X^<under1>X", "C": "X^<part1><pool>"}
SPLIT = pk.Grammar.from_string("""
    S -> X^<sub1>0 X^<sub1>1 [0.6] | X^<sub1>1 X^<sub1>1 [0.4]
    X^<sub1>0 -> X^<sub1>0 X^<sub1>1 [0.2] | X^<sub1>1 Y^<sub1>0 [0.3] | 'a' [0.5]
    X^<sub1>1 -> X^<sub1>1 X^<sub1>0 [0.1] | Y^<sub1>1 X^<sub1>0 [0.2] | 'a' [0.7]
    Y^<sub1>0 -> 'a' [1]
    Y^<sub1>1 -> X^<sub1>0 X^<sub1>0 [1]
""")


def marked(grammar):
    def renamed(symbol):
        return symbol if symbol.is_word else pk.Symbol(MARKED.get(symbol.name, symbol.name))

    return pk.Grammar.from_rules(
        pk.Rule(MARKED.get(parent, parent), tuple(map(renamed, children)), weight)
        for parent, children, weight, *_ in grammar.rules
    )


def nodes_of(tree, start=0):
    yield start, start + len(tree.leaves()), tree
    for child in tree.children:
        if isinstance(child, str):
            start += 1
        else:
            yield from nodes_of(child, start)
            start += len(child.leaves())


def shown_trees(grammar, words):
    weights = Counter()
    for tree, weight, _ in oracles.all_trees(grammar, words):
        weights[pk.unmarkovize(tree)] += float(weight)
    return weights


@given(seeds)
@settings(max_examples=60)
def test_a_label_has_the_posteriors_of_its_symbols(rng):
    plain = convergent_grammar(rng)
    words, grammar = sentence_for(rng, plain, 4), marked(plain)
    inside, expected = oracles.inside_weights(plain, words), Counter()
    total = oracles.log(inside.get(("S", 0, len(words)), 0))
    for (symbol, start, end), beta in inside.items():
        if symbol != "C" and start < end and total > -math.inf:
            log = oracles.log_outside(plain, words, symbol, start, end) + oracles.log(beta) - total
            expected[start, end, "S" if symbol == "S" else "X"] += math.exp(log)
    expected = pytest.approx(dict(+expected))
    assert {row[:3]: row.posterior for row in pk.span_posteriors(grammar, words)} == expected
    chart = pk.chart(grammar, words)
    assert {
        (c.start, c.end, c.symbol): c.posterior for c in chart.cells() if c.posterior
    } == expected


@given(seeds)
@settings(max_examples=60)
def test_tags_are_those_of_the_trees(rng):
    grammar = convergent_grammar(rng)
    words, expected = sentence_for(rng, grammar, 4), Counter()
    found = pk.tag_posteriors(grammar, words)
    parses = oracles.log_prob(grammar, words) > -math.inf
    for position in range(len(words)):
        assert sum(r.posterior for r in found if r.start == position) == pytest.approx(int(parses))
    try:
        trees = shown_trees(grammar, words)
    except oracles.InfinitelyAmbiguousError:
        return
    for tree, weight in trees.items():
        for start, end, node in nodes_of(tree):
            if node.children == (*words[start:end],) and end == start + 1:
                expected[start, end, words[start], node.label] += weight / trees.total()
    assert {row[:4]: row.posterior for row in found if row.tag} == pytest.approx(dict(expected))


def test_tags_of_a_lattice_and_of_a_treebank():
    grammar = pk.Grammar.from_string("S -> A A [0.5] | 'ab' [0.5]\nA -> 'a' [1]")
    lattice = pk.Lattice([(0, 1, "a"), (1, 2, "a"), (0, 2, "ab", 3)])
    assert [(*row[:4], round(row[4], 9)) for row in pk.tag_posteriors(grammar, lattice)] == [
        (0, 2, "ab", "S", 0.75),
        (0, 1, "a", "A", 0.25),
        (1, 2, "a", "A", 0.25),
    ]
    tree = pk.Tree("S", [pk.Tree("N", ["owls"]), "do", pk.Tree("V", ["hunt"])])
    for made in pk.extract([tree] * 20), pk.refine([tree] * 20, cycles=1):
        rows = pk.tag_posteriors(getattr(made, "grammar", made), "owls do hunt")
        assert [row.tag for row in rows if row.posterior > 0.5] == ["N", None, "V"]


def test_posteriors_go_into_pandas():
    table = pytest.importorskip("pandas").DataFrame(pk.span_posteriors(SPLIT, "a a"))
    assert list(table.columns) == ["start", "end", "label", "posterior"]
    assert table.label.tolist() == ["S", "X", "X"]


def test_a_label_has_the_mean_inside_weight_of_its_symbols():
    grammar = pk.Grammar.from_string("""
        S -> N^<under1>a V [0.75] | V N^<under1>b [0.25]
        N^<under1>a -> 'x' [0.2] | 'y' [0.8]
        N^<under1>b -> 'x' [0.6] | 'y' [0.4]
        V -> 'v' [1]""")
    chart = pk.chart(grammar, "x v")
    assert chart.labels == ("S", "N", "V")
    assert chart.inside("N", 0, 1) == pytest.approx(0.75 * 0.2 + 0.25 * 0.6)
    assert chart.outside("N", 0, 1) == pytest.approx(0.15 / 0.3)
    assert chart.inside("N^<under1>b", 0, 1) == pytest.approx(0.6)
    assert pk.chart(grammar, "v v").outside("V", 0, 1) == 0
    assert pk.chart(grammar, "x x").outside("V", 0, 1) == pytest.approx(0.25 * 0.6)
    assert [*chart.by_symbol.cells()] == [*pk.chart(grammar, "x v", symbols=True).cells()]
    for picture in pk.chart_text(chart), pk.chart_svg(chart):
        assert "under1" not in picture
    data = json.loads(re.search(r'id="data">(.*?)</script>', pk.chart_html(chart))[1])
    assert [chart.labels[row] for row in data["rows"]] == [name[0] for name in data["symbols"]]


def rules_of(tree):
    for start, end, node in nodes_of(tree):
        first = node.children[0]
        middle = isinstance(first, str) or len(first.leaves())
        yield start, end, middle, node.label, *(getattr(c, "label", c) for c in node.children)


def test_k_best_with_subcategories_ranks_whole_trees_as_parse_does():
    words = ["a"] * 5
    trees, found = shown_trees(SPLIT, words), list(pk.k_best(SPLIT, words))
    assert found[0] == pk.parse(SPLIT, [words])[0]
    assert len(found) == len(trees) > 30
    assert {tree: math.exp(log) for tree, log in found} == pytest.approx(dict(trees))
    chances = Counter()
    for tree, weight in trees.items():
        chances.update(dict.fromkeys(rules_of(tree), weight / trees.total()))
    scores = [math.prod(chances[rule] for rule in rules_of(tree)) for tree, _ in found]
    assert scores == pytest.approx(sorted(scores, reverse=True))
    assert pk.k_best_lists(SPLIT, [words, "a", "b", words], 3) == [found[:3], [], [], found[:3]]
    assert list(pk.k_best(SPLIT, words, 0)) == []


def test_k_best_with_subcategories_heeds_brackets():
    [words] = pk.bracketed(["a (Y a a) a a"], labelled=True)
    expected = {
        tree
        for tree in shown_trees(SPLIT, list(words))
        if any((a, b, node.label) == (1, 3, "Y") for a, b, node in nodes_of(tree))
    }
    assert {tree for tree, _ in pk.k_best(SPLIT, words)} == expected != set()


def test_k_best_with_subcategories_takes_each_path_of_a_lattice():
    lattice = pk.Lattice([(0, 1, "a", 2), (1, 2, "a"), (2, 3, "a"), (1, 3, "a", 0.5)])
    expected = {tree: 2 * weight for tree, weight in shown_trees(SPLIT, ["a"] * 3).items()}
    expected |= shown_trees(SPLIT, ["a"] * 2)
    found = {tree: math.exp(log) for tree, log in pk.k_best(SPLIT, lattice)}
    assert found == pytest.approx(expected)
