"""Public names: hidden Markov models."""

from pcfgkit.compile.linear_hmm import to_hmm
from pcfgkit.inference.baum_welch import HmmFit, baum_welch
from pcfgkit.inference.states import StatePosteriors, state_posteriors
from pcfgkit.model.hmm import Hmm

__all__ = ["Hmm", "HmmFit", "StatePosteriors", "baum_welch", "state_posteriors", "to_hmm"]
