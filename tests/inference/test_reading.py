"""The measures beside surprisal, against their definitions."""

import math
import pickle
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from reading_oracles import derivations, entropy_by_differences, entropy_of, partial_trees
from strategies import WORDS, convergent_grammar, seeds, sentence_for

import pcfgkit as pk

FIGURES = [
    "syntactic",
    "lexical",
    "next_word_entropy",
    "next_tag_entropy",
    "entropy",
    "entropy_reduction",
]
EXAMPLES = Path(__file__).parents[2] / "examples"
RECURSIVE = pk.Grammar.from_string("""
S -> S 'a' [0.02] | A B [0.6] | B [0.3]
A -> B [0.05] | 'a' [0.5] | 'b' [0.2] | [0.3]
B -> A [0.03] | 'b' [0.7] | 'c' [0.1] | 'a' T [0.4]
T -> 'c' [2] | [0.5]
""")


def finite_grammar(rng):
    """No symbol leads back to itself, and two share the treebank label B."""
    names, rules = ["S", "A", "B^<sub1>0", "B^<sub1>1"], []
    words = [pk.Symbol(word, is_word=True) for word in WORDS]
    for at, name in enumerate(names):
        below = [*map(pk.Symbol, names[at + 1 :]), *words[: 1 + at]]
        for size in (rng.choice([0, 1, 1, 2, 2, 3]) for _ in range(3)):
            rules.append(pk.Rule(name, tuple(rng.choices(below, k=size)), rng.uniform(0.1, 3)))
    return pk.Grammar.from_rules(rules)


def check_against_listing(grammar, words, least, tolerance):
    trees = [
        (weight, (*leaves, ("</s>", "</s>"))) for weight, leaves in derivations(grammar, least)
    ]
    can_have = {("</s>", "</s>")} | {
        (rule.parent.partition("^")[0] if len(rule.children) == 1 else f"'{name}'", name)
        for rule in grammar.rules
        for name, is_word in rule.children
        if is_word
    }

    def following(at, side):
        weights = Counter()
        for weight, leaves in trees:
            weights[leaves[at][side] if at < len(leaves) else None] += weight
        return weights

    state = pk.Prefix(grammar)
    for at, row in enumerate(pk.surprisal(grammar, [words], measures=FIGURES)):
        tags, before = following(at, 0), entropy_of([weight for weight, _ in trees])
        trees = [each for each in trees if each[1][at][1] == row.word]
        if not trees:
            assert row[8:] == (None,) * 6
            continue
        fitting = sum(weight for tag, weight in tags.items() if (tag, row.word) in can_have)
        weights = [weight for weight, _ in trees]
        expected = (
            math.log2(tags.total() / fitting),
            math.log2(fitting / sum(weights)),
            entropy_of(following(at + 1, 1).values()),
            entropy_of(following(at + 1, 0).values()),
            entropy_of(weights),
            max(before - entropy_of(weights), 0),
        )
        assert row[8:] == pytest.approx(expected, abs=tolerance)
        shares = {tag: weight / tags.total() for tag, weight in tags.items()}
        assert state.next_tags() == pytest.approx(shares, abs=tolerance)
        assert state.entropy() == pytest.approx(before, abs=tolerance)
        if not row.is_end:
            state.push(row.word)
            assert state.next_words().entropy == pytest.approx(expected[2], abs=tolerance)


@settings(max_examples=60)
@given(seeds)
def test_every_figure_is_that_of_the_listed_trees(rng):
    grammar = finite_grammar(rng)
    check_against_listing(grammar, sentence_for(rng, grammar), 0, 1e-10)


@pytest.mark.parametrize("words", ["", "b a", "a c a", "a b"])
def test_listing_converges_under_left_recursion_cycles_and_empty_rules(words):
    check_against_listing(RECURSIVE, words.split(), 1e-17, 1e-9)


@settings(max_examples=40)
@given(seeds)
def test_entropy_is_the_slope_of_the_prefix_weight(rng):
    grammar = convergent_grammar(rng)
    words = sentence_for(rng, grammar, 4)
    *rows, end = pk.surprisal(grammar, [words], measures=["entropy"])
    for row in rows:
        if row.log_prefix > -math.inf:
            expected = entropy_by_differences(grammar, words[: row.position])
            assert row.entropy == pytest.approx(expected, rel=1e-5, abs=1e-6)
    if end.log_prefix > -math.inf:
        assert end.entropy * math.log(2) == pytest.approx(pk.entropy(grammar, [words])[0], abs=1e-9)


@settings(max_examples=60)
@given(seeds)
def test_no_partial_tree_is_heavier(rng):
    grammar = convergent_grammar(rng)
    words = sentence_for(rng, grammar, 4)
    prefixes = [words[:end] for end in range(1, len(words) + 1)]
    found = pk.partial_parse(grammar, prefixes)
    rows = pk.surprisal(grammar, [[], words, words[1:]], measures=["partial_tree"])[1:]
    assert [row.partial_tree for row in rows[: len(words)]] == [f and f.tree for f in found]
    for prefix, best, log in zip(prefixes, found, pk.prefix_log_probs(grammar, words), strict=True):
        assert (best is None) == (log == -math.inf)
        if best:
            least = math.exp(best.log_prob - 1e-9)
            heaviest = [
                *takewhile(lambda each, low=least: each[0] > low, partial_trees(grammar, prefix))
            ]
            assert math.log(heaviest[0][0]) == pytest.approx(best.log_prob, abs=1e-9)
            assert best.tree in [tree for _, tree in heaviest]


