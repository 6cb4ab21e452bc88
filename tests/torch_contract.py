"""What every form in `pcfgkit.torch` must do. A form's tests inherit `Contract`."""

import math
from collections import Counter
from functools import cache
from itertools import product

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

import pcfgkit as pk
from pcfgkit.torch import threads as torch_threads

INF = math.inf


def all_trees(terms, rules, roots, spans):
    """(log score, text, nodes) for each tree of one sentence. A node is (start, end, label)."""
    terms, rules, roots, spans = (each.tolist() for each in (terms, rules, roots, spans))
    size = len(roots)

    @cache
    def over(start, end):
        if end - start < 2:
            tags = enumerate(terms[start] if end > start else [])
            return [(size + tag, score, f"(T{tag + 1} {start})", ()) for tag, score in tags]
        return [
            (
                a,
                rules[a][b][c] + left + right + spans[start][end][a],
                f"(N{a + 1} {left_text} {right_text})",
                ((start, end, a), *left_nodes, *right_nodes),
            )
            for middle, a in product(range(start + 1, end), range(size))
            for b, left, left_text, left_nodes in over(start, middle)
            for c, right, right_text, right_nodes in over(middle, end)
        ]

    trees = [(roots[a] + s, f"(ROOT {t})", n) for a, s, t, n in over(0, len(terms)) if a < size]
    return [tree for tree in trees if tree[0] > -INF]


def log_total(trees):
    return torch.tensor([tree[0] for tree in trees], dtype=torch.float64).logsumexp(0).item()


