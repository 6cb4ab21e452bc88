"""Public names: trees of a sentence."""

from pcfgkit.inference.decoding.trees import Parse
from pcfgkit.inference.decoding.viterbi import parse

__all__ = ["Parse", "parse"]
