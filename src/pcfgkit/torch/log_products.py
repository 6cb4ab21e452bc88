"""Matrix products of log scores, which never hold a score for every row, column and term."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from pcfgkit.errors import UsageError
from pcfgkit.torch.modes import is_mapped, needs_plain_torch
from pcfgkit.torch.reductions import Broadcast, Reduce, best, log_sum
from pcfgkit.torch.scaled.products import peak_of

_FEW = 1 << 10  # A matrix this small is simply broadcast.
_AT_ONCE = 1 << 18
_FAINT = 2.0**-300  # Far above what underflow loses, and its inverse square is in range.


def log_product(reduce: Reduce, matrix: Tensor) -> Callable[[Tensor], Tensor]:
    """For a matrix (b or 1, C, K): rows (b, m, K) to reduce_K(row + matrix), as (b, m, C)."""
    if (
        math.prod(matrix.shape[1:]) <= _FEW
        or torch.compiler.is_compiling()
        or type(matrix) is not Tensor
        or isinstance(reduce, Broadcast)
    ):
        return lambda rows: reduce(rows[:, :, None] + matrix[:, None], -1)
    if reduce is best:
        return lambda rows: _chosen(reduce, rows, matrix, _maxima(rows.detach(), matrix.detach()))
    if reduce is log_sum:
        return _sums(matrix)
    sums = _sums(matrix.detach())
    return lambda rows: _chosen(reduce, rows, matrix, sums(rows.detach()))


def _sums(matrix: Tensor) -> Callable[[Tensor], Tensor]:
    """A linear product, of which the entries that underflow are redone one by one."""
    peaks = peak_of(matrix.detach())
    weights, is_live = (matrix - peaks).exp().mT, (matrix > -math.inf).float().mT

    def multiply(rows: Tensor) -> Tensor:
        own_peaks = peak_of(rows.detach())
        sums = (rows - own_peaks).exp() @ weights
        is_faint = sums < _FAINT
        result = sums.masked_fill(is_faint, 1).log() + own_peaks + peaks.mT
        if not is_faint.any():
            return result
        redo = is_faint & ((rows > -math.inf).float() @ is_live > 0)
        exact = torch.full_like(result, -math.inf)
        for _, _, at, scores in _entries(rows.detach(), matrix.detach(), redo):
            exact[at] = log_sum(scores, -1)
        return torch.where(is_faint, _chosen(log_sum, rows, matrix, exact), result)

    return multiply


def _maxima(rows: Tensor, matrix: Tensor) -> Tensor:
    result = rows.new_empty((*rows.shape[:2], matrix.shape[1]))
    size = max(_AT_ONCE // (len(rows) * matrix.shape[2]), 1)
    for first in range(0, matrix.shape[1], size):
        for start in range(rows.shape[1]):
            at = slice(first, first + size)
            result[:, start, at] = (rows[:, start, None] + matrix[:, at]).amax(-1)
    return result


_Places = tuple[Tensor, ...]


def _entries(
    rows: Tensor, matrix: Tensor, wanted: Tensor
) -> Iterator[tuple[_Places, _Places, _Places, Tensor]]:
    """A few entries at a time: their places in the rows, matrix and product, and their terms."""
    for some in torch.split(wanted.nonzero(), max(_AT_ONCE // matrix.shape[2], 1)):
        sentence, row, column = some.unbind(1)
        in_rows, in_matrix = (sentence, row), (sentence % len(matrix), column)
        yield in_rows, in_matrix, (sentence, row, column), rows[in_rows] + matrix[in_matrix]


class _Chosen(torch.autograd.Function):
    """Gives known values of the product the gradient of `reduce`, an entry at a time."""

    @staticmethod
    def forward(reduce: Reduce, rows: Tensor, matrix: Tensor, values: Tensor) -> Tensor:
        return values.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.reduce, *tensors = inputs
        ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, given: Tensor) -> tuple[None, Tensor, Tensor, None]:
        rows, matrix, values = ctx.saved_tensors
        if is_mapped(given):
            raise UsageError("this result's backward pass cannot be batched; use torch.func.jacrev")
        # A gradient of 0 still matters if it is to be differentiated.
        is_nested = torch.is_grad_enabled() or needs_plain_torch([given])
        wanted = (values > -math.inf) & ((given != 0) | is_nested)
        to_rows, to_matrix = torch.zeros_like(rows), torch.zeros_like(matrix)
        for in_rows, in_matrix, at, scores in _entries(rows, matrix, wanted):
            shares = given[at][:, None] * _shares(ctx.reduce, scores)
            to_rows.index_put_(in_rows, shares, accumulate=True)
            to_matrix.index_put_(in_matrix, shares, accumulate=True)
        return None, to_rows, to_matrix, None


_chosen: Callable[[Reduce, Tensor, Tensor, Tensor], Tensor] = _Chosen.apply


def _shares(reduce: Reduce, scores: Tensor) -> Tensor:
    if reduce is log_sum:
        return scores.softmax(-1)
    with torch.enable_grad():
        scores = scores.detach().requires_grad_()
        return torch.autograd.grad(reduce(scores, -1).sum(), scores)[0]
