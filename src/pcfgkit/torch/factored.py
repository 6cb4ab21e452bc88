"""The forms whose rules are products of a factor for the left child and one for the right."""

import torch
from torch import Tensor

from pcfgkit.errors import LimitError, UsageError
from pcfgkit.torch.dense import DENSE
from pcfgkit.torch.distribution import TreeDistribution
from pcfgkit.torch.form import Form
from pcfgkit.torch.log_products import log_product
from pcfgkit.torch.logs import NextWidth
from pcfgkit.torch.reductions import Reduce, log_sum
from pcfgkit.torch.scaled.kernels import scaled_kernels
from pcfgkit.torch.scores import Lengths

MOST_EXPORTED_RULES = 200_000_000


def _recurrence(reduce: Reduce, tensors: tuple[Tensor, ...]) -> NextWidth:
    *head, left, right = tensors
    size = head[0].shape[1] if head else left.shape[2]
    to_parent = log_product(reduce, head[0]) if head else lambda sums: sums
    of_tags, of_phrases = (
        [log_product(reduce, side[:, symbols].mT) for side in (left, right)]
        for symbols in (slice(size, None), slice(size))
    )
    lefts: list[Tensor] = []
    rights: list[Tensor] = []

    def next_width(chart: list[Tensor]) -> Tensor:
        as_left, as_right = of_phrases if lefts else of_tags
        lefts.append(as_left(chart[-1]))
        rights.append(as_right(chart[-1]))
        starts = chart[-1].shape[1] - 1
        splits = [own[:, :starts] + rights[-at][:, at:] for at, own in enumerate(lefts, 1)]
        return to_parent(reduce(torch.stack(splits, -1), -1))

    return next_width


LOW_RANK, SIMPLE = Form("low_rank", _recurrence), Form("simple", _recurrence)
for _form in (LOW_RANK, SIMPLE):
    _form.kernels["cpu"] = _form.kernels["cuda"] = scaled_kernels(_form)
DENSE.kernels["cuda"] = scaled_kernels(DENSE)  # The same passes, with outer products for sums.


class LowRankPCFG(TreeDistribution):
    """Rules of weight w(A → B C) = Σ_q exp(head[A, q] + left[B, q] + right[C, q]), for r ranks q.

    The chart holds r values per span, however many symbols there are (Yang et al. 2022). `max`,
    `argmax` and `entropy` count each node's rank as a part of the tree.

    Args:
        terms: (b, n, T), each preterminal's log score for each word.
        head: (b, N, r). This and the next three may omit the batch axis.
        left, right: (b, N + T, r). Nonterminals come first.
        roots: (b, N).
        lengths, spans: As for `PCFG`.
    """

    form = LOW_RANK

    def __init__(
        self,
        terms: Tensor,
        head: Tensor,
        left: Tensor,
        right: Tensor,
        roots: Tensor,
        lengths: Lengths = None,
        spans: Tensor | None = None,
    ) -> None:
        rules = {"head": (head, "Nr"), "left": (left, "Sr"), "right": (right, "Sr")}
        super().__init__(terms, rules, roots, lengths, spans)
        if head.shape[-1] == 0:
            raise UsageError(f"head has the shape {tuple(head.shape)}; give it one or more ranks")

    def dense_rules(self, rules: tuple[Tensor, ...]) -> Tensor:
        head, left, right = rules
        _check_export(len(head), len(left))
        # In logs, since a factor may be out of range when the rule's weight is not.
        with_right = log_product(log_sum, right[None])
        return torch.cat([with_right((parent + left)[None]).exp() for parent in head])


class SimplePCFG(TreeDistribution):
    """Rules of weight w(A → B C) = exp(left[B, A] + right[C, A]) (Liu et al. 2023).

    Args:
        terms: (b, n, T), each preterminal's log score for each word.
        left, right: (b, N + T, N), by [child, parent]. Nonterminals come first.
        roots: (b, N). This and the last two may omit the batch axis.
        lengths, spans: As for `PCFG`.
    """

    form = SIMPLE

    def __init__(
        self,
        terms: Tensor,
        left: Tensor,
        right: Tensor,
        roots: Tensor,
        lengths: Lengths = None,
        spans: Tensor | None = None,
    ) -> None:
        rules = {"left": (left, "SN"), "right": (right, "SN")}
        super().__init__(terms, rules, roots, lengths, spans)

    def dense_rules(self, rules: tuple[Tensor, ...]) -> Tensor:
        left, right = rules
        _check_export(left.shape[1], len(left))
        return (left.T[:, :, None] + right.T[:, None]).exp_()


def _check_export(nonterminals: int, symbols: int) -> None:
    if (count := nonterminals * symbols**2) > MOST_EXPORTED_RULES:
        raise LimitError(
            f"written out, this model has {count:,} binary rules, and the limit for a Grammar is "
            f"{MOST_EXPORTED_RULES:,}; keep it as a layer, or export a model with fewer symbols"
        )
