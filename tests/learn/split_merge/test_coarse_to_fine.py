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


def normalized(blocks, members):
    """Probabilities, of which each member has an equal share at the root."""
    totals = dict.fromkeys(["ROOT", "A", "B"], 1e-300)
    for (parent, *_), block in blocks.items():
        totals[parent] += block.reshape(len(block), -1).sum(1) * (
            members if parent == "ROOT" else 1
        )
    return {rule: (block.T / totals[rule[0]]).T for rule, block in blocks.items()}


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
    st.booleans(),
)
@settings(max_examples=60)
def test_the_tree_has_the_greatest_product_of_rule_posteriors(seeds, words, zeros, normalize):
    members = [tensors(seed, zeros) for seed in seeds]
    members = [normalized(each, len(seeds)) for each in members] if normalize else members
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


def rescaled(grammar, scale=1.0, spread=0):
    """Every rule times `scale`, and each symbol and word in a unit of its own."""
    rng = np.random.default_rng(0)
    units = {name: 10 ** rng.uniform(-spread, spread) for name in grammar.nonterminals}
    units = np.array([*units.values(), *10 ** rng.uniform(-spread, spread, len(grammar.words))])
    table = grammar.table
    factors = np.multiply.reduceat(units[table.children], table.offsets[:-1]) / units[table.parents]
    return grammar.with_weights(grammar.weights * factors * scale)


@pytest.mark.parametrize("seeds", [[0], [1], [2, 3]])
@pytest.mark.parametrize("scale", [1e-200, 1e-60, 1e-3, 1e60, 1e200])
def test_pruning_follows_the_weights_as_written(seeds, scale):
    members = [tensors(seed, 0) for seed in seeds]
    grammar = rescaled(grammar_of(*members), scale)
    for words in map(list, ["a", "ab", "bab", "abba"]):
        # The scale favours the trees with the fewest rules, or the most.
        every = [[*trees(blocks, words, "ROOT", 0, len(words))] for blocks in members]
        logs = np.array(
            [[math.log(w[0]) + len(r) * math.log(scale) for _, w, r in e] for e in every]
        )
        found, scores = every[0], Counter()
        for own in logs:
            through = Counter()
            for (_, _, rules), chance in zip(
                found, np.exp(own - np.logaddexp.reduce(own)), strict=True
            ):
                through.update(dict.fromkeys(rules, chance))
            for tree, _, rules in found:
                scores[tree] += sum(math.log(through[rule] + 2.0**-1022) for rule in rules)
        [parse] = pk.parse(grammar, [words])
        assert scores[parse.tree] == pytest.approx(max(scores.values()))
        at = [tree for tree, _, _ in found].index(parse.tree)
        assert parse.log_prob == pytest.approx(np.logaddexp.reduce(logs[:, at]))
        [bound] = pk.pruned_log_prob(grammar, [words])
        assert bound == pytest.approx(np.logaddexp.reduce(logs, None), abs=1e-3, rel=0)


@pytest.mark.parametrize("seeds", [[0], [2, 3]])
@pytest.mark.parametrize("spread", [3, 30, 75])
def test_the_units_of_symbols_and_words_change_no_tree(seeds, spread):
    grammar = grammar_of(*(tensors(seed, 0) for seed in seeds)).normalized()
    other, sentences = rescaled(grammar, spread=spread), ["a b a a b a", "b b a b", "a", "c", ""]
    expected, found = (pk.parse(each, sentences) for each in (grammar, other))
    assert [each and each.tree for each in found] == [each and each.tree for each in expected]
    exact = pk.log_prob(other, sentences)
    assert pk.pruned_log_prob(other, sentences) == pytest.approx(exact, abs=1e-2, rel=0)


def test_a_scale_that_makes_a_cycle_diverge_is_refused():
    grammar = pk.Grammar.from_string("""
        ROOT -> X^<sub1> [1]
        X^<sub1> -> X^<sub1> [0.5] | 'a' [0.5]""")
    with pytest.raises(pk.DivergenceError):
        pk.parse(rescaled(grammar, 1e60), ["a"])


def test_a_word_of_the_start_symbol_counts_once_in_a_product():
    grammar = pk.Grammar.from_string("""
        ROOT -> 'a' [0.5] | X^<sub1>1. [0.25] | X^<sub1>2. [0.25]
        X^<sub1>1. -> 'b' [1]
        X^<sub1>2. -> 'b' [1]""")
    assert np.exp(pk.pruned_log_prob(grammar, ["a", "b"])) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("normalize", [False, True])
def test_pruning_only_lowers_the_probability(normalize):
    grammar, words = grammar_of(tensors(0, 0)), ["a", "b", "a", "a", "b", "a"]
    grammar = grammar.normalized() if normalize else grammar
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
