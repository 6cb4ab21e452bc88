"""Each training method against a calculation by enumeration."""

import math
from itertools import pairwise

import numpy as np
import oracles
import pytest
from hypothesis import assume, given, settings
from scipy.optimize import minimize
from scipy.special import digamma, gammaln
from strategies import convergent_grammar, seeds, sentence_for

import pcfgkit as pk
from pcfgkit.learn import updates

GRAMMAR = pk.Grammar.from_string("""
    S -> S S [0.2] | S T [0.15] | 'a' [0.4] | 'b' [0.25]
    T -> T S [0.3] | 'a' [0.1] | 'b' [0.6]
""")
SENTENCES = [words.split() for words in ["a b", "b", "a b b a", "b b a", "a a b b", "b a"]]
PARENTS = np.array([0, 0, 0, 0, 1, 1, 1])


def counts_of(weights, sentences=SENTENCES):
    grammar = GRAMMAR.with_weights(weights)
    forests = [oracles.all_trees(grammar, words) for words in sentences]
    return np.sum([oracles.counts_by_enumeration(grammar, trees) for trees in forests], axis=0)


def totals(values):
    return np.bincount(PARENTS, values)[PARENTS]


def shares(counts):
    return pytest.approx(counts / totals(counts), rel=1e-10)


def trained(iterations=1, grammar=GRAMMAR, **options):
    return pk.train(grammar, SENTENCES, iterations=iterations, tol=0, **options)


def test_a_prior_adds_to_every_count():
    assert trained(prior=0.5).grammar.weights == shares(counts_of(GRAMMAR.weights) + 0.5)


def test_variational_bayes_uses_the_digamma_weights():
    posterior = counts_of(GRAMMAR.weights) + 0.3
    expected = np.exp(digamma(posterior) - digamma(totals(posterior)))
    assert trained(method="vb", prior=0.3).grammar.weights == pytest.approx(expected, rel=1e-10)


def log_evidence(uses, prior):
    """ln of the chance of these rule uses, with the weights integrated out."""

    def log_beta(values):
        return gammaln(values).sum() - gammaln(np.bincount(PARENTS, values)).sum()

    return log_beta(uses + prior) - log_beta(np.full(len(uses), prior))


@pytest.mark.parametrize("words", [["a"], ["a", "b", "b"]])
def test_the_variational_bound_is_below_the_evidence_and_tight_for_one_tree(words):
    trees = oracles.all_trees(GRAMMAR, words)
    uses = [np.array([each[rule] for rule in range(7)], float) for *_, each in trees]
    evidence = np.logaddexp.reduce([log_evidence(each, 0.7) for each in uses])
    bound = pk.train(GRAMMAR, [words], method="vb", prior=0.7).objectives[-1]
    assert bound == pytest.approx(evidence) if len(trees) == 1 else evidence - 3 < bound < evidence


def test_viterbi_em_counts_the_best_trees():
    best = [max(oracles.all_trees(GRAMMAR, words), key=lambda each: each[1]) for words in SENTENCES]
    counts = np.array([sum(uses[rule] for *_, uses in best) for rule in range(7)], float)
    fit = trained(method="viterbi")
    assert fit.grammar.weights == shares(counts)
    assert fit.objectives[0] == pytest.approx(sum(oracles.log(weight) for _, weight, _ in best))
    assert fit.log_likelihoods[0] == pytest.approx(pk.log_prob(GRAMMAR, SENTENCES).sum())


def test_annealing_counts_under_tempered_weights():
    weights = GRAMMAR.weights
    for temperature in 4, 2, 1:
        counts = counts_of(weights ** (1 / temperature))
        weights = counts / totals(counts)
    fit = trained(3, temperature=4, anneal_steps=2)
    assert fit.grammar.weights == pytest.approx(weights, rel=1e-10)
    assert fit.log_likelihoods[0] == pytest.approx(pk.log_prob(GRAMMAR, SENTENCES).sum())


