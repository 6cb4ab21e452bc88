import math
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close
from torch_contract import Contract

from pcfgkit.torch import PCFG, dense_cpu


@pytest.fixture
def attempts(monkeypatch):
    """The arithmetic of each try at some sentences."""
    seen, passes, in_logs = [], dense_cpu._passes, dense_cpu._in_logs
    monkeypatch.setattr(dense_cpu, "_passes", lambda *a: seen.append(a[1][0].dtype) or passes(*a))
    monkeypatch.setattr(dense_cpu, "_in_logs", lambda *a: seen.append("logs") or in_logs(*a))
    return seen


def totals_and_gradients(trees):
    totals = trees.log_partition
    wanted = [each for each in trees.scores.flat() if each.numel()]
    return totals, *torch.autograd.grad(totals.sum(), wanted)


class TestDense(Contract):
    layer = PCFG

    def rule_shapes(self, size, tags):
        return [(size, size + tags, size + tags)]

    def log_rules(self, rules):
        return rules

    @pytest.mark.parametrize("shared", [False, True])
    @pytest.mark.parametrize(("scale", "offset", "words"), [(1, 0, 150), (1, 500, 30), (4, 0, 30)])
    def test_ordinary_scores_stay_in_float32(self, attempts, shared, scale, offset, words):
        sizes = {"batch": 2, "words": words, "size": 18, "tags": 35}
        *tensors, _ = self.draw(shared=shared, scale=scale, dtype=torch.float32, **sizes)
        tensors = [each + offset for each in tensors]
        tensors[1][..., 0, :] = -1e9  # A mask, which underflows.
        found = totals_and_gradients(PCFG(*tensors, [words, words - 7]))
        assert attempts == [torch.float32]
        wide = totals_and_gradients(PCFG(*(each.double() for each in tensors), [words, words - 7]))
        assert_close(found, wide, rtol=1e-4, atol=1e-5, check_dtype=False)

    @pytest.mark.parametrize(("gap", "last"), [(95, torch.float64), (800, "logs")])
    def test_flushed_siblings_do_not_hide_each_other(self, attempts, gap, last):
        """S → A A over `a b a b` is the best tree, but each A is flushed beside a useless B."""
        start, a, b, c, tag_a, tag_b = range(6)
        rules = torch.full((4, 6, 6), -math.inf)
        rules[start, a, a] = rules[b, tag_a, tag_b] = 0
        rules[a, tag_a, tag_b] = -gap
        for parent, children in ((start, (tag_a, c)), (c, (tag_b, c)), (c, (tag_a, tag_b))):
            rules[(parent, *children)] = -0.8 * gap
        terms, roots = torch.eye(2).repeat(2, 1).log()[None], torch.eye(4)[0].log()
        trees = PCFG(terms, rules, roots)
        assert trees.log_partition.item() == pytest.approx(-2 * gap)
        assert attempts[-1] == last
        assert trees.span_marginals[0, 0, 2, a].item() == pytest.approx(1)

    @pytest.mark.parametrize(("size", "tags"), [(1, 1), (16, 33), (37, 5), (100, 7)])
    def test_any_number_of_symbols_agrees_with_logs(self, size, tags):
        tensors = self.draw(batch=2, words=6, size=size, tags=tags, dtype=torch.float32)
        self.check_against_logs(self.make(tensors, [6, 5]), torch.tensor([1, -2.0]), 1e-4)

    def test_a_sentence_in_doubt_leaves_the_shared_counts_right(self):
        """Among several waves of jobs, and strips of spans."""
        tensors = self.draw(batch=40, words=36, shared=True, dtype=torch.float32)
        with torch.no_grad():
            tensors[-1][::9] *= 100
        self.check_against_logs(self.make(tensors, [36, 29] * 19 + [1, 0]), torch.ones(40), 1e-3)

    @pytest.mark.parametrize("shared", [False, True])
    def test_the_best_tree_is_the_gradient_of_the_best_score(self, shared):
        tensors = self.draw(words=9, size=11, tags=19, shared=shared, holes=0.3)
        trees = self.make(tensors, [9, 1, 6])
        assert_close(trees.argmax.flat(), torch.autograd.grad(trees.max.sum(), trees.scores.flat()))

    def test_graphs_that_are_alive_together_keep_their_own_counts(self):
        tensors = [self.draw(seed) for seed in range(3)]
        totals = [self.make(each).log_partition.sum() for each in tensors]
        for total, each in zip(totals, tensors, strict=True):
            expected = totals_and_gradients(self.make(each))[-1]
            assert_close(torch.autograd.grad(total, each[1])[0], expected)


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=100)


def test_the_package_never_imports_torch():
    result = run_python(
        "import sys, pcfgkit.cli.main; from pcfgkit import *; print('torch' in sys.modules)"
    )
    assert result.stdout == "False\n"


def test_without_torch_the_message_says_how_to_get_it():
    result = run_python("import sys; sys.modules['torch'] = None; import pcfgkit.torch")
    assert "pip install torch" in result.stderr
