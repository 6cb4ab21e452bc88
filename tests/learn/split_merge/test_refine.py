import itertools
import math
import random
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import pcfgkit as pk
from pcfgkit.formats.penn import trees_from_text
from pcfgkit.learn.split_merge import estimator
from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.learn.split_merge.export import grammar_of
from pcfgkit.learn.split_merge.recipe import Recipe, best_recipe
from pcfgkit.learn.split_merge.subcategories import Subcategories
from pcfgkit.model.markov import part_of

# Case is hidden: no label tells he from him.
TREES = trees_from_text(
    "\n".join(
        f"( (S (NP (PRP {subject})) (VP (V {verb}) (NP (PRP {thing})) (RB now))) )"
        for subject, verb in [("he", "sees"), ("she", "sees"), ("they", "see"), ("we", "see")]
        for thing in ["him", "her", "them"] * 40
    )
)


@pytest.fixture(scope="module")
def refined():
    return [*pk.refine_steps(TREES, cycles=3)][-1]


def test_hidden_case_is_learnt(refined):
    good, bad = pk.log_prob(refined.grammar, ["he sees them now", "him sees they now"])
    assert good > math.log(1 / 12) - 1
    assert bad < good - 5


def test_the_likelihood_is_that_of_the_grammar_on_the_trees(refined):
    parses = pk.parse(refined.grammar, [tree.leaves() for tree in TREES])
    assert [parse.tree for parse in parses] == [*map(pk.clean_tree, TREES)]
    assert refined.log_likelihood == pytest.approx(sum(p.log_prob for p in parses), rel=1e-3)


def test_the_result_is_an_ordinary_grammar(refined, tmp_path):
    grammar, words = refined.grammar, ["they", "see", "him", "now"]
    assert grammar.is_normalized
    assert pk.total_mass(grammar) == pytest.approx(1)
    assert {node.label for node in pk.sample(grammar, 5, seed=0)[0].subtrees()} == {
        *("ROOT", "S", "NP", "VP", "PRP", "V", "RB")
    }
    assert pk.prefix_log_probs(grammar, words)[-1] >= pk.log_prob(grammar, [words])[0]
    pk.train(grammar, [words], iterations=1).grammar.save(tmp_path / "g.pcfg")
    [parse] = pk.parse(pk.Grammar.load(tmp_path / "g.pcfg"), [words])
    assert str(parse.tree) == "(ROOT (S (NP (PRP they)) (VP (V see) (NP (PRP him)) (RB now))))"


def test_any_sentence_gets_a_tree_of_fragments(refined):
    [parse] = pk.parse(refined.grammar, ["now now now unheard now he"])
    assert parse.tree.leaves() == ["now", "now", "now", "unheard", "now", "he"]
    assert parse.log_prob < math.log(1e-8)


@pytest.mark.parametrize("text", ["(S a)", "(S a b)", "(S (N a) b (N a))", "(S b) (S (N a) (N a))"])
def test_words_without_tags_are_fragments_too(text):
    grammar, words = pk.refine(trees_from_text(text), cycles=1), ["b", "b", "unheard", "a"]
    assert pk.parse(grammar, [words])[0].tree.leaves() == words


def test_a_seldom_used_subcategory_keeps_its_rules(refined):
    [model] = refined.members
    faint = model.split(np.random.default_rng(0))
    faint.of_parent(faint.counts, refined.estimator.backbone.categories.index("VP"))[:, 0] *= 1e-9
    grammar = grammar_of(refined.estimator, [faint])
    assert len(set(grammar.table.parents)) == len(grammar.nonterminals)


def test_brackets_hold_when_pruning_is_asked_for(refined):
    corpus = pk.bracketed(["( he sees ) them now", "he ( sees them now )"])
    exact = pk.log_prob(refined.grammar, corpus)
    assert exact[0] < exact[1] - 5
    assert pk.pruned_log_prob(refined.grammar, corpus).tolist() == exact.tolist()


def test_one_full_batch_is_a_step_of_em():
    trees = trees_from_text("(S (A a) (B (A b) (A a) (B c))) (S (B (A a)) (B c)) (S (A b))")
    em = estimator.Estimator(Backbone(trees), 1)
    model = Subcategories.unsplit(em.backbone).split(np.random.default_rng(0))
    weights, expected = np.zeros_like(model.counts), np.zeros(len(model.counts))
    em.smoother.set_weights(model, weights)
    blocks, log_likelihood = model.blocks, 0
    for tree in range(3):
        edges = em.backbone.forest(np.array([tree])).edges
        first = blocks.first[[-2, *blocks.rules[0][edges["rule"]]]]
        choices = [[first[0]], *([at, at + 1] for at in first[1:-1]), [0]]
        slots = np.array(
            [
                blocks.slots(
                    edges["rule"], [np.array(c)[edges[f]] for f in ("parent", "left", "right")]
                )
                for c in itertools.product(*choices)
            ]
        )
        products = weights[slots].astype(float).prod(axis=1)
        np.add.at(expected, slots, (products / products.sum())[:, None])
        log_likelihood += math.log(products.sum())
    assert em.log_likelihood(model) == pytest.approx(log_likelihood, abs=1e-4)
    next(em.steps(model, [1.0]))
    np.testing.assert_allclose(model.counts, expected, atol=1e-5)


