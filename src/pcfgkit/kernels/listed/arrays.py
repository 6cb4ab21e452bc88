"""The listed layout's items, and what it needs of a grammar beyond the sparse arrays."""

from typing import NamedTuple

from pcfgkit.model.arrays import Bools, Ints
from pcfgkit.simd.packs import Values


class Items(NamedTuple):
    """Item t is word t of the job's own lexicon. The kernel fills in a bracket's weights."""

    first: Ints  # A bracket's first child.
    size: Ints  # Its number of children, or -1 for a word.
    is_labelled: Bools
    closure: Ints  # 0, or for a label on a unary cycle, the closure with no steps up from it.


class Tensor(NamedTuple):
    """A grammar of binary and unary rules, for brackets of up to `most_children`.

    w(A → X Y) is at (X · symbols + Y) · padded(phrasal) + A, and w(A → Y) follows with X = symbols.
    """

    most_children: int
    weights: Values
    gradient: Values
    inside: Values  # The cell of children i to j is at (j · (j − 1) / 2 + i) · padded(symbols).
    outside: Values
    beside: Values  # Per child and side, its tags' rules summed, as [phrasal sibling, parent].
    d_beside: Values
    products: Values  # Σ_m β_X(i, m) · β_Y(m, j) for one span, at X · padded(symbols) + Y.
