"""Large tensors whose memory is used again once they die, since page faults are slow."""

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pcfgkit.runtime.free_list import FreeList
from pcfgkit.runtime.scratch import aligned_bytes
from pcfgkit.simd.vectors import Values

_SMALL = 1 << 17  # malloc keeps smaller blocks itself.

_free: FreeList[Values] = FreeList(256 << 20)


def recycled_array(shape: Sequence[int], dtype: np.dtype[Any]) -> Values:
    """An uninitialised, contiguous array."""
    count = math.prod(shape)
    if count * dtype.itemsize < _SMALL:
        return np.empty(shape, dtype)
    size = count * dtype.itemsize
    if (memory := _free.take(size, 1.25 * size)) is None:
        memory = aligned_bytes(size, own_pages=False)  # NumPy asks for huge pages; torch does not.
    # Through a buffer, so that views refer to `held` and not straight to `memory`.
    held = np.frombuffer(memory.data, dtype, count)
    weakref.finalize(held, _free.keep, memory, len(memory))
    return held.reshape(shape)


def recycled_tensor(like: Tensor, shape: Sequence[int]) -> Tensor:
    """As `like.new_empty(shape)`."""
    if not like.is_cpu or math.prod(shape) * like.itemsize < _SMALL:
        return like.new_empty(shape)
    return torch.from_numpy(recycled_array(shape, like.numpy().dtype))
