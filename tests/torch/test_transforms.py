"""Each of torch's transforms agrees with a list of all trees in plain torch, or is refused."""

import math
from functools import partial
from itertools import product

import pytest
import torch
from torch import func
from torch.autograd import forward_ad, functional
from torch.testing import assert_close

import pcfgkit as pk
from pcfgkit.torch import PCFG, GrammarLayer, LowRankPCFG, SentCFG, SimplePCFG, log_products

# Torch scripts its own rules for forward mode.
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")

LENGTHS = [3, 2]
FORMS = {PCFG: [(2, 3, 3)], LowRankPCFG: [(2, 2), (3, 2), (3, 2)], SimplePCFG: [(3, 2), (3, 2)]}
POINT, DIRECTION = torch.randn(2, 3, generator=torch.Generator().manual_seed(0)).double()


@pytest.fixture(autouse=True)
def _one_thread_and_as_if_large(monkeypatch):
    monkeypatch.setattr(log_products, "_FEW", 0)
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def bases(form):
    generator, shapes = torch.Generator().manual_seed(1), [(2, 3, 1), *FORMS[form], (2,)]
    return [torch.randn(*shape, 3, generator=generator).double() for shape in shapes]


BASES = {form: bases(form) for form in FORMS}


def scores_at(form, point):
    """Terms, rules and roots, each a fixed linear function of the point."""
    return [base @ point for base in BASES[form]]


def listed(form, name, point):
    """From each tree's score and its count of each labelled span. A rank is a part of a tree."""
    terms, *rules, roots = scores_at(form, point)
    if form is PCFG:
        by_rank = rules[0][..., None]
    elif form is SimplePCFG:
        by_rank = (rules[0].T[:, :, None] + rules[1].T[:, None])[..., None]
    else:
        by_rank = rules[0][:, None, None] + rules[1][:, None] + rules[2]
    results = []
    for words, length in zip(terms, LENGTHS, strict=True):
        scores, spans = [], []
        for top, low, is_left in product(range(2), range(2), [True, False]):
            nodes, score = torch.zeros(3, 4, 2).double(), roots[top] + words[:length].sum()
            nodes[0, length, top] = 1
            if length == 3:
                nodes[(0, 2, low) if is_left else (1, 3, low)] = 1
                upper = by_rank[top, low, 2] if is_left else by_rank[top, 2, low]
                scores.append((score + upper[:, None] + by_rank[low, 2, 2]).flatten())
            elif low and is_left:
                scores.append(score + by_rank[top, 2, 2])
            else:
                continue
            spans += [nodes] * len(scores[-1])
        scores, spans = torch.cat(scores), torch.stack(spans)
        chances = scores.exp() / scores.exp().sum()
        marginals = (chances[:, None, None, None] * spans).sum(0)
        is_best = (scores == scores.max()).double()
        every = {
            "log_partition": scores.exp().sum().log(),
            "span_marginals": marginals,
            "bracket_marginals": marginals.sum(-1),
            "entropy": -(chances * chances.log()).sum(),
            "max": scores.max(),
            "argmax": (is_best[:, None, None, None] * spans).sum(0) / is_best.sum(),
        }
        results.append(every[name])
    return torch.stack(results)


def computed(form, name, point):
    result = getattr(form(*scores_at(form, point), LENGTHS), name)
    return result.spans if name == "argmax" else result


def dual(function):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(function(forward_ad.make_dual(POINT, DIRECTION))))


def dual_over_backward(function):
    with forward_ad.dual_level():
        point = forward_ad.make_dual(POINT.clone().requires_grad_(), DIRECTION)
        return tuple(forward_ad.unpack_dual(torch.autograd.grad(function(point), point)[0]))


def mapped_backward(function):
    point = POINT.clone().requires_grad_()
    total = function(point)
    return func.vmap(lambda seed: torch.autograd.grad(total, point, seed, True))(DIRECTION)