def test_online_em_blends_each_batch_into_the_running_counts():
    running = counts_of(GRAMMAR.weights)
    order = np.random.default_rng([5, 0, 1]).permutation(6)
    for step, batch in enumerate(np.split(order, 3)):
        fresh = 3 * counts_of(running / totals(running), [SENTENCES[place] for place in batch])
        running += (step + 2) ** -0.8 * (fresh - running)
    assert trained(2, batch_size=2, decay=0.8, seed=5).grammar.weights == shares(running)


def test_a_curriculum_starts_short_and_keeps_what_long_sentences_need():
    short = [words for words in SENTENCES if len(words) <= 2]
    expected = counts_of(GRAMMAR.weights, short) + GRAMMAR.weights
    assert trained(curriculum=1).grammar.weights == shares(expected)
    assert pk.train(GRAMMAR, SENTENCES, curriculum=8, tol=0.5).iterations == 9


def test_restarts_keep_the_best_run():
    options = {"iterations": 4, "tol": 0, "restarts": 5, "seed": 3}
    ends = [fit for fit in pk.train_steps(GRAMMAR, SENTENCES, **options) if fit.iterations == 4]
    scores = [fit.log_likelihoods[-1] for fit in ends]
    fit = pk.train(GRAMMAR, SENTENCES, **options)
    assert len(set(scores)) == 5
    assert (fit.restart, fit.log_likelihoods[-1]) == (np.argmax(scores), max(scores))
    assert scores[0] == trained(4).log_likelihoods[-1]


def test_early_stopping_returns_the_best_iteration_on_held_out_text():
    heldout = ["b b b b b"]
    steps = list(pk.train_steps(GRAMMAR, SENTENCES, tol=0))
    scores = [pk.log_prob(fit.grammar, heldout).sum() for fit in steps]
    best = next(at for at in range(1, 99) if scores[at] >= max(scores[at : at + 5]))
    *_, last = pk.train_steps(GRAMMAR, SENTENCES, tol=0, heldout=heldout, patience=4)
    assert (last.stopped_early, last.iterations, last.best.iterations) == (True, best + 4, best)
    assert last.best.grammar.rules == steps[best].grammar.rules
    assert last.heldout_log_likelihoods == pytest.approx(scores[: best + 5])


def test_acceleration_gets_further_on_the_same_e_steps():
    rng = np.random.default_rng(0)
    sentences = [
        [*half, *half[::-1]] for n in range(60) for half in [rng.choice(["a", "b"], 1 + n % 4)]
    ]
    grammar = pk.random_grammar(sentences, 4, 0)
    plain = pk.train(grammar, sentences, iterations=60, tol=0)
    steps = pk.train_steps(grammar, sentences, iterations=60, tol=0, accelerate=True)
    level = next(fit for fit in steps if fit.log_likelihoods[-1] >= plain.log_likelihoods[-1])
    assert level.e_steps <= 30


def test_frozen_rules_keep_their_weights_and_the_rest_share_what_is_left():
    grammar = GRAMMAR.with_constraints(frozen=[1, 0, 0, 0, 1, 1, 1])
    counts = counts_of(GRAMMAR.weights)[1:4]
    expected = [0.2, *(0.8 * counts / counts.sum()), 0.3, 0.1, 0.6]
    assert trained(grammar=grammar).grammar.weights == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    "ties",
    [
        [None, None, "x", "x", None, None, None],
        [None, None, "a", "b", None, "a", "b"],
        ["p", "p", "a", None, "p", "a", None],
    ],
)
@given(seeds)
@settings(max_examples=10)
def test_tied_rules_get_the_constrained_optimum(ties, rng):
    counts = np.array([rng.uniform(0.5, 9) for _ in ties])
    groups = np.unique([tie or str(place) for place, tie in enumerate(ties)], return_inverse=True)[
        1
    ]
    best = minimize(
        lambda x: -counts @ np.log(x[groups]),
        np.full(groups.max() + 1, 0.2),
        bounds=[(1e-6, 1)] * (groups.max() + 1),
        constraints={"type": "eq", "fun": lambda x: np.bincount(PARENTS, x[groups]) - 1},
        tol=1e-13,
    )
    found = updates.most_likely(GRAMMAR.with_constraints(ties=ties), counts)
    assert found == pytest.approx(best.x[groups], abs=1e-5)
    assert totals(found) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("suffix", ["pcfg", "npz"])
