"""A forest's edges, the rules' blocks, and working memory."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.vectors import Values

EDGE = np.dtype([("parent", "u4"), ("rule", "u4"), ("left", "u4"), ("right", "u4")])
"""Three items and a rule."""

Edges = NDArray[np.void]
"""In the order of their parents, which are numbered after their children."""

BLOCK = np.dtype([("at", "i4"), ("parent", "i4"), ("left", "i4"), ("right", "i4")])
"""A rule's three sizes. Its w[b, c, a] is at `at + (b · right + c) · padded(parent) + a`."""

UNIT = 0
"""The item that stands for a missing child."""

DEAD = -(1 << 28)
"""The power of an item with no weight."""


class Forest(NamedTuple):
    edges: Edges
    roots: Ints  # Items of one subcategory. No item comes after the greatest.
    leaves: Floats = np.ones(1)
    """The weights of the first items, which have no edges: `UNIT`, and then a lattice's words.

    Such a word is the left child of the lexical edges that read it.
    """


class BlockGrammar(NamedTuple):
    blocks: NDArray[np.void]
    weights: Values
    pitch: int  # The room for an item's vector.
    twos: Values  # 0, then every power of two of the weights' type, with 1 in the middle.


class Work(NamedTuple):
    inside: Values  # An item's weights are its vector times 2^power.
    outside: Values  # ∂ln Z/∂inside.
    powers: NDArray[np.int32]
