"""Working memory for kernels, aligned to cache lines and reused to spare the page faults."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.errors import LimitError
from pcfgkit.runtime.free_list import FreeList
from pcfgkit.simd.vectors import TILE

Request = tuple[int, np.dtype[Any]]
"""An array's length and type."""

_LINE = 64
# malloc keeps what each thread frees for that thread, which with dozens of them is a gigabyte.
_OWN_PAGES_FROM = 1 << 20
_HUGE_PAGES_FROM = 4 << 20
_MOST_CUTS = 64


class _Block(NamedTuple):
    """Memory, and the ways it was cut, since cutting takes longer than a short sentence does."""

    bytes: NDArray[np.uint8]
    cuts: dict[tuple[Request, ...], list[NDArray[Any]]]


_free: FreeList[_Block] = FreeList(64 << 20)


@lru_cache(maxsize=1024)
def _offsets(requests: tuple[Request, ...]) -> list[int]:
    # One spare tile, since kernels round their loops up to whole tiles.
    sizes = (((length + TILE) * dtype.itemsize + _LINE - 1) & -_LINE for length, dtype in requests)
    return list(accumulate(sizes, initial=0))


def bytes_for(requests: Sequence[Request]) -> int:
    return _offsets(tuple(requests))[-1]


def aligned_bytes(size: int, *, own_pages: bool = True) -> NDArray[np.uint8]:
    """Uninitialised. With `own_pages`, much memory comes straight from the system."""
    try:
        if not own_pages or size < _OWN_PAGES_FROM:
            raw = np.empty(size + _LINE, np.uint8)
            return raw[-raw.__array_interface__["data"][0] % _LINE :][:size]
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except (OSError, MemoryError) as error:
        raise LimitError(
            f"the system refused {size / 1e6:,.0f} MB of working memory; use shorter sentences or "
            "fewer threads, or run with more memory (see `ulimit -v`)"
        ) from error
    if size >= _HUGE_PAGES_FROM and hasattr(mmap, "MADV_HUGEPAGE"):
        with suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, np.uint8)


def aligned_zeros(length: int) -> NDArray[np.float64]:
    array = aligned_bytes(8 * length).view(np.float64)
    array[:] = 0
    return array


@contextmanager
def borrowed(requests: Sequence[Request]) -> Iterator[list[NDArray[Any]]]:
    """Uninitialised arrays, which must not be used after the block."""
    wanted = tuple(requests)
    offsets = _offsets(wanted)
    size = offsets[-1]
    # A much larger block would hold more memory than the job was allowed.
    block = _free.take(size, 3 * size + _OWN_PAGES_FROM) or _Block(aligned_bytes(size), {})
    if (arrays := block.cuts.get(wanted)) is None:
        if len(block.cuts) >= _MOST_CUTS:
            block.cuts.clear()
        arrays = block.cuts[wanted] = [
            np.frombuffer(block.bytes, dtype, length, offset)
            for (length, dtype), offset in zip(wanted, offsets, strict=False)
        ]
    yield list(arrays)
    _free.keep(block, len(block.bytes))
