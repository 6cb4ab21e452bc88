"""Public names: trees of a sentence."""

from pcfgkit.inference.decoding.entropy import entropy
from pcfgkit.inference.decoding.k_best import k_best
from pcfgkit.inference.decoding.min_risk import Bracketing, min_risk_parse
from pcfgkit.inference.decoding.samples import sample_parses
from pcfgkit.inference.decoding.trees import Parse
from pcfgkit.inference.decoding.viterbi import parse

__all__ = ["Bracketing", "Parse", "entropy", "k_best", "min_risk_parse", "parse", "sample_parses"]
