import math

import pytest
import torch
from torch.testing import assert_close
from torch_contract import Contract

import pcfgkit as pk
from pcfgkit.torch import PCFG, LowRankPCFG, SimplePCFG, log_products


class Factored(Contract):
    @pytest.fixture
    def as_if_large(self, monkeypatch):
        """Sends tiny tensors down the paths that large ones take."""
        monkeypatch.setattr(log_products, "_FEW", 0)
        monkeypatch.setattr(log_products, "_AT_ONCE", 40)

    def as_dense(self, tensors, lengths, spans=None):
        terms, *rules, roots = (each.double() for each in tensors)
        log_rules = self.log_rules if roots.dim() == 1 else torch.vmap(self.log_rules)
        return PCFG(terms, log_rules(*rules), roots, lengths, spans)

    @pytest.mark.parametrize("shared", [False, True])
    @pytest.mark.parametrize("scale", [1, 10, 100, 1e4])
    def test_matches_the_dense_form_without_spans(self, shared, scale, as_if_large):
        sizes = {"size": 3, "tags": 70, "words": 6, "dtype": torch.float32}
        tensors, lengths = self.draw(shared=shared, scale=scale, **sizes)[:-1], [4, 6, 2]
        found, weights = self.layer(*tensors, lengths).log_partition, torch.tensor([1, -2, 0.5])
        expected = self.as_dense(tensors, lengths).log_partition.float()
        assert_close(found, expected)
        gradients = (torch.autograd.grad(each, tensors, weights) for each in (found, expected))
        assert_close(*gradients, atol=1e-4, rtol=1e-4)

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
    @pytest.mark.parametrize("size", [31, 64, 83])
    @pytest.mark.parametrize("labels", [1, None])
    def test_wide_rows_agree_with_logs(self, size, labels, dtype):
        tensors = self.draw(size=size, shared=True, labels=labels, dtype=dtype)
        trees, weights = self.make(tensors, [3, 4, 2]), torch.tensor([1, -2, 0.5], dtype=dtype)
        self.check_against_logs(trees, weights, 1e-10 if dtype == torch.float64 else 1e-5)

    def test_products_of_several_blocks_agree_with_logs(self):
        sizes = {"batch": 20, "words": 13, "size": 130, "tags": 259, "labels": 1}
        tensors = self.draw(shared=True, dtype=torch.float32, **sizes)
        self.check_against_logs(self.make(tensors, [13] * 19 + [5]), torch.ones(20), 1e-4)

    def test_matches_torch_struct(self):
        struct = pytest.importorskip("torch_struct")
        tensors, lengths = self.draw(words=6)[:-1], torch.tensor([6, 3, 5])
        terms, *rules, roots = tensors
        scores = terms, torch.vmap(self.log_rules)(*rules), roots
        expected = struct.CKY().sum(scores, lengths)
        found = self.layer(*tensors, lengths).log_partition
        assert_close(found, expected)
        assert_close(*(torch.autograd.grad(each.sum(), tensors) for each in (found, expected)))

    @pytest.mark.parametrize("shared", [False, True])
    @pytest.mark.parametrize(("scale", "holes"), [(1, 0), (1, 0.4), (300, 0.1)])
    def test_large_products_in_logs(self, shared, scale, holes, request):
        def results():
            tensors = self.draw(shared=shared, scale=scale, holes=holes, size=3)
            trees = self.make(tensors, [4, 2, 3])
            values = [trees.form.inside_in_logs(trees.scores, trees.lengths), trees.max]
            values.append(trees.span_marginals.square())
            return values, [torch.autograd.grad(value.sum(), tensors) for value in values]

        expected = results()
        request.getfixturevalue("as_if_large")
        assert_close(results(), expected)

    def test_large_samples_follow_the_distribution(self, as_if_large):
        self.test_samples_follow_the_distribution()

    @pytest.mark.parametrize("scale", [1, 5])
    def test_long_sentences_stay_in_float32(self, scale, monkeypatch):
        tensors = self.draw(batch=1, words=150, size=20, tags=20, shared=True, scale=scale)[:-1]
        expected = self.layer(*tensors).log_partition
        monkeypatch.delattr("pcfgkit.torch.scaled.kernels._widened")
        found = self.layer(*(each.float() for each in tensors)).log_partition
        assert_close(found, expected.float())
        assert_close(torch.autograd.grad(found, tensors)[0].sum(-1).float(), torch.ones(1, 150))


class TestLowRank(Factored):
    layer, hides_a_choice = LowRankPCFG, True

    def rule_shapes(self, size, tags):
        return [(size, size + 1), (size + tags, size + 1), (size + tags, size + 1)]

    def log_rules(self, head, left, right):
        return (head[:, None, None] + left[:, None] + right).logsumexp(-1)

    def test_best_tree_and_entropy_count_ranks(self):
        """Against a simple grammar whose nonterminals are (nonterminal, rank) pairs."""
        terms, head, left, right, roots, _ = self.draw(shared=True)
        size, ranks = head.shape
        parent, rank = torch.cartesian_prod(torch.arange(size), torch.arange(ranks)).T
        child = torch.cat([parent, torch.arange(size, len(left))])
        sides = left[child][:, rank] + head.flatten(), right[child][:, rank]
        expected = SimplePCFG(terms, *sides, roots[parent])
        found = LowRankPCFG(terms, head, left, right, roots)
        assert_close([found.max, found.entropy], [expected.max, expected.entropy])


class TestSimple(Factored):
    layer = SimplePCFG

    def rule_shapes(self, size, tags):
        return [(size + tags, size)] * 2

    def log_rules(self, left, right):
        return left.T[:, :, None] + right.T[:, None]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("gap", [30, 60, 100, 400, 800, 1e5])
def test_two_faint_siblings_hide_nothing(gap, dtype):
    """Each word's only useful tag is far below its other one."""
    terms = torch.tensor([[[0, -gap]] * 2], dtype=dtype, requires_grad=True)
    side = torch.tensor([[0], [-math.inf], [0]], dtype=dtype)
    total = SimplePCFG(terms, side, side, torch.zeros(1)).log_partition
    assert total.item() == pytest.approx(-2 * gap)
    assert_close(torch.autograd.grad(total, terms)[0], torch.tensor([[[0, 1]] * 2], dtype=dtype))


def test_refuses_no_ranks_and_a_huge_export():
    with pytest.raises(pk.PcfgError, match="ranks"):
        LowRankPCFG(*map(torch.zeros, [(1, 2, 1), (1, 0), (2, 0), (2, 0), (1,)]))
    huge = LowRankPCFG(*map(torch.zeros, [(1, 2, 1), (900, 1), (901, 1), (901, 1), (900,)]))
    with pytest.raises(pk.PcfgError, match="binary rules"):
        huge.to_grammar(torch.zeros(1, 3))