def test_merging_undoes_a_split(monkeypatch):
    monkeypatch.setattr("pcfgkit.learn.split_merge.subcategories._NOISE", 0)
    model = Subcategories.unsplit(Backbone(TREES)).split(np.random.default_rng(0))
    model.counts *= np.random.default_rng(0).random(len(model.counts))
    split = model.split(np.random.default_rng(0))
    merged = split.merged(np.ones(len(split.uses) // 2, bool))
    assert merged.paths == model.paths
    np.testing.assert_allclose(merged.counts, model.counts, rtol=1e-6)


def test_batches_keep_each_rules_count_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(estimator, "_NODES_PER_BATCH", 1200)
    monkeypatch.setattr("pcfgkit.runtime.threads._WORTH_A_THREAD", 0)
    one, three = ([*pk.refine_steps(TREES, cycles=1, threads=n)][-1] for n in (1, 3))
    assert len(one.estimator.batches) == 4
    assert one.grammar.rules == three.grammar.rules
    [model] = one.members
    totals = np.add.reduceat(model.counts, model.blocks.at[:-1])
    np.testing.assert_allclose(totals, one.estimator.backbone.uses, rtol=1e-4)


def test_a_product_is_an_even_mixture_of_its_seeds():
    trees, sentences = [*TREES, *trees_from_text("(ROOT hello)")], ["he see him now", "hello"]
    singles = [pk.log_prob(pk.refine(trees, cycles=2, seed=seed), sentences) for seed in (3, 4)]
    product = pk.refine(trees, cycles=2, seed=3, product=2)
    assert singles[0][0] != singles[1][0]
    expected = np.logaddexp(*singles) - math.log(2)
    assert pk.log_prob(product, sentences) == pytest.approx(expected, abs=1e-3)
    assert [parse.log_prob for parse in pk.parse(product, sentences)] == pytest.approx(
        expected, abs=1e-3
    )


@pytest.mark.parametrize(
    "text",
    [
        "(S a)",
        "(S (S (N a) (V b)) (C c) (S (N a) (V b)))",
        "(S (N a) and (N b) (N a) too)",
        "(S (@X (@X a) (X^Y b)))",
        # No label comes twice, so this is the only tree.
        "(S " + "".join(f"(A{depth} " for depth in range(600)) + "a" + ")" * 601,
    ],
    ids=["one word", "recursive start", "bare words", "odd labels", "deep"],
)
def test_any_shape_of_tree_is_learnt(text):
    [tree] = trees_from_text(text)
    [parse] = pk.parse(pk.refine([tree] * 20, cycles=2), [tree.leaves()])
    assert parse.tree == tree


def test_a_deep_unary_cycle_is_cut_at_its_first_turn():
    grammar = pk.refine(
        trees_from_text("(S " + "(A (B " * 300 + "a" + "))" * 300 + ")") * 20, cycles=2
    )
    [parse] = pk.parse(grammar, ["a"])
    assert str(parse.tree) == "(S (A (B a)))"
    assert parse.log_prob < math.log(1 / 200)  # The treebank stops once in 300 turns.


@pytest.mark.parametrize("scale", [1e-60, 1e60])
def test_a_refined_grammar_parses_alike_at_any_scale(scale):
    trees = trees_from_text(
        "(S (N a) (V (V b) (N a))) " * 30 + "(S (S (N a) (V b)) (N a)) (S (N a) (V b)) " * 10
    )
    grammar = pk.refine(trees, cycles=2)
    # Fragments are left out, since their unary rules would gain or lose by the scale.
    grammar = grammar.with_weights(grammar.weights * (grammar.weights > 1e-7) * scale)
    assert pk.parse(grammar, ["a b a"])[0].tree == trees[0]
    exact = pk.log_prob(grammar, ["a b a"])
    assert pk.pruned_log_prob(grammar, ["a b a"]) == pytest.approx(exact, abs=1e-3, rel=0)


def test_nodes_without_words_are_left_out():
    grammar = pk.refine(trees_from_text("(S (E) (N a) (P (E))) (S (E))"), cycles=1)
    assert str(pk.parse(grammar, ["a"])[0].tree) == "(S (N a))"
    with pytest.raises(pk.GrammarError, match="no words"):
        pk.refine(trees_from_text("(S (E))"))


def test_the_best_cycle_on_held_out_trees_is_kept(monkeypatch, tmp_path):
    real, f1s = pk.evaluate(TREES, TREES), iter([70.0, 90.0, 80.0])
    monkeypatch.setattr(
        "pcfgkit.learn.split_merge.refine.evaluate", lambda *_, **__: real._replace(f1=next(f1s))
    )
    options = {"cycles": 3, "heldout": TREES[:2], "checkpoint": tmp_path}
    states = [*pk.refine_steps(TREES, **options)]
    assert [state.best.cycle for state in states] == [1, 2, 2]
    assert pk.refine(TREES, **options).rules == states[1].grammar.rules


def test_a_resumed_run_gives_the_same_bits(refined, tmp_path):
    pk.refine(TREES, cycles=2, checkpoint=tmp_path)
    states = [*pk.refine_steps(TREES, cycles=3, checkpoint=tmp_path)]
    assert [state.cycle for state in states] == [2, 3]
    assert states[-1].grammar.rules == refined.grammar.rules
    for trees, options, message in [
        (TREES, {"cycles": 2}, "already at cycle 3"),
        (TREES[1:], {"cycles": 3}, "another treebank"),
        (TREES, {"cycles": 3, "seed": 1}, "another seed"),
    ]:
        with pytest.raises(pk.UsageError, match=message):
            pk.refine(trees, checkpoint=tmp_path, **options)


def test_a_stored_checkpoint_still_opens(tmp_path):
    shutil.copy(Path(__file__).with_name("checkpoint-v1.npz"), tmp_path / "checkpoint.npz")
    first, second = pk.refine_steps(TREES, cycles=2, checkpoint=tmp_path)
    recomputed = first.estimator.log_likelihood(first.members[0])
    assert recomputed == pytest.approx(first.log_likelihood, rel=1e-5)
    assert second.log_likelihood > first.log_likelihood


def counting_trees(count):
    """An X has exactly four children, which a binarisation without siblings cannot tell."""
    draw = random.Random(0)

    def word():
        return f"(W w{draw.randrange(9)})"

    def phrase():
        return f"(X {word()} {word()} {word()} {word()})"

    return trees_from_text("".join(f"(S {phrase()} {phrase()})" for _ in range(count)))


def test_trials_never_train_on_the_trees_that_judge_them():
    trees, asked = counting_trees(60) * 2, []

    def trial(training, recipe, gold):
        asked.append(recipe)
        assert (len(training), len(gold)) == (96, 12)
        assert not {*map(str, training)} & {*map(str, gold)}
        yield from [70, 72, 60] if recipe.siblings else [65, 71, 69.9]
        pytest.fail("the trial went on after a clear fall")

    assert best_recipe(trial, trees, None, 0) == Recipe(siblings=2, cycles=2)
    assert [recipe.siblings for recipe in asked] == [0, 2, 2]
    assert asked[2].smoothing > asked[1].smoothing
    assert best_recipe(trial, trees[:20], None, 0) == Recipe()


def test_a_checkpoint_keeps_the_chosen_recipe(monkeypatch, tmp_path):
    chosen, trees = Recipe(2, (0.2, 0.4), 2), counting_trees(60)
    monkeypatch.setattr("pcfgkit.learn.split_merge.refine.best_recipe", lambda *_: chosen)
    *_, unbroken = pk.refine_steps(trees)
    assert (unbroken.cycle, unbroken.estimator.recipe) == (2, chosen)
    assert part_of("X", ["W", "W"]) in unbroken.estimator.backbone.categories
    with closing(pk.refine_steps(trees, checkpoint=tmp_path)) as steps:
        next(steps)
    monkeypatch.delattr("pcfgkit.learn.split_merge.refine.best_recipe")
    assert pk.refine(trees, checkpoint=tmp_path).rules == unbroken.grammar.rules
    assert next(pk.refine_steps(trees, cycles=1)).estimator.recipe == Recipe()


def test_held_out_trees_choose_a_recipe_that_parses_them():
    trees = counting_trees(70)
    *_, last = pk.refine_steps(trees[:60])
    assert last.estimator.recipe.cycles == last.cycle
    parses = pk.parse(last.grammar, [tree.leaves() for tree in trees[60:]])
    assert [parse.tree for parse in parses] == trees[60:]


@pytest.mark.parametrize("options", [{"cycles": 0}, {"cycles": 8}, {"product": 0}, {"seed": -1}])
def test_options_out_of_range_are_refused_at_once(options):
    with pytest.raises(pk.UsageError, match="whole number"):
        pk.refine_steps(TREES, **options)


def test_refine_beats_extract_on_japanese(data):
    dev, *train = (
        pk.read_trees(data / "keyaki" / f"wikipedia_{name}.psd")
        for name in ("Shanghai", "Datemasamune", "Sendai_City")
    )
    dev = [tree for tree in map(pk.clean_tree, dev) if len(tree.leaves()) <= 40]

    def f1(learn):
        parses = pk.parse(learn([*itertools.chain(*train)]), [tree.leaves() for tree in dev])
        return pk.evaluate(dev, [parse and parse.tree for parse in parses]).f1

    assert f1(pk.refine) > f1(pk.extract) + 1
