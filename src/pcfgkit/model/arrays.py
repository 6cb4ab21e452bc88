"""Array types, and operations on ragged arrays held as flat values with offsets."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Indices = NDArray[np.uint32]
"""Unsigned, so that Numba does not test each one for wrapping around."""

_Scalar = TypeVar("_Scalar", bound=np.generic)


def frozen_copy(values: Any, dtype: type[_Scalar]) -> NDArray[_Scalar]:
    """A copy that nobody can write to."""
    array = np.array(values, dtype=dtype)
    array.flags.writeable = False
    return array


def indices(values: Ints) -> Indices:
    return values.astype(np.uint32)


def offsets_of(lengths: Ints) -> Ints:
    """Where each row starts, followed by where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`arange(start, start + length)` for each pair, joined end to end."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def row_of_each(lengths: Ints) -> Ints:
    """The row that each flat value belongs to."""
    return np.repeat(np.arange(len(lengths)), lengths)


def sum_by(groups: Ints, values: Floats, size: int) -> Floats:
    """The sum of the values in each of `size` groups."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def grouped(groups: Ints, size: int) -> tuple[Ints, Ints]:
    """A stable order that puts equal groups together, and each group's offset in it."""
    return np.argsort(groups, kind="stable"), offsets_of(np.bincount(groups, minlength=size))
