"""The Triton kernels against the CPU's results. test_gpu.py runs this in Triton's interpreter."""

import pytest
import torch
from torch.testing import assert_close

import pcfgkit as pk
from pcfgkit.torch import PCFG, LowRankPCFG, SimplePCFG, training
from pcfgkit.torch.scaled import kernels, steps, triton_steps

# The interpreter computes in NumPy, which warns of the infinities and NaN that the kernels allow.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SIZE, TAGS, RANK, LENGTHS = 18, 3, 19, [4, 1, 3]
SYMBOLS = SIZE + TAGS
RULE_SHAPES = {
    PCFG: [(SIZE, SYMBOLS, SYMBOLS)],
    LowRankPCFG: [(SIZE, RANK), (SYMBOLS, RANK), (SYMBOLS, RANK)],
    SimplePCFG: [(SYMBOLS, SIZE)] * 2,
}


@pytest.fixture
def to_triton(monkeypatch):
    """Returns what sends CPU tensors to the GPU's kernels, with several blocks to a row."""

    def switch(form, may_redo=False):
        monkeypatch.setattr(steps, "uses_triton", lambda _: True)
        monkeypatch.setitem(form.kernels, "cpu", form.kernels["cuda"])
        monkeypatch.setattr(triton_steps, "ROW_BLOCK", 256 if form is PCFG.form else 16)
        monkeypatch.setattr(triton_steps, "DENSE_BLOCK", 16)
        if not may_redo:
            monkeypatch.delattr(kernels, "_widened")

    return switch


@pytest.mark.parametrize("layer", RULE_SHAPES)
@pytest.mark.parametrize(
    ("dtype", "shared", "labels", "scale"),
    [
        (torch.float32, True, 0, 1),
        (torch.float64, False, SIZE, 3),
        (torch.float32, True, 1, 100),
    ],
)
def test_values_and_gradients(layer, dtype, shared, labels, scale, to_triton):
    own, generator = () if shared else (3,), torch.Generator().manual_seed(0)
    shapes = [(3, 4, TAGS), *((*own, *each) for each in RULE_SHAPES[layer]), (3, SIZE)]
    shapes += [(3, 4, 5, labels)] * bool(labels)
    tensors = [torch.randn(shape, dtype=dtype, generator=generator) * scale for shape in shapes]
    for tensor in tensors:
        tensor.view(-1)[5::11] = -torch.inf if tensor.shape[-1] > 1 else 0
        tensor.requires_grad_()

    def results():
        scores = tensors[: len(RULE_SHAPES[layer]) + 2]
        totals = layer(*scores, LENGTHS, tensors[-1] if labels else None).log_partition
        return totals, torch.autograd.grad(totals, tensors, torch.tensor([1, 1, -2], dtype=dtype))

    expected = results()
    assert expected[0].isfinite().tolist() == [True, False, True]
    to_triton(layer.form, may_redo=scale > 10)
    close = 1e-10 if dtype == torch.float64 else 1e-4
    assert_close(results(), expected, rtol=close, atol=close)


def test_em(to_triton, monkeypatch):
    sentences = ["a b a c", "b a", "c c b"]
    grammar = pk.random_grammar(sentences, 2, 3, seed=0)
    expected = pk.train(grammar, sentences, iterations=2, tol=0)
    to_triton(PCFG.form)
    monkeypatch.setattr(training, "gpu_named", lambda _: torch.device("cpu"))
    found = pk.train(grammar, sentences, iterations=2, tol=0, device="cuda")
    assert found.log_likelihoods == pytest.approx(expected.log_likelihoods, rel=1e-12)
    assert found.grammar.weights == pytest.approx(expected.grammar.weights, rel=1e-10)
