"""The block kernels against einsum on the same forest."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcfgkit.engines.subcategories.arrays import EDGE, Forest
from pcfgkit.engines.subcategories.blocks import Blocks, passes
from pcfgkit.engines.subcategories.learning import add_merge_losses
from pcfgkit.errors import LimitError
from pcfgkit.simd.jit import kernel


class Case:
    """Item k + 1 has category k, and each edge has a rule of its own."""

    def __init__(self, seed, sizes, most_edges, scale=1.0):
        rng = np.random.default_rng(seed)
        self.sizes = [1, *sizes, 1]
        self.edges = [
            (item, *rng.integers(item, size=2)) if most_edges > 1 else (item, 0, item - 1)
            for item in range(1, len(self.sizes))
            for _ in range(rng.integers(most_edges) + 1)
        ]
        self.tensors = [
            scale * rng.random([self.sizes[item] for item in edge]) ** 4 for edge in self.edges
        ]
        categories = (np.transpose(self.edges) - 1) % len(self.sizes)
        self.blocks = Blocks(categories, np.array(self.sizes[1:]))
        self.slots = [
            self.blocks.slots(
                np.full(tensor.shape, rule),
                np.indices(tensor.shape) + self.blocks.first[categories[:, rule], None, None, None],
            )
            for rule, tensor in enumerate(self.tensors)
        ]
        records = [(edge[0], rule, *edge[1:]) for rule, edge in enumerate(self.edges)]
        self.forest = Forest(np.array(records, EDGE), np.array([len(self.sizes) - 1]))

    def grammar(self, dtype):
        weights = np.zeros(self.blocks.at[-1], dtype)
        for slots, tensor in zip(self.slots, self.tensors, strict=True):
            weights[slots] = tensor
        return self.blocks.grammar(weights)

    def oracle(self):
        inside, outside = ([np.zeros(size) for size in self.sizes] for _ in range(2))
        inside[0][:] = 1
        for (a, b, c), tensor in zip(self.edges, self.tensors, strict=True):
            inside[a] += np.einsum("abc,b,c", tensor, inside[b], inside[c])
        outside[-1][:], counts = 1 / inside[-1], []
        for (a, b, c), tensor in reversed([*zip(self.edges, self.tensors, strict=True)]):
            outside[b] += np.einsum("abc,a,c", tensor, outside[a], inside[c])
            outside[c] += np.einsum("abc,a,b", tensor, outside[a], inside[b])
            counts.insert(0, tensor * np.einsum("a,b,c", outside[a], inside[b], inside[c]))
        return inside, outside, counts


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@given(st.integers(0, 999), st.lists(st.sampled_from([1, 2, 5, 16, 17, 35]), max_size=5))
@settings(max_examples=40)
def test_passes_give_the_weight_posteriors_and_counts(dtype, tolerance, seed, sizes):
    case = Case(seed, sizes, 3)
    inside, _, counts = case.oracle()
    grammar = case.grammar(dtype)
    gradient = np.zeros_like(grammar.weights)
    with passes(grammar, case.forest, gradient) as done:
        assert done.log_probs[0] == pytest.approx(math.log(inside[-1][0]), abs=tolerance)
        assert done.posteriors == pytest.approx([each.sum() for each in counts], abs=tolerance)
    for slots, expected in zip(case.slots, counts, strict=True):
        np.testing.assert_allclose((gradient * grammar.weights)[slots], expected, atol=tolerance)


def test_a_tree_far_below_the_range_of_float32_keeps_its_weight():
    sizes = [3] * 200
    plain, tiny = Case(0, sizes, 1), Case(0, sizes, 1, scale=1e-20)
    expected = math.log(plain.oracle()[0][-1][0]) + 201 * math.log(1e-20)
    with passes(tiny.grammar(np.float32), tiny.forest) as done:
        assert done.log_probs[0] == pytest.approx(expected, abs=1e-3)
        assert done.posteriors == pytest.approx(np.ones(201), abs=1e-4)


def test_merge_losses_are_those_of_the_paper():
    case, shares = Case(1, [4, 2], 1), np.array([0.3, 0.9, 0.5])
    inside, outside, _ = case.oracle()
    expected = []
    for (item, at), share in zip([(1, 0), (1, 2), (2, 0)], shares, strict=True):
        beta, alpha = inside[item][at : at + 2], outside[item][at : at + 2]
        expected.append(-math.log(1 - beta @ alpha + beta @ [share, 1 - share] * alpha.sum()))
    grammar, losses = case.grammar(np.float32), np.zeros(3)
    with passes(grammar, case.forest) as done:
        add = kernel(add_merge_losses, "float32")
        add(grammar, case.forest.edges, done.work, np.array([0, 2, 3]), shares, losses)
    assert losses == pytest.approx(expected, abs=1e-5)


def test_too_many_subcategories_are_refused():
    with pytest.raises(LimitError, match="fewer cycles"):
        Blocks([np.zeros(1, int)] * 3, np.array([1000]))