TRANSFORMS = {
    "grad": lambda f: func.grad(f)(POINT),
    "vjp": lambda f: func.vjp(f, POINT)[1](DIRECTION[0]),
    "jvp": lambda f: func.jvp(f, (POINT,), (DIRECTION,)),
    "jacrev": lambda f: func.jacrev(f)(POINT),
    "jacfwd": lambda f: func.jacfwd(f)(POINT),
    "hessian": lambda f: func.hessian(f)(POINT),
    "jacfwd twice": lambda f: func.jacfwd(func.jacfwd(f))(POINT),
    "vmap": lambda f: func.vmap(f)(torch.stack([POINT, DIRECTION])),
    "vmap of grad": lambda f: func.vmap(func.grad(f))(torch.stack([POINT, DIRECTION])),
    "functionalize": lambda f: func.functionalize(f)(POINT),
    "dual": dual,
    "dual over backward": dual_over_backward,
    "mapped backward": mapped_backward,
    "vectorized jacobian": lambda f: functional.jacobian(f, POINT, vectorize=True),
    "autograd's hessian": lambda f: functional.hessian(f, POINT),
    "autograd's jvp": lambda f: functional.jvp(f, POINT, DIRECTION),
}
BATCHED_BACKWARD = "mapped backward", "vectorized jacobian"
NAMES = ["log_partition", "span_marginals", "bracket_marginals", "entropy", "max", "argmax"]


def as_loss(function):
    def loss(point):
        values = function(point).flatten()
        return (values * torch.linspace(-1, 2, len(values))).sum() * point.sum().cos()

    return loss


def check(transform, found, expected):
    assert_close(*(TRANSFORMS[transform](as_loss(each)) for each in (found, expected)))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("form", FORMS)
def test_every_property_matches_the_list_of_trees(form, transform):
    for name in NAMES:
        pair = partial(computed, form, name), partial(listed, form, name)
        if name == "max" and form is not PCFG and transform in BATCHED_BACKWARD:
            with pytest.raises(pk.UsageError, match="jacrev"):
                check(transform, *pair)
        else:
            check(transform, *pair)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_sent_cfg_matches_the_list_of_trees(transform):
    def found(point):
        trees = SentCFG(scores_at(PCFG, point), LENGTHS)
        chance = trees.log_prob(trees.argmax)
        return torch.cat([trees.partition, chance, trees.cross_entropy(trees), trees.count])

    def expected(point):
        total, best, entropy = (listed(PCFG, n, point) for n in ("log_partition", "max", "entropy"))
        return torch.cat([total, best - total, entropy, torch.tensor([8, 2])])

    check(transform, found, expected)


@pytest.mark.parametrize("compiled", [False, True])
def test_each_of_three_rules_adds_to_the_slope(compiled):
    def total(shift):
        return PCFG(
            torch.zeros(1, 4, 1), torch.zeros(1, 2, 2) + shift, torch.zeros(1)
        ).log_partition

    def slope(shift):
        return func.jvp(total, (shift,), (torch.ones(()),))[1]

    wrap = partial(torch.compile, backend="eager") if compiled else lambda function: function
    assert wrap(slope)(torch.zeros(())).item() == pytest.approx(3)
    with forward_ad.dual_level():
        result = wrap(total)(forward_ad.make_dual(torch.zeros(()), torch.ones(())))
        assert forward_ad.unpack_dual(result).tangent.item() == pytest.approx(3)


def test_lengths_are_mapped_and_bad_input_is_still_refused():
    terms, rules, roots = scores_at(PCFG, POINT)
    totals = func.vmap(lambda rules, lengths: PCFG(terms, rules, roots, lengths).log_partition)
    both, lengths = torch.stack([rules, rules]), torch.tensor([[3, 2], [1, 3]])
    expected = torch.stack([PCFG(terms, rules, roots, each).log_partition for each in lengths])
    assert_close(totals(both, lengths), expected)
    with pytest.raises(pk.UsageError, match="lengths"):
        totals(both, lengths + 1)
    with pytest.raises(pk.UsageError, match="NaN"):
        totals(torch.stack([rules, rules * math.nan]), lengths)


@pytest.mark.parametrize("transform", ["grad", "jvp", "vmap", "functionalize"])
@pytest.mark.parametrize(
    "read",
    [
        lambda trees: trees.sample(),
        lambda trees: trees.kmax(2),
        lambda trees: trees.pcfg.best_trees(),
        lambda trees: trees.pcfg.min_risk_trees(),
        lambda trees: trees.pcfg.to_grammar(torch.zeros(1, 1)),
    ],
)
def test_what_leaves_torch_is_refused(read, transform):
    with pytest.raises(pk.UsageError, match="outside the transform"):
        TRANSFORMS[transform](lambda point: read(SentCFG(scores_at(PCFG, point))))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_the_grammar_layer_refuses_all_but_one_backward_pass(transform):
    layer = GrammarLayer(pk.Grammar.from_string("S -> S S | 'a' | 'a' 'a'"))
    with pytest.raises(pk.UsageError, match="GrammarLayer"):
        TRANSFORMS[transform](lambda point: layer(["a a a"], point).sum())
