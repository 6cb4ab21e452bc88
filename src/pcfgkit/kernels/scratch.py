"""Working memory for kernels, aligned to cache lines and reused to spare the page faults."""

import mmap
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcfgkit.kernels.packs import TILE

Request = tuple[int, np.dtype[Any]]
"""An array's length and type."""

_LINE = 64
# malloc keeps what each thread frees for that thread, which with dozens of them is a gigabyte.
_OWN_PAGES_FROM = 1 << 20
_HUGE_PAGES_FROM = 4 << 20
_MOST_SPARE_BYTES = 64 << 20

_spares: list[NDArray[np.uint8]] = []
_lock = threading.Lock()


def _bytes_for(length: int, dtype: np.dtype[Any]) -> int:
    # One spare tile, since kernels round their loops up to whole tiles.
    return ((length + TILE) * dtype.itemsize + _LINE - 1) & -_LINE


def bytes_for(requests: Sequence[Request]) -> int:
    return sum(_bytes_for(*request) for request in requests)


def _aligned_bytes(size: int) -> NDArray[np.uint8]:
    if size >= _OWN_PAGES_FROM:
        pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        if size >= _HUGE_PAGES_FROM and hasattr(mmap, "MADV_HUGEPAGE"):
            with suppress(OSError):
                pages.madvise(mmap.MADV_HUGEPAGE)
        return np.frombuffer(pages, np.uint8)
    raw = np.empty(size + _LINE, np.uint8)
    return raw[-raw.__array_interface__["data"][0] % _LINE :][:size]


def aligned_zeros(length: int) -> NDArray[np.float64]:
    array = _aligned_bytes(8 * length).view(np.float64)
    array[:] = 0
    return array


@contextmanager
def borrowed(requests: Sequence[Request]) -> Iterator[list[NDArray[Any]]]:
    """Uninitialised arrays, which must not be used after the block."""
    buffer = _take(bytes_for(requests))
    arrays, offset = [], 0
    for length, dtype in requests:
        arrays.append(np.frombuffer(buffer, dtype, length, offset))
        offset += _bytes_for(length, dtype)
    yield arrays
    with _lock:
        _spares.append(buffer)
        while sum(map(len, _spares)) > _MOST_SPARE_BYTES:
            del _spares[0]


def _take(size: int) -> NDArray[np.uint8]:
    with _lock:
        for place in reversed(range(len(_spares))):
            # A much larger buffer would hold more memory than the job was allowed.
            if size <= len(_spares[place]) <= 3 * size + _OWN_PAGES_FROM:
                return _spares.pop(place)
    return _aligned_bytes(size)
