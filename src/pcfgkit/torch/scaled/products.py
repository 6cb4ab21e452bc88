"""Matrix products. Every operand has a batch axis, whose size is 1 when it is shared.

On the CPU, shared operands go to our own kernels, which never hold all of a factor's weights.
"""

import math

import torch
from torch import Tensor

from pcfgkit.engines.low_rank import products as kernels
from pcfgkit.torch.recycling import recycled_tensor
from pcfgkit.torch.scaled.operands import run_evenly

_EXP_COST = 30  # In multiplications.


def _suit_kernels(*operands: Tensor) -> bool:
    return all(each.is_cpu and each.shape[0] == 1 for each in operands)


def peak_of(scores: Tensor, axes: tuple[int, ...] = (-1,)) -> Tensor:
    """The largest score, or 0 in place of -inf so that it can be subtracted."""
    return scores.amax(axes, keepdim=True).nan_to_num(math.nan, math.inf, 0)


def weights_of(scores: Tensor, peak: Tensor) -> Tensor:
    """exp(scores − peak), without the subnormal numbers that would slow a product down."""
    weights, count = recycled_tensor(scores, scores.shape), scores.numel()
    if scores.is_cpu and peak.numel() == 1 and scores.is_contiguous():
        room, work = kernels.BLOCK_ROOM, _EXP_COST * count
        run_evenly(kernels.weights, (weights, scores), (peak.item(),), count, room, work)
        return weights
    # `exp` is slower on AMD processors.
    torch.sub(scores, peak, out=weights).mul_(math.log2(math.e)).exp2_()
    return torch.threshold_(weights, torch.finfo(scores.dtype).tiny, 0)


def product(left: Tensor, right: Tensor) -> Tensor:
    if not _suit_kernels(left, right):
        return left @ right
    result = recycled_tensor(left, (1, left.shape[1], right.shape[2]))
    _kernel_product(result, left, right, kernels.AS_IS)
    return result


def times_weights(left: Tensor, scores: Tensor, peak: Tensor, target: Tensor) -> None:
    """target = left @ weights_of(scores)."""
    if _suit_kernels(left, scores, target):
        _kernel_product(target, left, scores, peak.item())
    else:
        target.copy_(left @ weights_of(scores, peak))


def _kernel_product(target: Tensor, left: Tensor, right: Tensor, shift: float) -> None:
    (_, rows, depth), columns = left.shape, right.shape[2]
    rest, room = (shift, (rows, columns, depth)), kernels.product_room(columns)
    work = (rows + _EXP_COST) * columns * depth
    run_evenly(kernels.product, (target, left, right), rest, columns, room, work)


def times_weights_back(
    left: Tensor, scores: Tensor, peak: Tensor, outside: Tensor, to_left: Tensor, to_scores: Tensor
) -> None:
    """The adjoint of `times_weights`: adds to `to_left`, and fills `to_scores`."""
    if not _suit_kernels(left, scores, outside):
        weights = weights_of(scores, peak)
        to_left += (outside @ weights.mT).sum_to_size(to_left.shape)
        torch.mul((left.mT @ outside).sum_to_size(weights.shape), weights, out=to_scores)
        return
    (_, rows, depth), columns = left.shape, scores.shape[2]
    tensors = outside, left, scores, to_left, to_scores
    work, room = 2 * (rows + _EXP_COST) * columns * depth, kernels.back_room(rows, columns)
    run_evenly(
        kernels.product_back, tensors, (peak.item(), (rows, columns, depth)), depth, room, work
    )
