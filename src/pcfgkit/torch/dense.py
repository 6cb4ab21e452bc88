"""The dense form: a score for every rule A → B C."""

import torch
from torch import Tensor

from pcfgkit.torch import dense_cpu, logs
from pcfgkit.torch.dense_best import best_counts
from pcfgkit.torch.distribution import TreeDistribution
from pcfgkit.torch.form import Form
from pcfgkit.torch.logs import NextWidth
from pcfgkit.torch.reductions import Reduce
from pcfgkit.torch.scores import Lengths, Parts


def _recurrence(reduce: Reduce, tensors: tuple[Tensor, ...]) -> NextWidth:
    rules = tensors[0][:, None]
    size = rules.shape[2]
    phrasal = rules[..., :size, :size].flatten(-2)
    # Per word, [parent, sibling] reduced over its tags: as the left child, then as the right.
    by_word: list[Tensor] = []

    def next_width(chart: list[Tensor]) -> Tensor:
        width, words = len(chart) + 1, chart[0][:, :, None]
        starts = words.shape[1] - width + 1
        if width == 2:
            by_word.append(reduce(rules[..., size:, :] + words[..., None], -2))
            by_word.append(reduce(rules[..., :size, size:] + words[..., None, :], -1))
            return reduce(by_word[0][:, :-1, :, size:] + words[:, 1:], -1)
        rest = chart[-1][:, :, None]
        ways = [
            reduce(by_word[0][:, :starts, :, :size] + rest[:, 1:], -1),
            reduce(by_word[1][:, width - 1 :] + rest[:, :-1], -1),
        ]
        if splits := range(2, width - 1):
            left = torch.stack([chart[at - 1][:, :starts] for at in splits], -1)
            right = torch.stack([chart[width - at - 1][:, at:] for at in splits], -1)
            pairs = reduce(left[:, :, :, None] + right[:, :, None], -1)
            ways.append(reduce(phrasal + pairs.flatten(-2)[:, :, None], -1))
        return reduce(torch.stack(ways, -1), -1)

    return next_width


DENSE = Form("dense", _recurrence)
DENSE.kernels["cpu"] = dense_cpu.kernels(DENSE)


class PCFG(TreeDistribution):
    """Trees under N nonterminals and T preterminals, from log scores in torch-struct's shapes.

    Args:
        terms: (b, n, T), each preterminal's score for each word.
        rules: (b, N, N + T, N + T), or without the batch axis. Nonterminals come first.
        roots: (b, N) or (N,).
        lengths: Each sentence's number of words; n by default.
        spans: Added for each node over `words[start:end]`: (b, n, n + 1), or (b, n, n + 1, N).
    """

    form = DENSE

    def __init__(
        self,
        terms: Tensor,
        rules: Tensor,
        roots: Tensor,
        lengths: Lengths = None,
        spans: Tensor | None = None,
    ) -> None:
        super().__init__(terms, {"rules": (rules, "NSS")}, roots, lengths, spans)

    def _best_counts(self) -> Parts:
        if not self.scores.terms.is_cpu or torch.compiler.is_compiling():
            return super()._best_counts()
        logs.check(self.scores, self.lengths)
        return best_counts(self._with_spans(labelled=True), self.lengths)

    def dense_rules(self, rules: tuple[Tensor, ...]) -> Tensor:
        return rules[0].exp()
