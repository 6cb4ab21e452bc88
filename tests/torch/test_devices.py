"""What torch asks of code for other devices and versions. The devices here are mocks."""

import importlib.util
import math

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_map_only

import pcfgkit as pk
from pcfgkit.torch import PCFG, GrammarLayer, LowRankPCFG, SentCFG, SimplePCFG, form, modes

MPS = torch.device("mps")


class OnMps(torch.Tensor):
    device, is_mps, is_cpu = MPS, True, False
    __torch_function__ = torch._C._disabled_torch_function_impl


class MockMps(TorchFunctionMode):
    """A device that has no float64, and whose tensors do not mix with the CPU's."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if makes_there := kwargs.get("device") == MPS:
            kwargs = {**kwargs, "device": "cpu"}
        given = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        places = {isinstance(each, OnMps) for each in given if each.dim()}
        assert len(places) < 2, f"{function} mixes devices"
        is_there = makes_there or (True in places and function is not torch.Tensor.cpu)
        if function is torch.Tensor.to and isinstance(args[1], torch.device):
            is_there, args = args[1] == MPS, (args[0], "cpu", *args[2:])

        def place(tensor):
            assert not is_there or tensor.dtype != torch.float64, "MPS has no float64"
            kind = OnMps if is_there else torch.Tensor
            return tensor.as_subclass(kind) if is_there != isinstance(tensor, OnMps) else tensor

        result = function(*args, **kwargs)
        return (
            result if isinstance(result, torch.Size) else tree_map_only(torch.Tensor, place, result)
        )


def drawn(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).requires_grad_() for shape in shapes]


def check_on_mps(results, tensors):
    expected = tree_leaves(results(*tensors))
    with MockMps():
        found = tree_leaves(results(*(each.to(MPS) for each in tensors)))
        assert {each.device for each in found} == {MPS}
        found = [each.cpu() for each in found]
    assert_close(found, expected, check_dtype=False)
    assert_close(*(torch.autograd.grad(each[0].sum(), tensors) for each in (found, expected)))


@pytest.mark.parametrize(
    ("layer", "rules"),
    [(PCFG, [(2, 3, 3)]), (LowRankPCFG, [(2, 2), (3, 2), (3, 2)]), (SimplePCFG, [(3, 2), (3, 2)])],
)
def test_distributions_take_and_give_mps_tensors(layer, rules):
    def results(*tensors):
        trees = layer(*tensors, [3, 2])
        assert None not in trees.best_trees() + trees.min_risk_trees()
        assert trees.to_grammar(tensors[0][0].T).words == ("0", "1", "2")
        names = "log_partition", "marginals", "bracket_marginals", "entropy", "max", "argmax"
        return [getattr(trees, n) for n in names], trees.sample(1, torch.Generator().manual_seed(0))

    check_on_mps(results, drawn((2, 3, 1), *rules, (2,)))


def test_sent_cfg_takes_and_gives_mps_tensors():
    def results(*tensors):
        trees = SentCFG(tensors)
        scores = trees.log_prob(trees.argmax), trees.kl(trees), trees.kmax(2), trees.count
        return trees.partition, trees.marginals, trees.topk(2), trees.sample()[0], scores

    check_on_mps(results, drawn((2, 3, 1), (2, 2, 3, 3), (2, 2)))


def test_the_grammar_layer_takes_and_gives_mps_tensors():
    layer = GrammarLayer(pk.Grammar.from_string("S -> S S | 'a' | 'a' 'a'"))
    check_on_mps(lambda logs: layer(["a a a"], logs), drawn((3,)))


def test_cpu_tensors_never_touch_cuda(monkeypatch):
    monkeypatch.setattr(torch.cuda, "stream", lambda _: pytest.fail("CUDA was started"))
    terms, rules, roots = drawn((1, 3, 1), (2, 3, 3), (2,))
    trees = PCFG(terms, rules, roots)
    counts = trees.form.outside_in_logs(torch.ones(1), trees.scores, trees.lengths)
    assert counts.rules[0].sum().item() == pytest.approx(2)


@pytest.mark.parametrize("name", ["dense", "low_rank", "simple"])
def test_the_ops_stay_out_of_cuda_graphs(name):
    for side in ("inside", "outside"):
        op = getattr(torch.ops.pcfgkit, f"{name}_{side}").default
        assert torch.Tag.cudagraph_unsafe in op.tags


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
def test_a_torch_without_the_private_names_gives_the_same_results(monkeypatch):
    bare = importlib.util.module_from_spec(modes.__spec__)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "_C", object())
        modes.__spec__.loader.exec_module(bare)
    public = {"unpack_dual": staticmethod(torch.autograd.forward_ad.unpack_dual)}
    bare.forward_ad = type("Public", (), public)
    for name in ("is_traced", "keeps_graph", "needs_plain_torch"):
        monkeypatch.setattr(form, name, getattr(bare, name))

    def total(shift):
        rules = torch.zeros(1, 2, 2) + shift
        return PCFG(torch.zeros(1, 4, 1), rules, torch.zeros(1)).log_partition.sum()

    zero = torch.zeros(())
    assert total(zero).item() == pytest.approx(math.log(5))
    slopes = torch.autograd.functional.jacobian(total, zero), torch.func.jacfwd(total)(zero)
    assert [each.item() for each in slopes] == pytest.approx([3, 3])
