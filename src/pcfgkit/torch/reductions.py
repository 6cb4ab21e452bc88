"""Ways to sum log scores over an axis. The gradient of each is a way to choose among trees."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Reduce = Callable[[Tensor, int], Tensor]


@dataclass(frozen=True)
class Broadcast:
    """A reduction that must see all its terms at once, as transforms cannot follow short cuts."""

    reduce: Reduce

    def __call__(self, scores: Tensor, axis: int) -> Tensor:
        return self.reduce(scores, axis)


def log_sum(scores: Tensor, axis: int) -> Tensor:
    """`logsumexp`, but every derivative is 0, not NaN, where all the scores are -inf."""
    top = scores.detach().amax(axis, keepdim=True)
    total = (scores - top.nan_to_num(neginf=0.0)).exp().sum(axis)
    return torch.where(total > 0, total, 1.0).log() + top.squeeze(axis)


def best(scores: Tensor, axis: int) -> Tensor:
    """The largest score. Its gradient goes to one of any that tie."""
    return scores.max(axis).values


class _Draw(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, generator: torch.Generator | None) -> Tensor:
        ctx.save_for_backward(scores)
        ctx.generator = generator
        return scores.logsumexp(-1)

    @staticmethod
    def backward(ctx: Any, used: Tensor) -> tuple[Tensor, None]:
        (scores,), rows = ctx.saved_tensors, used.nonzero(as_tuple=True)
        result = torch.zeros_like(scores)
        if len(rows[0]):
            drawn = torch.multinomial(scores[rows].softmax(-1), 1, generator=ctx.generator)
            result[(*rows, drawn[:, 0])] = used[rows]
        return result, None


def drawing(generator: torch.Generator | None) -> Reduce:
    """`logsumexp`, whose gradient goes to one score, drawn anew in each backward pass."""

    def draw(scores: Tensor, axis: int) -> Tensor:
        total: Tensor = _Draw.apply(scores.movedim(axis, -1), generator)  # type: ignore[no-untyped-call]
        return total

    return draw


def where_parsed(totals: Tensor, values: Tensor) -> Tensor:
    """`values`, but 0 for each sentence whose total is -inf."""
    return torch.where(totals > -math.inf, values, 0.0)
