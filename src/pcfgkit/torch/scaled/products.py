"""Matrix products. Every operand has a batch axis, whose size is 1 when it is shared."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import torch
from torch import Tensor

from pcfgkit.kernels import rank
from pcfgkit.kernels.jit import kernel
from pcfgkit.torch.scaled.rows import Rows

Stage = Callable[[Tensor, Tensor, slice], object]
"""Fills some rows of its second argument from the same rows of its first."""

_BLOCK = 1 << 20  # Scores that are exponentiated at once on a CPU, so that they stay in its cache.
_SMALL = 1 << 20  # Below this many multiplications, oneDNN's set-up outweighs its speed.
# A product this brief, by a matrix this small, is quicker in our own kernel than in a library.
_BRIEF, _CACHE_BYTES = 1 << 24, 1 << 20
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


def multiplier(matrix: Tensor, rows: Rows) -> Stage:
    """Multiplies each width's rows by one matrix."""
    typical = rows.count // rows.longest
    fits_cache = matrix.nbytes <= _CACHE_BYTES and typical * matrix.numel() <= _BRIEF
    if matrix.is_cpu and rows.is_packed and fits_cache and matrix.shape[2] >= rank.NARROWEST:
        array_of, array = cache(Tensor.numpy), matrix[0].contiguous().numpy()
        multiply = kernel(rank.multiply, array.dtype.name)
        return lambda source, target, at: multiply(
            array_of(target), array_of(source), array, at.start, at.stop
        )
    if rows.is_packed and _suits_onednn(matrix, typical):
        packed = torch.ops.mkldnn._reorder_linear_weight(_as_weight(matrix), typical)
        return lambda source, target, at: target[at].copy_(_linear(source[at], packed))
    each = matrix.expand(1 if rows.is_packed else len(rows.lengths), -1, -1)
    return lambda source, target, at: torch.bmm(
        rows.grouped(source[at]), each, out=rows.grouped(target[at])
    )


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
        target = to_left[..., at]
        # In the target's own order, since adding across two orders is slow.
        is_transposed = to_left.stride(2) > 1
        part = product(weights, outside.mT).mT if is_transposed else product(outside, weights.mT)
        target += part.sum_to_size(target.shape)
        to_weights = product(left[..., at].mT, outside).sum_to_size(weights.shape)
        torch.mul(to_weights, weights, out=to_scores[:, at])


def _blocks(scores: Tensor) -> Iterator[slice]:
    batch, rows, columns = scores.shape
    size = max(_BLOCK // (batch * columns), 64) if scores.is_cpu else rows
    return (slice(at, at + size) for at in range(0, rows, size))
