"""Large tensors whose memory is used again once they die, since page faults are slow."""

import math
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcfgkit.kernels.packs import Values

_SMALL = 1 << 17  # malloc keeps smaller blocks itself.
_MOST_SPARE_BYTES = 256 << 20
_LINE = 64

# The garbage collector adds to this, so it is never locked. The errors that are suppressed mean
# that it changed meanwhile.
_spares: deque[Values] = deque(maxlen=32)


def recycled_array(shape: Sequence[int], dtype: np.dtype[Any]) -> Values:
    """An uninitialised, contiguous array."""
    count = math.prod(shape)
    if count * dtype.itemsize < _SMALL:
        return np.empty(shape, dtype)
    memory = _take(count * dtype.itemsize + _LINE)
    # Through a buffer, so that views refer to `held` and not straight to `memory`.
    held = np.frombuffer(memory.data, dtype, count, -memory.ctypes.data % _LINE)
    weakref.finalize(held, _give_back, memory)
    return held.reshape(shape)


def recycled_tensor(like: Tensor, shape: Sequence[int]) -> Tensor:
    """As `like.new_empty(shape)`."""
    if not like.is_cpu or math.prod(shape) * like.itemsize < _SMALL:
        return like.new_empty(shape)
    return torch.from_numpy(recycled_array(shape, like.numpy().dtype))


def _take(size: int) -> Values:
    with suppress(IndexError):
        for _ in range(len(_spares)):
            memory = _spares.pop()
            if size <= len(memory) <= 1.25 * size:
                return memory
            _spares.appendleft(memory)
    return np.empty(size, np.uint8)  # NumPy asks for huge pages, and torch does not.


def _give_back(memory: Values) -> None:
    _spares.append(memory)
    with suppress(IndexError, RuntimeError):
        while sum(map(len, _spares.copy())) > _MOST_SPARE_BYTES:
            _spares.popleft()
