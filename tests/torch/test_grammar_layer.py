import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import pcfgkit as pk
from pcfgkit.torch import GrammarLayer

# With a long rule, a unary cycle and an empty rule.
GRAMMAR = pk.Grammar.from_string("""
S -> S 'and' S [0.2] | A B [0.7] | A [0.1]
A -> 'a' [0.6] | S [0.1] | 'b' A [0.3]
B -> 'b' [0.5] | [0.5]
""")
SENTENCES = ["a b and b a", "a", "b a b"]


@pytest.mark.parametrize("normalize", [False, True])
def test_gradcheck(normalize):
    layer = GrammarLayer(GRAMMAR, normalize=normalize)
    assert layer(SENTENCES).tolist() == pytest.approx(pk.log_prob(GRAMMAR, SENTENCES))

    def mixed_signs(scores):
        totals = torch.func.functional_call(layer, {"scores": scores}, (SENTENCES,))
        return totals * torch.tensor([1, -2, 0.5]) - totals[1:].sum()

    assert torch.autograd.gradcheck(mixed_signs, layer.scores.detach().requires_grad_())


def test_no_parse_has_no_gradient():
    layer = GrammarLayer(GRAMMAR)
    totals = layer(["and", "unseen"])
    totals.sum().backward()
    assert totals.tolist() == [-math.inf] * 2
    assert not layer.scores.grad.any()


@pytest.mark.parametrize("normalize", [False, True])
def test_training_keeps_constraints(normalize):
    ties = None if normalize else [None] * 6 + ["half"] * 2
    layer = GrammarLayer(GRAMMAR.with_constraints([1] + [0] * 7, ties), normalize=normalize)
    optimizer = torch.optim.Adam(layer.parameters(), 0.02)
    for _ in range(5):
        optimizer.zero_grad()
        layer(SENTENCES).sum().neg().backward()
        optimizer.step()
    learnt = layer.to_grammar()
    assert pk.log_prob(learnt, SENTENCES).sum() > pk.log_prob(GRAMMAR, SENTENCES).sum() + 0.01
    assert learnt.weights[0] == 0.2
    assert learnt.is_normalized if normalize else learnt.weights[6] == learnt.weights[7] != 0.5


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # From the compiler, at any graph break.
def test_runs_in_a_compiled_function_and_under_autocast():
    layer = GrammarLayer(GRAMMAR)
    with torch.autocast("cpu"):
        found = torch.compile(lambda: 2 * layer(SENTENCES), backend="eager")()
    assert found.tolist() == pytest.approx(2 * pk.log_prob(GRAMMAR, SENTENCES))


@pytest.mark.parametrize("log", [math.nan, 800, -800])
def test_refuses_weights_that_a_grammar_cannot_hold(log):
    with pytest.raises(pk.PcfgError, match="log weight"):
        GrammarLayer(GRAMMAR)(SENTENCES, torch.full((8,), float(log)))


def value_and_gradient(grammar, corpus, upstream):
    logs = torch.tensor(grammar.weights).log().requires_grad_()
    totals = GrammarLayer(grammar)(corpus, logs)
    return totals.tolist(), torch.autograd.grad(totals, logs, torch.tensor(upstream))[0].tolist()


def test_the_gradient_heeds_brackets():
    grammar = pk.Grammar.from_string(
        "S -> A 'c' [0.5] | 'a' B [0.5]\nA -> 'a' 'b' [1]\nB -> 'b' 'c' [1]"
    )
    assert value_and_gradient(grammar, pk.bracketed(["(a b) c"]), [1.0])[1] == [1, 0, 1, 0]


HAIRPIN = pk.Rna("hairpin", "GGGAAACCC", pairs=((0, 8), (1, 7), (2, 6)))


@pytest.mark.parametrize("counts", [None, [2, 0.5, 0]])
@pytest.mark.parametrize(
    ("grammar", "corpus"),
    [
        (GRAMMAR, pk.Corpus.of(SENTENCES)),
        (GRAMMAR, pk.bracketed(["a and (a and a b)", "b a b", "(b a) b"])),
        (pk.g6(), pk.rna_corpus([HAIRPIN, "GGNAAAUCY", HAIRPIN._replace(sequence="GGRAAACCC")])),
    ],
    ids=["words", "brackets", "rna"],
)
def test_each_sentence_has_the_slope_of_its_own_value(grammar, corpus, counts):
    corpus, upstream = replace(corpus, counts=counts), [3, -2, 0.5]

    def values(shift):
        shifted = grammar.with_weights(grammar.weights * np.exp(shift))
        return pk.log_prob(shifted, corpus) * corpus.weights

    totals, gradient = value_and_gradient(grammar, corpus, upstream)
    assert totals == pytest.approx(values(0))
    for step in np.random.default_rng(0).normal(size=(3, len(gradient))) * 1e-5:
        assert step @ gradient == pytest.approx((values(step) - values(-step)) @ upstream / 2, 1e-5)


def test_no_parse_passes_no_gradient_whatever_the_loss():
    found = value_and_gradient(GRAMMAR, ["a b", "and"], [1.0, math.nan])[1]
    assert found == pytest.approx(pk.expected_counts(GRAMMAR, ["a b"]).counts)
