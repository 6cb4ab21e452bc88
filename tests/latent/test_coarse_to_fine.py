"""Parsing with subcategories, against sums over every derivation."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pcfgkit as pk

# Unary rules make no cycle, so that no edge has to be dropped.
SHAPES = ["ROOT A", "ROOT A B", "A A B", "A B B", "A B", "B B A", "A a", "B a", "B b"]
NO_PRUNING = 1e-200


def tensors(seed, zeros):
    rng, sizes = np.random.default_rng(seed), {"ROOT": 1, "A": 3, "B": 2, "a": 1, "b": 1}
    weights = {tuple(rule.split()): rng.random([sizes[s] for s in rule.split()]) for rule in SHAPES}
    return {rule: np.where(rng.random(w.shape) < zeros, 0, w / 9) for rule, w in weights.items()}


def grammar_of(*members):
    paths = {"A": ["00", "01", "1"], "B": ["0", "1"]}

    def spelt(name, index, member):
        if name in paths:
            return f"{name}^<sub1>{f'{member}.' * (len(members) > 1)}{paths[name][index]}"
        return name if name == "ROOT" else f"'{name}'"

    lines = []
    for member, blocks in enumerate(members, 1):
        for rule, block in blocks.items():
            for index, weight in np.ndenumerate(block):
                parent, *children = (spelt(*each, member) for each in zip(rule, index, strict=True))
                lines.append(f"{parent} -> {' '.join(children)} [{float(weight)!r}]")
    return pk.Grammar.from_string("\n".join(lines))


def trees(blocks, words, label, start, end):
    """Each unsplit tree, with its vector over the label's subcategories and its anchored rules."""
    if label.islower():
        if words[start:end] == [label]:
            yield label, np.ones(1), []
        return
    for (parent, *children), block in blocks.items():
        cuts = (
            [[start, end]]
            if len(children) == 1
            else [[start, m, end] for m in range(start + 1, end)]
        )
        for cut in cuts if parent == label else []:
            below = [
                trees(blocks, words, c, *span)
                for c, span in zip(children, itertools.pairwise(cut), strict=True)
            ]
            for parts in itertools.product(*below):
                vector = block
                for _, child, _ in reversed(parts):
                    vector = vector @ child
                rules = [(parent, *children, *cut), *(r for part in parts for r in part[2])]
                yield pk.Tree(label, [part[0] for part in parts]), vector, rules


@given(
    st.lists(st.integers(0, 999), min_size=1, max_size=2, unique=True),
    st.lists(st.sampled_from("ab"), min_size=1, max_size=4),
    st.sampled_from([0, 0.6]),
)
@settings(max_examples=60)
def test_the_tree_has_the_greatest_product_of_rule_posteriors(seeds, words, zeros):
    members = [tensors(seed, zeros) for seed in seeds]
    weights, scores = Counter(), Counter()
    for blocks in members:
        found, through = [*trees(blocks, words, "ROOT", 0, len(words))], Counter()
        for tree, [weight], rules in found:
            weights[tree] += weight
            through.update(dict.fromkeys(rules, weight))
        total = sum(weight for _, [weight], _ in found) or 1
        for tree, _, rules in found:
            scores[tree] += sum(math.log(through[rule] / total + 2.0**-1022) for rule in rules)
    grammar = grammar_of(*members)
    [parse] = pk.parse(grammar, [words], prune=NO_PRUNING)
    [bound] = pk.pruned_log_prob(grammar, [words], prune=NO_PRUNING)
    assert math.exp(bound) == pytest.approx(weights.total(), rel=1e-10, abs=0)
    assert (parse is None) == (weights.total() == 0)
    if parse:
        assert parse.log_prob == pytest.approx(math.log(weights[parse.tree]))
        if all(weights[tree] for tree in scores if scores[tree] > max(scores.values()) - 1e-9):
            assert scores[parse.tree] == pytest.approx(max(scores.values()))


def test_a_word_of_the_start_symbol_counts_once_in_a_product():
    grammar = pk.Grammar.from_string("""
        ROOT -> 'a' [0.5] | X^<sub1>1. [0.25] | X^<sub1>2. [0.25]
        X^<sub1>1. -> 'b' [1]
        X^<sub1>2. -> 'b' [1]""")
    assert np.exp(pk.pruned_log_prob(grammar, ["a", "b"])) == pytest.approx([0.5, 0.5])