class Contract:
    layer = None
    """Called as `layer(terms, *rules, roots, lengths, spans)`."""
    hides_a_choice = False
    """Whether the best tree and the entropy count a choice, such as a rank, that trees hide."""

    @pytest.fixture(autouse=True, scope="class")
    @classmethod
    def _one_thread(cls):
        """These tensors are tiny, and torch's threads spin while they wait."""
        before = torch.get_num_threads()
        torch.set_num_threads(1)
        yield
        torch.set_num_threads(before)

    def rule_shapes(self, size, tags):
        """The shape of each rule tensor, without the batch axis."""
        raise NotImplementedError

    def log_rules(self, *rules):
        """One sentence's (N, S, S) log scores, by code that the form does not use."""
        raise NotImplementedError

    def draw(self, seed=0, batch=3, words=4, size=2, tags=2, shared=False, labels=None, **how):
        """[terms, *rules, roots, spans], with a share `holes` of -inf, and times `scale`."""
        generator, own = torch.Generator().manual_seed(seed), () if shared else (batch,)
        shapes = [(batch, words, tags), *((*own, *each) for each in self.rule_shapes(size, tags))]
        shapes += [(*own, size), (batch, words, words + 1, labels or size)]
        return [
            (torch.randn(shape, generator=generator, dtype=torch.float64) * how.get("scale", 1))
            .masked_fill(torch.rand(shape, generator=generator) < how.get("holes", 0), -INF)
            .to(how.get("dtype", torch.float64))
            .requires_grad_()
            for shape in shapes
        ]

    def make(self, tensors, lengths=None):
        return self.layer(*tensors[:-1], lengths, tensors[-1])

    def enumerated(self, tensors, sentence, length):
        terms, *grammar, spans = (each.detach().double() for each in tensors)
        *rules, roots = grammar if grammar[-1].dim() == 1 else [each[sentence] for each in grammar]
        spans = spans[sentence].expand(-1, -1, len(roots))
        return all_trees(terms[sentence, :length], self.log_rules(*rules), roots, spans)

    # Each form's class runs this same function.
    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(
        seed=st.integers(0, 999),
        lengths=st.lists(st.sampled_from([4, 3, 2, 1, 0]), min_size=1, max_size=3),
        shared=st.booleans(),
        labels=st.sampled_from([1, 2]),
        holes=st.sampled_from([0, 0.2, 0.5]),
        scale=st.sampled_from([1, 30, 300, 1e4]),
        dtype=st.sampled_from([torch.float32, torch.float64]),
    )
    def test_matches_enumeration(self, lengths, **how):
        tensors = self.draw(batch=len(lengths), **how)
        trees = self.make(tensors, lengths)
        close = 1e-10 if how["dtype"] == torch.float64 else 1e-4
        totals, marginals, entropy = trees.log_partition, trees.span_marginals, trees.entropy
        assert_close(trees.bracket_marginals, marginals.sum(-1), atol=close, rtol=0)
        best, best_trees, safest = trees.max, trees.best_trees(), trees.min_risk_trees()
        for at, length in enumerate(lengths):
            every = self.enumerated(tensors, at, length)
            total, expected = log_total(every), Counter()
            assert totals[at].item() == pytest.approx(total, rel=close, abs=close)
            for score, _, nodes in every:
                expected.update(dict.fromkeys(nodes, math.exp(score - total)))
            for node in product(*map(range, marginals.shape[1:])):
                assert marginals[at][node].item() == pytest.approx(expected[node], abs=close)
            if not every:
                assert (best[at], best_trees[at], safest[at], entropy[at]) == (-INF, None, None, 0)
                continue
            chances = marginals[at].sum(-1).tolist()
            most = max(sum(chances[i][j] for i, j, _ in nodes) for *_, nodes in every)
            found = [node.leaves() for node in safest[at].children[0].subtrees()]
            gain = sum(chances[int(words[0])][int(words[-1]) + 1] for words in found)
            assert gain == pytest.approx(most, abs=close)
            if not self.hides_a_choice:
                top = {text: score for score, text, _ in every}[str(best_trees[at])]
                assert [top, best[at].item()] == pytest.approx([max(every)[0]] * 2, rel=close)
                nats = sum(math.exp(score - total) * (total - score) for score, *_ in every)
                assert entropy[at].item() == pytest.approx(nats, abs=close * how["scale"])

    @pytest.mark.parametrize("shared", [False, True])
    @pytest.mark.parametrize("labels", [1, 2])
    def test_first_and_second_derivatives(self, shared, labels):
        tensors = self.draw(shared=shared, labels=labels, words=5)

        def totals(*tensors):
            return self.make(tensors, [5, 2, 4]).log_partition

        assert torch.autograd.gradcheck(totals, tensors, fast_mode=True)
        assert torch.autograd.gradgradcheck(totals, tensors, fast_mode=True)

    @pytest.mark.parametrize("name", ["span_marginals", "entropy", "max"])
    def test_is_differentiable(self, name):
        def read(*tensors):
            return getattr(self.make(tensors, [4, 2, 3]), name)

        assert torch.autograd.gradcheck(read, self.draw(shared=True), fast_mode=True)

    @pytest.mark.parametrize(
        ("scale", "holes", "dtype"),
        [
            (1, 0, torch.float32),
            (1, 0.3, torch.float64),
            (12, 0, torch.float32),
            (40, 0.3, torch.float32),
            (200, 0, torch.float64),
            (1e6, 0.1, torch.float32),
        ],
    )
    @pytest.mark.parametrize("shared", [False, True])
    def test_kernels_agree_with_logs(self, shared, scale, holes, dtype):
        sizes = {"batch": 5, "words": 19, "size": 7, "tags": 18}
        tensors = self.draw(shared=shared, scale=scale, holes=holes, dtype=dtype, **sizes)
        trees, weights = self.make(tensors, [7, 19, 1, 18, 2]), torch.tensor([1, -2, 1, 0, 0.5])
        self.check_against_logs(trees, weights.to(dtype), 1e-10 if dtype == torch.float64 else 1e-4)

    def check_against_logs(self, trees, weights, tolerance):
        scores, form, close = trees.scores, trees.form, {"rtol": tolerance, "atol": tolerance}
        assert_close(trees.log_partition, form.inside_in_logs(scores, trees.lengths), **close)
        found = torch.autograd.grad(trees.log_partition, scores.flat(), weights)
        assert_close(found, form.outside_in_logs(weights, scores, trees.lengths).flat(), **close)

    @pytest.mark.parametrize("shared", [False, True])
    def test_threads_give_the_same_bits(self, shared, monkeypatch):
        sizes = {"batch": 8, "words": 16, "size": 70 if shared else 9, "tags": 131}
        tensors, results = self.draw(shared=shared, dtype=torch.float32, **sizes), []
        for threads, openmp in ((3, torch_threads._OPENMP), (2, 0), (1, 0)):
            torch.set_num_threads(threads)
            monkeypatch.setattr(torch_threads, "_OPENMP", openmp)
            totals = self.make(tensors, list(range(16, 0, -2))).log_partition
            results.append((totals, torch.autograd.grad(totals.sum(), tensors)))
        assert_close(results[:2], results[2:] * 2, rtol=0, atol=0)

    @pytest.mark.parametrize("shared", [False, True])
    @pytest.mark.parametrize("weights", [[1.0, 1, 1], [3.0, 3, 3], [1.0, 2, 3]])
    def test_a_retained_graph_gives_the_same_gradients_again(self, shared, weights):
        tensors, weights = self.draw(shared=shared), torch.tensor(weights).double()
        totals = self.make(tensors).log_partition
        first = torch.autograd.grad(totals, tensors, weights, retain_graph=True)
        expected = [each.clone() for each in first]
        for each in first:
            each.zero_()
        assert_close(torch.autograd.grad(totals, tensors, weights), expected)

    @pytest.mark.parametrize("heavy", [1e30, INF, math.nan])
    def test_one_loss_weight_spoils_no_other_sentence(self, heavy):
        tensors = self.draw(batch=2, shared=True, dtype=torch.float32)
        with torch.no_grad():
            tensors[0][0, :, 1] = -INF  # Only the light sentence uses this tag's rules.

        def gradients(*weights):
            totals = self.make(tensors).log_partition
            return torch.autograd.grad(totals, tensors, torch.tensor(weights))

        (terms, *rules, _, spans), alone = gradients(heavy, 1e-20), gradients(0.0, 1.0)
        assert_close([terms[1] * 1e20, spans[1] * 1e20], [alone[0][1], alone[-1][1]])
        if math.isfinite(heavy):
            for found, own, others in zip(rules, alone[1:], gradients(1.0, 0.0)[1:], strict=False):
                assert_close(found[others == 0] * 1e20, own[others == 0])

    @pytest.mark.parametrize("scale", [1, 1e30])
    def test_never_gives_nan_nor_changes_its_inputs(self, scale):
        tensors = self.draw(holes=0.2, scale=scale, dtype=torch.float32, batch=4)
        with torch.no_grad():
            tensors[0][0, 1] = -INF
            tensors[0][1, 3] = tensors[-1][1, :, 4] = tensors[-1][:, 2, :4] = math.nan
        copies = [each.detach().clone() for each in tensors]
        trees = self.make(tensors, [4, 3, 1, 4])
        for total in (trees.log_partition, trees.max):
            assert total[[0, 2]].tolist() == [-INF, -INF]
        for value in (trees.log_partition, trees.span_marginals.square(), trees.entropy, trees.max):
            assert not value.isnan().any()
            for gradient in torch.autograd.grad(value.sum(), tensors):
                assert gradient.isfinite().all()
                assert not gradient[[0, 2]].any()
        assert trees.trees(trees.sample()[0])[0] is None
        assert_close(tensors, copies, rtol=0, atol=0, equal_nan=True)

    @pytest.mark.parametrize(("batch", "words"), [(0, 3), (2, 0), (2, 1)])
    def test_nothing_to_parse(self, batch, words):
        tensors = self.draw(batch=batch, words=words)
        trees = self.make(tensors)
        assert trees.log_partition.tolist() == [-INF] * batch
        assert not any(map(torch.any, torch.autograd.grad(trees.log_partition.sum(), tensors)))
        assert trees.best_trees() == trees.min_risk_trees() == [None] * batch

    def test_samples_follow_the_distribution(self):
        tensors = self.draw(batch=1, words=4, tags=1, shared=True)
        terms, *grammar, spans = tensors
        many = self.make([terms.expand(500, -1, -1), *grammar, spans.expand(500, -1, -1, -1)])
        samples = many.sample(8, torch.Generator().manual_seed(0))
        seen = Counter(str(tree) for sample in samples for tree in many.trees(sample))
        every = self.enumerated(tensors, 0, 4)
        total = log_total(every)
        assert set(seen) <= {text for _, text, _ in every}
        for score, text, _ in every:
            expected = 4000 * math.exp(score - total)
            assert abs(seen[text] - expected) < 4 * math.sqrt(expected) + 2

    def test_exports_a_grammar(self):
        _, *rules, roots, _ = self.draw(batch=2)
        emissions = torch.linspace(-3, 1, 6, dtype=torch.float64).view(2, 3)
        trees = self.layer(emissions.T[torch.tensor([[0, 1, 2, 1]] * 2)], *rules, roots)
        grammar = trees.to_grammar(emissions, ["a", "b", "c"], sentence=1)
        assert pk.log_prob(grammar, ["a b c b"])[0] == pytest.approx(trees.log_partition[1].item())

    @pytest.mark.parametrize("shared", [False, True])
    def test_opcheck(self, shared):
        trees = self.make(self.draw(shared=shared, words=3), [3, 2, 1])
        flat = [each.detach().clone().requires_grad_() for each in trees.scores.flat()]
        torch.library.opcheck(trees.form.inside, (flat, trees.lengths, True))
        kept = trees.form.inside(flat, trees.lengths, True)[1:]
        arguments = torch.ones(3).double(), [each.detach() for each in flat], trees.lengths, kept
        torch.library.opcheck(trees.form.outside, arguments)

    def test_compiles_to_one_graph(self):
        def loss(tensors, lengths):
            return self.make([each * 2 for each in tensors], lengths).log_partition.sum()

        compiled = torch.compile(loss, fullgraph=True, backend="aot_eager")
        for words in (4, 6):
            tensors, lengths = self.draw(words=words), torch.tensor([words, 2, 3])
            found, expected = (run(tensors, lengths) for run in (compiled, loss))
            assert_close(found, expected)
            assert_close(*(torch.autograd.grad(each, tensors) for each in (found, expected)))

    def test_compiles_with_fixed_and_symbolic_sizes(self):
        def totals(tensors):
            return self.make(tensors).log_partition

        tensors = [each.detach() for each in self.draw()]
        torch.compiler.reset()
        torch._dynamo.maybe_mark_dynamic(tensors[0], [0, 1])
        compiled = torch.compile(totals, fullgraph=True, backend="eager")
        assert_close(compiled(tensors), totals(tensors))

    def test_autocast_keeps_float32(self):
        tensors = self.draw(dtype=torch.bfloat16)
        with torch.autocast("cpu"):
            found = self.make(tensors).log_partition
        assert_close(found, self.make([each.float() for each in tensors]).log_partition)
        assert torch.autograd.grad(found.sum(), tensors)[0].dtype == torch.bfloat16

    @pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
    @pytest.mark.parametrize("scale", [1, 1e4])
    def test_works_without_autograd(self, mode, scale):
        expected = self.make(self.draw(scale=scale))
        marginals, best = expected.span_marginals.detach(), expected.best_trees()
        with mode():
            trees = self.make([each.detach() for each in self.draw(scale=scale)])
            assert_close(trees.span_marginals, marginals)
            assert trees.best_trees() == best
            assert None not in trees.trees(trees.sample()[0])

    @pytest.mark.parametrize("shared", [False, True])
    def test_no_parse_passes_no_gradient_whatever_the_loss(self, shared):
        tensors = self.draw(shared=shared)
        totals = self.make(tensors, [4, 1, 3]).log_partition
        expected = torch.autograd.grad(totals[::2].square().sum(), tensors, retain_graph=True)
        assert_close(torch.autograd.grad(totals.square()[::2].sum(), tensors), expected)

    def test_takes_lengths_from_a_reversed_array(self):
        lengths = torch.tensor([2, 3, 4]).numpy()[::-1]
        assert self.make(self.draw(), lengths).lengths.tolist() == [4, 3, 2]

    def test_refuses_bad_input(self):
        tensors = self.draw()
        not_counts = [1.5, 2, 2], [True] * 3, [1j, 2, 2], [None, 2, 2], [2**70, 2, 2], "422"
        for lengths in ([4, 5, 1], [4, -1, 1], [4, 4], *not_counts):
            with pytest.raises(pk.PcfgError, match="lengths"):
                _ = self.make(tensors, lengths).log_partition
        for at, tensor in enumerate(tensors):
            broken = [tensor[:2], tensor.long(), tensor.detach().numpy()]
            for bad in (*broken, tensor + math.nan, tensor + INF):
                with pytest.raises(pk.PcfgError):
                    _ = self.make([*tensors[:at], bad, *tensors[at + 1 :]]).log_partition
