"""The inside pass in float64 logs and plain torch: slow, but right for any scores and any device.

It gives second derivatives, best trees and samples, serves `torch.func`, and redoes what a kernel
is in doubt about.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from pcfgkit.errors import UsageError
from pcfgkit.torch.modes import needs_plain_torch, values_of
from pcfgkit.torch.reductions import Broadcast, Reduce, log_sum
from pcfgkit.torch.scores import Parts, check_range

NextWidth = Callable[[list[Tensor]], Tensor]
"""Given the chart so far, the next width's log inside scores, as (b, starts, N).

`chart[0]` is the words' (b, n, T), and `chart[w - 1]` is width w's (b, n - w + 1, N). It is called
for each width from 2 in turn, so it may keep what it has worked out for narrower ones.
"""

Recurrence = Callable[[Reduce, tuple[Tensor, ...]], NextWidth]
"""Takes the way to sum and a form's rule tensors. It may only add, rearrange and reduce them.

A tree must use each result of a reduction at most once, or else samples are not independent.
"""


def suited(reduce: Reduce, tensors: list[Tensor]) -> Reduce:
    """To be asked before `gradients` starts, as that is a transform too, but a harmless one."""
    return Broadcast(reduce) if needs_plain_torch(tensors) else reduce


def totals(recurrence: Recurrence, reduce: Reduce, scores: Parts, lengths: Tensor) -> Tensor:
    """Each sentence's trees, reduced. Those with no parse give -inf and pass no gradient."""
    terms, roots, spans, rules = scores.double()
    words = terms.shape[1]
    ends = torch.arange(1, words + 1, device=terms.device)
    is_padding = (ends > lengths[:, None])[..., None]
    chart, next_width = [terms.masked_fill(is_padding, -math.inf)], recurrence(reduce, rules)
    whole = torch.full_like(roots, -math.inf)
    for width in range(2, words + 1):
        cells = next_width(chart)
        if spans.shape[-1]:
            own = spans.diagonal(width, 1, 2).transpose(1, 2)
            cells = cells + own.masked_fill(is_padding[:, width - 1 :], 0.0)
        chart.append(cells)
        whole = torch.where((lengths == width)[:, None], cells[:, 0], whole)
    result = reduce(whole + roots, -1)
    return torch.where(result > -math.inf, result, -math.inf).to(scores.terms.dtype)


def gradients(
    recurrence: Recurrence,
    weights: Tensor,
    scores: Parts,
    lengths: Tensor,
    reduce: Reduce = log_sum,
) -> Parts:
    """The gradient of Σ weights · `totals`, itself differentiable."""

    def reduced(*flat: Tensor) -> Tensor:
        return totals(recurrence, reduce, Parts.of(flat), lengths)

    pull_back = torch.func.vjp(reduced, *scores.flat())[1]
    return Parts.of([each.contiguous() for each in pull_back(weights)])


def check(scores: Parts, lengths: Tensor) -> None:
    """Refuse lengths out of range, and NaN and +inf anywhere that a tree could use."""
    if torch.compiler.is_compiling():
        return
    check_range(values_of(lengths.clone()).flatten(), scores.terms.shape[1])
    ends = torch.arange(scores.terms.shape[1] + 1, device=lengths.device)
    within = ends <= lengths[:, None]
    is_span = within[:, None] & (ends - ends[:-1, None] > 1)
    used = {
        "terms": scores.terms.where(within[:, 1:, None], 0.0),
        "roots": scores.roots,
        "spans": scores.spans.where(is_span[..., None], 0.0),
    }
    for name, tensor in [*used.items(), *(("a rule tensor", rule) for rule in scores.rules)]:
        if not bool(values_of((tensor < math.inf).all()).all()):
            raise UsageError(f"{name} holds NaN or +inf; give finite log scores, or -inf for none")