def test_a_garden_path_changes_the_partial_tree():
    grammar = pk.Grammar.from_string("""
    S -> NP V [1]
    NP -> 'horses' [0.9] | NP V [0.1]
    V -> 'raced' [0.5] | 'fell' [0.5]
    """)
    rows = pk.surprisal(grammar, ["horses raced fell"], measures=["partial_tree"])
    assert [str(row.partial_tree) for row in rows] == [
        "(S (NP horses) (…))",
        "(S (NP horses) (V raced))",
        *["(S (NP (NP horses) (V raced)) (V fell))"] * 2,
    ]
    assert pk.partial_parse(grammar, ["", "fell", "zebra"]) == [
        (pk.Tree("S", [pk.Tree("…")]), pytest.approx(0)),
        None,
        None,
    ]


def test_a_treebank_grammar_shows_only_the_treebank_labels():
    trees = pk.read_trees(EXAMPLES / "train.ptb")
    grammar, words = pk.extract(trees), ["She", "thanks", "him", "."]
    labels = {node.label for tree in trees for node in pk.clean_tree(tree).subtrees()}
    labels |= {grammar.start}
    for row in pk.surprisal(grammar, [words], measures=["partial_tree"]):
        assert row.partial_tree.leaves() == words[: row.position]
        assert {node.label for node in row.partial_tree.subtrees()} <= labels | {"…"}
    tags = pk.Prefix(grammar, words[:1]).next_tags()
    assert tags.keys() <= labels | {"</s>"}
    assert sum(tags.values()) == pytest.approx(1)


def test_a_hidden_part_opens_its_node():
    tree = "(S (A a) (B b) (C c) (D d))"
    grammar = pk.Grammar.from_string("""
    S -> A S^<part1>A [1]
    S^<part1>A -> B S^<part1>B [1]
    S^<part1>B -> C D [1]
    A -> 'a' [1]
    B -> 'b' [1]
    C -> 'c' [1]
    D -> 'd' [1]
    """)
    found = pk.partial_parse(grammar, ["a b c", "a b c d"])
    assert [str(each.tree) for each in found] == ["(S (A a) (B b) (C c) (…))", tree]


def test_a_typed_word_adds_up_its_tokens_and_ends_where_they_do():
    grammar = pk.Grammar.from_string("""
    S -> N S [0.3] | N P S [0.2] | N P [0.4] | N [0.1]
    N -> 'a' [0.25] | 'b' [0.75]
    P -> ',' [0.5] | '.' [0.5]
    """)
    names = [*FIGURES, "partial_tree"]
    typed = pk.surprisal(grammar, ["b", "a b, a."], raw=True, measures=names)[2:]
    cut = pk.surprisal(grammar, ["a b , a ."], measures=names)
    assert typed[1][8:10] == pytest.approx([cut[1][at] + cut[2][at] for at in (8, 9)])
    assert typed[1][10:13] == pytest.approx(cut[2][10:13])
    assert typed[1].entropy_reduction == pytest.approx(max(cut[0].entropy - cut[2].entropy, 0))
    assert typed[1].partial_tree == cut[2].partial_tree


def test_a_word_with_no_tokens_changes_nothing():
    rows = pk.surprisal(RECURSIVE, ["a", "! a ! b"], raw=True, measures=FIGURES)[2:]
    state = pk.Prefix(RECURSIVE)
    assert [rows[0].entropy, rows[0].next_word_entropy] == pytest.approx(
        [state.entropy(), state.next_words().entropy]
    )
    assert rows[2][10:13] == rows[1][10:13]
    assert {(r.syntactic, r.lexical, r.entropy_reduction) for r in (rows[0], rows[2])} == {
        (0, 0, 0)
    }


def test_weights_beyond_the_range_of_a_float():
    grammar = pk.Grammar.from_string("""
    S -> 'a' [1] | A [1e-200]
    A -> T S [1e-200] | 'a' [1]
    T -> 'b' [0.25] | 'c' [0.75]
    """)
    rows = pk.surprisal(grammar, ["b b b a"], measures=FIGURES)
    assert rows[2][8:13] == pytest.approx([400 * math.log2(10), 2, 0, 0, 0], abs=1e-7)


def test_a_fork_has_its_own_entropy():
    state = pk.Prefix(RECURSIVE, "a")
    before, other = state.entropy(), state.fork()
    other.push("b")
    assert other.entropy() == pytest.approx(pk.Prefix(RECURSIVE, "a b").entropy())
    assert state.entropy() == before
    other.push("zebra")
    assert (other.entropy(), other.next_tags()) == (None, {})


def test_rows_go_into_pandas_and_to_other_processes():
    rows = pk.surprisal(RECURSIVE, ["a b"], measures="lexical, entropy")
    assert [*pd.DataFrame(rows)] == [*pk.WordSurprisal._fields, "lexical", "entropy"]
    assert pickle.loads(pickle.dumps(rows))[0].entropy == rows[0].entropy


def test_what_has_no_answer_is_refused():
    with pytest.raises(pk.UsageError, match="choose from syntactic"):
        pk.surprisal(RECURSIVE, ["a"], measures=["syntax"])
    critical = pk.Grammar.from_string("S -> S S [0.5] | 'a' [0.5]")
    with pytest.raises(pk.DivergenceError, match="entropy is infinite"):
        pk.surprisal(critical, ["a"], measures=["entropy"])
    with pytest.raises(pk.UsageError, match="words alone"):
        pk.partial_parse(RECURSIVE, [pk.Lattice([pk.Edge(0, 1, "a")])])