def test_pruning_only_lowers_the_probability():
    grammar, words = grammar_of(tensors(0, 0)), ["a", "b", "a", "a", "b", "a"]
    [exact], [bound] = (
        pk.log_prob(grammar, [words]),
        pk.pruned_log_prob(grammar, [words], prune=0.05),
    )
    assert exact - 5 < bound < exact - 1e-3


@pytest.mark.parametrize("rare", [1e-7, 1e-40])
def test_a_sentence_that_pruning_loses_is_parsed_again(rare):
    # Unsplit, X is far likelier, but no subcategory of it takes both words.
    grammar = pk.Grammar.from_string(f"""
        ROOT -> X^<sub1>0 [0.5] | X^<sub1>1 [0.5] | Y^<sub1> [{rare}]
        X^<sub1>0 -> T^<sub1>0 T^<sub1>0 [1]
        X^<sub1>1 -> T^<sub1>1 T^<sub1>1 [1]
        Y^<sub1> -> T^<sub1>0 T^<sub1>1 [1]
        T^<sub1>0 -> 'a' [1]
        T^<sub1>1 -> 'b' [1]""")
    found, missing, unknown, empty = pk.parse(grammar, ["a b", "b a", "c", ""])
    assert (str(found.tree), missing, unknown, empty) == (
        "(ROOT (Y (T a) (T b)))",
        None,
        None,
        None,
    )
    assert found.log_prob == pytest.approx(math.log(rare))
    assert pk.pruned_log_prob(grammar, ["a b", "b a"]) == pytest.approx([math.log(rare), -math.inf])


@pytest.mark.parametrize(("first", "second"), ["XY", "YX"])
def test_a_unary_cycle_is_broken_at_its_weaker_rule(first, second):
    grammar = pk.Grammar.from_string(f"""
        ROOT -> {first}^<sub1> [0.99] | {second}^<sub1> [0.01]
        {first}^<sub1> -> {second}^<sub1> [0.99] | 'a' [0.01]
        {second}^<sub1> -> {first}^<sub1> [0.01] | 'a' [0.99]""")
    assert str(pk.parse(grammar, ["a"])[0].tree) == f"(ROOT ({first} ({second} a)))"


def test_a_long_sentence_is_in_range():
    grammar = pk.Grammar.from_string("""
        ROOT -> S^<sub1>0 [1]
        S^<sub1>0 -> T^<sub1> S^<sub1>1 [1e-9] | 'a' [1]
        S^<sub1>1 -> T^<sub1> S^<sub1>0 [1e-9]
        T^<sub1> -> 'a' [1]""")
    [parse] = pk.parse(grammar, [["a"] * 201])
    assert parse.log_prob == pytest.approx(200 * math.log(1e-9))
    assert len(parse.tree.leaves()) == 201


def test_viterbi_gives_the_best_derivation_and_not_the_best_sum():
    grammar = pk.Grammar.from_string("""
        ROOT -> X^<sub1>0 [0.3] | X^<sub1>1 [0.3] | Y^<sub1> [0.4]
        X^<sub1>0 -> 'a' [1]
        X^<sub1>1 -> 'a' [1]
        Y^<sub1> -> 'a' [1]""")
    for viterbi, label, weight in (False, "X", 0.6), (True, "Y", 0.4):
        [parse] = pk.parse(grammar, ["a"], viterbi=viterbi)
        assert str(parse.tree) == f"(ROOT ({label} a))"
        assert parse.log_prob == pytest.approx(math.log(weight))


def test_pruning_is_refused_where_it_means_nothing():
    refined = grammar_of(tensors(0, 0))
    with pytest.raises(pk.UsageError, match="subcategories"):
        pk.parse(pk.Grammar.from_string("S -> 'a'"), ["a"], prune=0.1)
    with pytest.raises(pk.UsageError, match="without pruning"):
        pk.parse(refined, ["a"], prune=0.1, viterbi=True)
    for prune in 0, 2, math.nan:
        with pytest.raises(pk.UsageError, match="above 0"):
            pk.parse(refined, ["a"], prune=prune)
