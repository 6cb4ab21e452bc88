"""Between a tensor [A, Y, Z] with phrasal symbols first, and `Rules` as one flat array."""

from pcfgkit.kernels import float_mode
from pcfgkit.kernels.dense.arrays import binary_sizes, in_lanes
from pcfgkit.kernels.dense.product import Matrix, lanes_of
from pcfgkit.kernels.dense.tiles import copy_exp, copy_product, transpose_exp, transpose_product
from pcfgkit.kernels.jit import step
from pcfgkit.kernels.packs import Values

_BLOCKS = 4


@step
def _block(
    kind: int, symbol: int, tensor: Values, flat: Values, tags: int, size: int
) -> tuple[Matrix, Matrix, int, int]:
    """A matrix of the tensor, its place in `Rules`, and its rows and columns in the tensor.

    All but kind 0 are transposed there.
    """
    lanes, symbols = lanes_of(flat), size + tags
    across, parents, own = in_lanes(tags, lanes), in_lanes(size, lanes), symbol * symbols**2
    tagged, sibling = binary_sizes(tags, size, lanes)[0] + symbol * across, size * across
    if kind == 0:  # A → Y tag
        at = tagged + symbols * sibling
        return (tensor, own + size, symbols, 1), (flat, at, sibling, 1), size, tags
    own += size * symbols
    if kind == 1:  # A → tag Z
        return (tensor, own, symbols, 1), (flat, tagged + tags * sibling, sibling, 1), tags, size
    if kind == 2:  # A → tag tag
        return (tensor, own + size, symbols, 1), (flat, tagged, sibling, 1), tags, tags
    at = symbol * size * parents  # Any parent → symbol Z
    return (tensor, symbol * symbols, symbols**2, 1), (flat, at, parents, 1), size, size


def lay_out(scores: Values, shift: float, weights: Values, tags: int, size: int) -> bool:
    """weights = exp(scores − shift). Returns whether any may have been flushed to zero."""
    saved = float_mode.enter(False)
    for symbol in range(size):
        for kind in range(_BLOCKS):
            given, laid, rows, columns = _block(kind, symbol, scores, weights, tags, size)
            if kind:
                transpose_exp(laid, given, scores, shift, rows, columns)
            else:
                copy_exp(laid, given, scores, shift, rows, columns)
    return float_mode.leave(saved)


def read_counts(counts: Values, gradient: Values, weights: Values, tags: int, size: int) -> bool:
    """counts = gradient · weights. Returns whether they are finite."""
    saved, is_finite = float_mode.enter(False), True
    for symbol in range(size):
        for kind in range(_BLOCKS):
            wanted, laid, rows, columns = _block(kind, symbol, counts, gradient, tags, size)
            if kind:
                is_finite &= transpose_product(wanted, laid, weights, 0.0, columns, rows)
            else:
                is_finite &= copy_product(wanted, laid, weights, 0.0, rows, columns)
    float_mode.leave(saved)
    return is_finite
