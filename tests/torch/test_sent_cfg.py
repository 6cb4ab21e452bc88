import math
import warnings

import pytest
import torch
from torch.testing import assert_close
from torch_contract import all_trees, log_total

from pcfgkit.errors import UsageError
from pcfgkit.torch import SentCFG

LENGTHS = torch.tensor([4, 2, 3])


def draw(seed=0, words=4, size=2, tags=2):
    generator = torch.Generator().manual_seed(seed)
    shapes = (3, words, tags), (3, size, size + tags, size + tags), (3, size)
    return tuple(
        torch.randn(shape, generator=generator).double().requires_grad_() for shape in shapes
    )


def chances(tensors, at):
    terms, rules, roots = (each[at] for each in tensors)
    trees = all_trees(terms[: LENGTHS[at]], rules, roots, torch.zeros(5, 5, 2))
    return torch.tensor([tree[0] for tree in trees], dtype=torch.float64), log_total(trees)


@pytest.mark.parametrize("name", ["partition", "marginals", "max", "argmax", "entropy"])
def test_matches_torch_struct(name):
    tensors, lengths = draw(words=7, size=3, tags=4), torch.tensor([7, 2, 5])
    with warnings.catch_warnings(action="ignore"):
        peer = pytest.importorskip("torch_struct")
        expected = getattr(peer.SentCFG(tensors, lengths), name)
    found = getattr(SentCFG(tensors, lengths), name)
    assert_close(found, expected, check_dtype=False)
    if name != "argmax":
        losses = (sum(part.square().sum() for part in each) for each in (found, expected))
        assert_close(*(torch.autograd.grad(loss, tensors) for loss in losses))


def test_the_rest_matches_enumeration():
    own, others = draw(), draw(1)
    trees, other = SentCFG(own, LENGTHS), SentCFG(others, LENGTHS)
    best, divergence = trees.kmax(10), trees.kl(other)
    for at in range(3):
        (p, p_total), (q, q_total) = chances(own, at), chances(others, at)
        assert trees.count[at] == len(p)
        ranked = [*p.sort(descending=True).values.tolist(), -math.inf, -math.inf]
        assert best[:, at].tolist() == pytest.approx(ranked[:10])
        assert_close(divergence[at], ((p - p_total).exp() * (p - p_total - q + q_total)).sum())
    # Not the spans, since trees that use the same rules in different places tie.
    assert_close([each[0] for each in trees.topk(2)[:3]], list(trees.mode[:3]))
    assert_close(trees.log_prob(trees.argmax), trees.max - trees.partition)


def test_samples_have_leading_axes():
    trees = SentCFG(draw(), LENGTHS)
    samples = trees.sample((2, 5))
    assert [each.shape[2:] for each in samples] == [each.shape for each in trees.marginals]
    assert (samples[3].sum((-1, -2, -3)) == LENGTHS - 1).all()
    assert trees.log_prob(samples).shape == (2, 5, 3)
    assert [len(each) for each in trees.sample(2)] == [2] * 4


def test_large_float32_scores_keep_small_differences():
    def results(tensors):
        trees, other = (SentCFG(each, LENGTHS) for each in tensors)
        return trees.kl(other), trees.cross_entropy(other), trees.log_prob(trees.argmax)

    large = [[each.float() + 1e4 for each in draw(seed)] for seed in (0, 1)]
    # Every tree of a sentence has as many parts, so a shift changes no chance.
    expected = results([[each.double() - 1e4 for each in own] for own in large])
    assert_close(results(large), [each.float() for each in expected])


def test_refuses_trees_and_distributions_of_other_sentences():
    trees = SentCFG(draw(), LENGTHS)
    for other in (SentCFG(draw()), SentCFG(draw(words=5), LENGTHS)):
        with pytest.raises(UsageError):
            trees.kl(other)
    for value in (SentCFG(draw(words=1)).argmax, trees.argmax[:2]):
        with pytest.raises(UsageError, match="shapes"):
            trees.log_prob(value)


@pytest.mark.parametrize("name", ["partition", "marginals", "max", "argmax", "entropy", "count"])
def test_an_attribute_is_computed_once(name):
    trees = SentCFG(draw(), LENGTHS)
    assert getattr(trees, name) is getattr(trees, name)


def test_a_value_first_read_without_gradients_still_has_them():
    tensors = draw()
    trees = SentCFG(tensors, LENGTHS)
    with torch.no_grad():
        assert trees.partition.isfinite().all()
    assert_close(torch.autograd.grad(trees.partition.sum(), tensors), trees.marginals[:3])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_works_without_autograd(mode):
    def results(trees):
        return trees.partition, trees.marginals, trees.max, trees.entropy, trees.kl(trees)

    tensors = draw()
    with mode():
        found = results(SentCFG(tensors, LENGTHS))
    assert_close(found, results(SentCFG(tensors, LENGTHS)))


def test_compiles_to_one_graph():
    def totals(*tensors):
        return SentCFG(tensors, LENGTHS).partition

    assert_close(torch.compile(totals, fullgraph=True, backend="eager")(*draw()), totals(*draw()))
