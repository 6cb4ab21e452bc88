"""Lattices, tags and unspaced text, against sums over plain sentences."""

import math
import random
from itertools import pairwise, product

import numpy as np
import oracles
import pandas as pd
import pytest
from strategies import convergent_grammar

import pcfgkit as pk
from pcfgkit.engines.subcategories.levels import has_subcategories
from pcfgkit.model.lattice import UNHEARD_OF
from pcfgkit.model.segmentation import _Spellings
from pcfgkit.model.tagged import Tagged

TREES = """
(S (NP (D the) (N owl)) (VP (V sees) (NP (D a) (N bat))))
(S (NP (D the) (N bat)) (VP (V hunts)))
(S (NP (D a) (N owl)) (VP (V sees) (NP (N mice))))
(S (NP (N mice)) (VP (V run)))
(S (NP (D the) (N run)) (VP (V ends)))
(S (NP (D a) (N vole)) (VP (V run)))
"""


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    path = tmp_path_factory.mktemp("trees") / "t.ptb"
    path.write_text(TREES)
    return pk.read_trees(path)


@pytest.fixture(scope="module", params=["extract", "refine"])
def learnt(request, trees):
    return pk.extract(trees) if request.param == "extract" else pk.refine(trees, cycles=2)


def tagged(tmp_path, text):
    (tmp_path / "tagged.txt").write_text(text)
    return pk.read_corpus(tmp_path / "tagged.txt", format="tagged-words")


def paths(edges, start, end):
    if start == end:
        yield []
    for edge in edges:
        if edge.start == start:
            yield from ([edge, *rest] for rest in paths(edges, edge.end, end))


@pytest.mark.parametrize("seed", range(30))
def test_a_lattice_is_the_sum_of_its_paths(seed):
    rng = random.Random(seed)
    grammar = convergent_grammar(rng)
    spans = [(0, 1), (1, 3), (3, 4), *(sorted(rng.sample(range(5), 2)) for _ in range(4))]
    edges = [pk.Edge(a, b, rng.choice([*grammar.words, "?"]), rng.random()) for a, b in spans]
    total = math.fsum(
        math.exp(oracles.log_prob(grammar, [e.word for e in path]))
        * math.prod(e.weight for e in path)
        for path in paths(edges, 0, 4)
    )
    assert pk.log_prob(grammar, [pk.Lattice(edges)])[0] == pytest.approx(oracles.log(total))


def test_a_long_lattice_with_extreme_weights_is_exact():
    grammar = pk.Grammar.from_string("S -> S S [0.25] | 'a' [0.5] | 'b' [0.25]")
    rng, steps, edges, log = random.Random(0), 60, [], 0.0
    for step in range(steps):
        scale = 10.0 ** rng.choice([-300, -300, -150, 0, 290])
        edges += [(2 * step, 2 * step + 2, "a", scale), (2 * step, 2 * step + 2, "b", 6 * scale)]
        edges += [(2 * step, 2 * step + 1, "a", 1e300)]  # A dead end.
        log += math.log(2 * scale)
    shapes = math.comb(2 * steps - 2, steps - 1) // steps
    found = pk.expected_counts(grammar, [pk.Lattice(edges)])
    log += math.log(shapes) + (steps - 1) * math.log(0.25)
    assert found.log_probs[0] == pytest.approx(log, rel=1e-12)
    assert found.counts == pytest.approx([steps - 1, steps / 4, 3 * steps / 4], rel=1e-10)
    assert pk.parse(grammar, [pk.Lattice(edges)])[0].tree.leaves() == ["b"] * steps


def test_functions_that_take_sentences_take_lattices(tmp_path):
    lattice = pk.Lattice([(0, 2, "ab"), (0, 1, "a", 0.5), (1, 2, "b", 1, "T1")], {(0, 2, "N1"): 2})
    grammar = pk.random_grammar([lattice], 1)
    assert sorted(grammar.words) == ["a", "ab", "b"]
    assert pk.perplexity([lattice], np.log([0.25])).value == pytest.approx(2)
    assert "<svg" in pk.chart_svg(pk.chart(grammar, lattice))
    pk.write_lattices(tmp_path / "l.jsonl", [lattice])
    assert [*pk.read_corpus(tmp_path / "l.jsonl")] == [lattice]
    with pytest.raises(pk.UsageError, match="write_lattices"):
        pk.write_sentences(tmp_path / "l.txt", [lattice])
    with pytest.raises(pk.UsageError, match="put it in a list"):
        pk.log_prob(grammar, lattice)
    [failure] = pk.diagnose(grammar, [pk.Lattice([(0, 2, "ab", 1, "Z")])])
    assert (failure.words, failure.unknown) == (("ab",), ())
    assert "lacks its tag 'Z'" in failure.cause


@pytest.mark.parametrize("text", ["the/D run/N hunts/V", "zz/D sees/N owl/V", "mice/N the/V"])
def test_tags_hold_for_any_word_under_a_treebank_grammar(learnt, tmp_path, text):
    corpus = tagged(tmp_path, text)
    [best] = pk.parse(learnt, corpus)
    assert " ".join(map("/".join, pk.tagged_words(best.tree))) == text
    if has_subcategories(learnt):  # The tags leave one tree, so its weight is the sentence's.
        assert best.log_prob == pytest.approx(pk.log_prob(learnt, corpus)[0])


