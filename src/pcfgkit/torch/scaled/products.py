"""Matrix products. Every operand has a batch axis, whose size is 1 when it is shared."""

import math
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

_BLOCK = 1 << 20  # Scores that are exponentiated at once on a CPU, so that they stay in its cache.
_SMALL = 1 << 20  # Below this many multiplications, oneDNN's set-up outweighs its speed.
_HAS_ONEDNN = hasattr(torch.ops.mkldnn, "_linear_pointwise")


def _suits_onednn(right: Tensor, rows: int) -> bool:
    """On AMD processors torch's float32 `matmul` has half the speed of the oneDNN in torch."""
    return (
        _HAS_ONEDNN
        and right.is_cpu
        and right.dtype == torch.float32
        and len(right) == 1
        and rows * right.numel() >= _SMALL
        and bool(torch.backends.mkldnn.enabled)
    )


def _as_weight(right: Tensor) -> Tensor:
    """With gaps between its rows, a matrix would go to a kernel that is 500 times slower."""
    return right[0].T if right[0].T.is_contiguous() else right[0].contiguous().T


def _linear(left: Tensor, weight: Tensor) -> Tensor:
    result: Tensor = torch.ops.mkldnn._linear_pointwise.default(left, weight, None, "none", [], "")
    return result


def product(left: Tensor, right: Tensor) -> Tensor:
    if _suits_onednn(right, left.shape[1]):
        return _linear(left, _as_weight(right))
    return left @ right


def multiplier(right: Tensor, rows: int) -> Callable[[Tensor, Tensor], object]:
    """Writes `left @ right` to its second argument, for many a `left` of about so many rows."""
    if not _suits_onednn(right, rows):
        matrix = right.squeeze(0)
        return lambda left, out: torch.matmul(left, matrix, out=out)
    packed = torch.ops.mkldnn._reorder_linear_weight(_as_weight(right), rows)
    return lambda left, out: out.copy_(_linear(left, packed))


def peak_of(scores: Tensor, axes: tuple[int, ...] = (-1,)) -> Tensor:
    """The largest score, or 0 in place of -inf so that it can be subtracted."""
    return scores.amax(axes, keepdim=True).nan_to_num(math.nan, math.inf, 0)


def weights_of(scores: Tensor, peak: Tensor) -> Tensor:
    """exp(scores − peak), without the subnormal numbers that would slow a product down."""
    weights = (scores - peak).mul_(math.log2(math.e)).exp2_()  # `exp` is slower on AMD processors.
    return torch.threshold_(weights, torch.finfo(scores.dtype).tiny, 0)


def times_weights(left: Tensor, scores: Tensor, peak: Tensor) -> Tensor:
    """left @ weights_of(scores), which never holds all the weights."""
    parts = (product(left[..., at], weights_of(scores[:, at], peak)) for at in _blocks(scores))
    total = next(parts)
    for part in parts:
        total += part
    return total


def times_weights_back(
    left: Tensor, scores: Tensor, peak: Tensor, outside: Tensor, to_left: Tensor, to_scores: Tensor
) -> None:
    """The adjoint of `times_weights`: adds to `to_left`, and fills `to_scores`."""
    for at in _blocks(scores):
        weights = weights_of(scores[:, at], peak)
        to_left[..., at] += product(outside, weights.mT).sum_to_size(to_left[..., at].shape)
        to_weights = product(left[..., at].mT, outside).sum_to_size(weights.shape)
        torch.mul(to_weights, weights, out=to_scores[:, at])


def _blocks(scores: Tensor) -> Iterator[slice]:
    batch, rows, columns = scores.shape
    size = max(_BLOCK // (batch * columns), 64) if scores.is_cpu else rows
    return (slice(at, at + size) for at in range(0, rows, size))
