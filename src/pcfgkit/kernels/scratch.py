"""Working memory for kernels, aligned to cache lines and reused to spare the page faults."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcfgkit.kernels.packs import TILE

Request = tuple[int, np.dtype[Any]]
"""An array's length and type."""

_LINE = 64
_MOST_SPARE_BYTES = 64 << 20

_spares: list[NDArray[np.uint8]] = []


def _bytes_for(length: int, dtype: np.dtype[Any]) -> int:
    # One spare tile, since kernels round their loops up to whole tiles.
    return ((length + TILE) * dtype.itemsize + _LINE - 1) & -_LINE


def bytes_for(requests: Sequence[Request]) -> int:
    return sum(_bytes_for(*request) for request in requests)


def _aligned_bytes(size: int) -> NDArray[np.uint8]:
    raw = np.empty(size + _LINE, np.uint8)
    return raw[-raw.__array_interface__["data"][0] % _LINE :][:size]


def aligned_zeros(length: int) -> NDArray[np.float64]:
    array = _aligned_bytes(8 * length).view(np.float64)
    array[:] = 0
    return array


@contextmanager
def borrowed(requests: Sequence[Request]) -> Iterator[list[NDArray[Any]]]:
    """Uninitialised arrays, which must not be used after the block."""
    size = bytes_for(requests)
    try:
        buffer = _spares.pop()
    except IndexError:
        buffer = _aligned_bytes(size)
    if len(buffer) < size:
        buffer = _aligned_bytes(size)
    arrays, offset = [], 0
    for length, dtype in requests:
        arrays.append(np.frombuffer(buffer, dtype, length, offset))
        offset += _bytes_for(length, dtype)
    yield arrays
    if len(buffer) + sum(map(len, _spares.copy())) <= _MOST_SPARE_BYTES:
        _spares.append(buffer)