def test_an_unseen_tag_reads_the_class_or_else_a_small_weight(tmp_path):
    rules = "S -> N [0.5] | V [0.3] | D [0.2]\nN -> 'owl' [1]\nD -> 'a' [1]\n"
    grammar = pk.Grammar.from_string(rules + "V -> 'run' [0.9] | '<unk1>' [0.1]")
    logs = pk.log_prob(grammar, tagged(tmp_path, "owl/N\nowl/V\nowl/D\nzz/D"))
    assert logs == pytest.approx(np.log([0.5, 0.03, 0.2 * UNHEARD_OF, 0.2 * UNHEARD_OF]))
    closed = pk.Grammar.from_string(rules + "V -> 'run' [1]")
    logs = pk.log_prob(closed, tagged(tmp_path, "owl/V\nzz/D"))
    assert logs == pytest.approx([-math.inf, math.log(0.2)])


@pytest.mark.parametrize("scale", [1.0, 1e-200, 1e200])
def test_a_refined_grammar_prunes_weighted_and_wide_edges(trees, scale):
    grammar = pk.refine(trees, cycles=2)
    edges = [(0, 2, "the", 0.5), (0, 2, "a", 0.01), (2, 3, "owl", 2), (0, 3, "mice", 1e-4 * scale)]
    edges = [(a, b, word, weight * scale) for a, b, word, weight in edges[: 3 + (scale == 1)]]
    lattice = pk.Lattice([*edges, (3, 6, "hunts", scale)])
    exact = pk.log_prob(grammar, [lattice])[0]
    assert pk.pruned_log_prob(grammar, [lattice], prune=1e-30)[0] == pytest.approx(exact)
    [best], [plain] = pk.parse(grammar, [lattice]), pk.parse(grammar, ["the owl hunts"])
    assert best.tree == plain.tree
    assert best.log_prob == pytest.approx(plain.log_prob + 3 * math.log(scale))


def test_unspaced_text_sums_over_all_cuts_between_clusters():
    words = ["a", "b", "ab", "ba", "e", "\u0301", "é"]
    grammar = pk.Grammar.from_string(
        "S -> S S [0.3] | " + " | ".join(f"'{w}' [0.1]" for w in words)
    )
    clusters, total = ["a", "b", "a", "é", "a", "b"], 0.0
    for is_cut in product([False, True], repeat=5):
        ends = [0, *(at + 1 for at in range(5) if is_cut[at]), 6]
        cut = ["".join(clusters[a:b]) for a, b in pairwise(ends)]
        total += math.exp(oracles.log_prob(grammar, cut)) if 5 in ends else 0
    [lattice] = pk.tokenize(grammar, "abae\u0301a b", unspaced=True)
    assert pk.log_prob(grammar, [lattice])[0] == pytest.approx(math.log(total))


def test_unspaced_text_may_have_unknown_words(learnt):
    [best] = pk.parse(learnt, pk.tokenize(learnt, "theowlseesafox", unspaced=True))
    assert best.tree.leaves() == ["the", "owl", "sees", "a", "fox"]


def test_spellings_have_a_total_probability_of_at_most_one():
    model = _Spellings(["ab", "a", "bba", "b"] * 50)
    words = ("".join(each) for size in range(13) for each in product("ab", repeat=size))
    assert 0.95 < math.fsum(math.exp(model.log_prob(word)) for word in words) <= 1


def test_tokenize():
    grammar = pk.Grammar.from_string("S -> 'dr.' | 'owl' | 'did' | \"n't\" | '.' | '?' | 'see'")
    assert pk.tokenize(grammar, "Dr. Owl didn’t see. Owl did?\r\n\nsee . owl") == [
        ("dr.", "owl", "did", "n't", "see", "."),
        ("owl", "did", "?"),
        ("see", "."),
        ("owl",),
    ]


def test_edges_come_back_from_pandas():
    edges = [pk.Edge(0, 1, "a"), pk.Edge(1, 2, "b", 0.5, "V")]
    table = pd.DataFrame(edges)
    for rows in table.to_dict("records"), table.itertuples(index=False):
        assert pk.Lattice(rows) == pk.Lattice(edges)
    for wrong in (table,), (None,), (edges, [(0, 1, 2.0)]):
        with pytest.raises(pk.UsageError, match=r"is not an edge|a list of edges"):
            pk.Lattice(*wrong)


def test_a_label_or_tag_that_the_grammar_lacks_is_named_once(caplog):
    grammar = pk.Grammar.from_string("S -> 'a'")
    edges = [(0, 1, "a", 1, "S"), (0, 1, "a", 1, "v")]
    lattice = pk.Lattice(edges, {(0, 1, "s"): 0, (0, 1, "S"): 1})
    for _ in range(2):
        assert pk.log_prob(grammar, [lattice]) == [0]
    assert [each.rpartition(": ")[2] for each in caplog.messages] == ["'s'", "'v'"]


@pytest.mark.parametrize(
    "ask",
    [
        pk.tag_posteriors,
        pk.span_posteriors,
        pk.sample_parses,
        lambda g, words: [*pk.k_best(g, words, 3)],
        lambda g, words: [*pk.chart(g, words).cells()],
        lambda g, words: pk.entropy(g, [words]).tolist(),
    ],
)
def test_tagged_words_give_what_their_lattice_does(ask):
    grammar = pk.Grammar.from_string(
        "S -> S S [0.2] | N [0.3] | V [0.5]\nN -> 'a' [0.5] | 'b' [0.5]\nV -> 'a' [0.9] | 'b' [0.1]"
    )
    lattice = pk.Lattice([(0, 1, "a"), (1, 2, "b", 1, "V"), (2, 3, "b")])
    assert ask(grammar, Tagged("abb", ((), ("V",), ()))) == ask(grammar, lattice) != []
