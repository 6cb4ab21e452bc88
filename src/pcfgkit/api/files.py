"""Public names: grammars from other tools and arrays."""

from pcfgkit.formats.dense import DenseArrays
from pcfgkit.formats.detection import looks_like_grammar

__all__ = ["DenseArrays", "looks_like_grammar"]