def test_constraints_are_saved_with_the_grammar(tmp_path, suffix):
    grammar = pk.Grammar.from_string("S -> 'a' [0.2 frozen] | 'b' [0.4 tie=x] | 'c' [0.4 tie=x]")
    assert [rule[4:] for rule in grammar.rules] == [(True, None), (False, "x"), (False, "x")]
    pk.train(grammar, ["a", "b"]).grammar.save(tmp_path / f"g.{suffix}")
    again = pk.Grammar.load(tmp_path / f"g.{suffix}")
    assert [rule[4:] for rule in again.rules] == [rule[4:] for rule in grammar.rules]
    assert again.weights == pytest.approx([0.2, 0.4, 0.4])
    assert pk.Grammar.from_rules(again.rules).rules == again.rules
    with pytest.raises(pk.FormatError, match="frozen or tied"):
        grammar.save(tmp_path / "g.lt")


@pytest.mark.parametrize(
    "options",
    [
        {"prior": 0.4},
        {"method": "vb", "prior": 0.2},
        {"method": "vb", "prior": 0.2, "accelerate": True},
        {"method": "viterbi", "prior": 0.1},
        {"accelerate": True},
        {"curriculum": 2, "accelerate": True},
    ],
    ids=str,
)
@given(seeds)
@settings(max_examples=25)
def test_objectives_never_fall(options, rng):
    grammar = convergent_grammar(rng).normalized()
    is_free = [rng.random() < 0.8 or not weight for weight in grammar.weights]
    can_tie = options.get("method") != "vb"
    ties = [rng.choice([None, None, None, "x"]) if free and can_tie else None for free in is_free]
    grammar = grammar.with_constraints(np.logical_not(is_free), ties)
    sentences = [sentence_for(rng, grammar) for _ in range(5)]
    if oracles.is_refused(oracles.diverges(grammar), pk.log_prob, grammar, sentences):
        return
    try:
        steps = list(pk.train_steps(grammar, sentences, iterations=10, tol=0, **options))
    except pk.NoParseError:
        assume(False)
    assume(len({fit.unparsed for fit in steps}) == 1)
    settled = steps[-1].objectives[options.get("curriculum", 0) :]
    assert all(after >= before - 1e-9 for before, after in pairwise(settled))
    assert not any(fit.fell for fit in steps)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"accelerate": True, "batch_size": 2}, "whole corpus"),
        ({"method": "viterbi", "temperature": 2}, "which tree is best"),
        ({"method": "vb"}, "prior above 0"),
        ({"method": "gibbs"}, "unknown method"),
        ({"decay": 0.2}, "converges only"),
        ({"tol": math.nan}, "0 or more"),
        ({"iteration": 3}, "no option 'iteration'"),
    ],
)
def test_what_cannot_work_is_refused_with_a_reason(options, reason):
    with pytest.raises(pk.UsageError, match=reason):
        pk.train(GRAMMAR, SENTENCES, **options)


def test_a_temperature_that_makes_a_cycle_diverge_is_named():
    grammar = pk.Grammar.from_string("S -> S [0.4] | T [0.4] | 'a' [0.2]\nT -> S [1]")
    with pytest.raises(pk.DivergenceError, match="at temperature 3"):
        pk.train(grammar, ["a"], temperature=3)
