"""The GPU's kernels for `Steps`. Each value has one writer, so there are no atomic additions.

`first` is flattened from [width, sentence]. A kernel over spans has a program for each sentence,
start and block of values. `size` is the length of one child's factor.
"""

# Triton reads annotations as its own types, so only its constants can have them.
# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator"

import triton  # type: ignore[import-untyped, import-not-found, unused-ignore]
import triton.language as tl  # type: ignore[import-untyped, import-not-found, unused-ignore]


@triton.jit
def _row(first, batch, width, start):
    return tl.load(first + width * batch + tl.program_id(0)) + start


@triton.jit
def _load(values, row, pitch, at, size):
    return tl.load(values + row * pitch + at, mask=at < size, other=0.0)


@triton.jit
def _factor(scales, left, right, top, like):
    return tl.exp(tl.load(scales + left) + tl.load(scales + right) - top).to(like.dtype.element_ty)


@triton.jit
def _top(scales, tops, first, batch, width, start, row):
    """The largest scale of a span's splits, which becomes its own."""
    top = tl.full((), float("-inf"), tl.float64)
    for split in range(1, width):
        left = _row(first, batch, split, start)
        right = _row(first, batch, width - split, start + split)
        top = tl.maximum(top, tl.load(scales + left) + tl.load(scales + right))
    finite = tl.where(top > float("-inf"), top, 0.0)
    if tl.program_id(2) == 0:
        tl.store(scales + row, top)
        tl.store(tops + row, finite)
    return finite


@triton.jit(do_not_specialize=["batch", "width"])
def sum_splits(
    sums, chart, scales, tops, first, lengths, batch, width, size,
    DENSE: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    start = tl.program_id(1)
    if start + width <= tl.load(lengths + tl.program_id(0)):
        row = _row(first, batch, width, start)
        top = _top(scales, tops, first, batch, width, start, row)
        if DENSE:
            blocks = tl.cdiv(size, BLOCK)
            in_left = (tl.program_id(2) // blocks * BLOCK + tl.arange(0, BLOCK))[:, None]
            in_right = (tl.program_id(2) % blocks * BLOCK + tl.arange(0, BLOCK))[None, :]
            pitch, rights, target = size, chart, sums + (row * size + in_left) * size + in_right
        else:
            in_left = tl.program_id(2) * BLOCK + tl.arange(0, BLOCK)
            in_right = in_left
            pitch, rights, target = 2 * size, chart + size, sums + row * size + in_left
        total = tl.zeros(target.shape, sums.dtype.element_ty)
        for split in range(1, width):
            left = _row(first, batch, split, start)
            right = _row(first, batch, width - split, start + split)
            factor = _factor(scales, left, right, top, sums)
            scaled = factor * _load(chart, left, pitch, in_left, size)
            total += scaled * _load(rights, right, pitch, in_right, size)
        tl.store(target, total, mask=(in_left < size) & (in_right < size))


@triton.jit
def _from_parent(
    sums_outside, parent, chart, sibling, at, size,
    IS_LEFT: tl.constexpr, DENSE: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """A parent's outside values times the sibling's inside ones."""
    if DENSE:
        total = tl.zeros((BLOCK,), chart.dtype.element_ty)
        for block in range(0, size, BLOCK):
            own, other = at[:, None], (block + tl.arange(0, BLOCK))[None, :]
            pair = own * size + other if IS_LEFT else other * size + own
            inside = (own < size) & (other < size)
            above = tl.load(sums_outside + parent * size * size + pair, mask=inside, other=0.0)
            total += tl.sum(above * _load(chart, sibling, size, other, size), 1)
    else:
        siblings = chart + size if IS_LEFT else chart
        above = _load(sums_outside, parent, size, at, size)
        total = above * _load(siblings, sibling, 2 * size, at, size)
    return total


@triton.jit(do_not_specialize=["batch", "width"])
def sum_parents(
    outside, sums_outside, chart, scales, tops, first, lengths, batch, width, size,
    DENSE: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    start, length = tl.program_id(1), tl.load(lengths + tl.program_id(0)).to(tl.int32)
    if start + width <= length:
        row, at = _row(first, batch, width, start), tl.program_id(2) * BLOCK + tl.arange(0, BLOCK)
        as_left = tl.zeros((BLOCK,), chart.dtype.element_ty)
        for rest in range(1, length - start - width + 1):
            parent = _row(first, batch, width + rest, start)
            right = _row(first, batch, rest, start + width)
            share = _from_parent(sums_outside, parent, chart, right, at, size, True, DENSE, BLOCK)
            as_left += _factor(scales, row, right, tl.load(tops + parent), chart) * share
        as_right = tl.zeros((BLOCK,), chart.dtype.element_ty)
        for rest in range(1, start + 1):
            parent = _row(first, batch, width + rest, start - rest)
            left = _row(first, batch, rest, start - rest)
            share = _from_parent(sums_outside, parent, chart, left, at, size, False, DENSE, BLOCK)
            as_right += _factor(scales, left, row, tl.load(tops + parent), chart) * share
        if DENSE:
            tl.store(outside + row * size + at, as_left + as_right, mask=at < size)
        else:
            tl.store(outside + row * 2 * size + at, as_left, mask=at < size)
            tl.store(outside + (row * 2 + 1) * size + at, as_right, mask=at < size)


@triton.jit
def _rescale(values, row, size, shift, total, BLOCK: tl.constexpr):
    """Turns each value into (value + shift) / total, and returns their sum."""
    factor = (1.0 / total).to(values.dtype.element_ty)
    sums = tl.zeros((BLOCK,), values.dtype.element_ty)
    for block in range(0, size, BLOCK):
        at = block + tl.arange(0, BLOCK)
        scaled = (_load(values, row, size, at, size) + shift) * factor
        tl.store(values + row * size + at, scaled, mask=at < size)
        sums += tl.where(at < size, scaled, 0.0)
    return tl.sum(sums).to(tl.float64)


@triton.jit
def _add(values, row, value):
    tl.store(values + row, tl.load(values + row) + value)


@triton.jit(do_not_specialize=["begin"])
def normalize(values, totals, scales, floor, begin, size, BLOCK: tl.constexpr):
    row, shift = tl.program_id(0).to(tl.int64) + begin, tl.load(floor)
    sums = tl.zeros((BLOCK,), values.dtype.element_ty)
    for block in range(0, size, BLOCK):
        sums += _load(values, row, size, block + tl.arange(0, BLOCK), size)
    total = (tl.sum(sums) + shift * size).to(tl.float64)
    tl.store(totals + row, total)
    _add(scales, row, tl.log(total))
    _rescale(values, row, size, shift, total, BLOCK)


@triton.jit(do_not_specialize=["begin"])
def normalize_back(outside, totals, reach, begin, size, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) + begin
    _add(reach, row, _rescale(outside, row, size, 0.0, tl.load(totals + row), BLOCK))
