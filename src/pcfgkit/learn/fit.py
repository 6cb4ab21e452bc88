"""What training gives back."""

from __future__ import annotations

from dataclasses import dataclass, field

from pcfgkit.model.arrays import Floats
from pcfgkit.model.grammar import Grammar


@dataclass(frozen=True)
class Fit:
    """The state of training after some number of steps."""

    grammar: Grammar
    log_likelihoods: list[float]
    """Over the sentences that parse: before any step, then after each."""
    objectives: list[float]
    """What the method raises, such as the variational bound; aligned with `log_likelihoods`."""
    heldout_log_likelihoods: list[float]
    """Over the held-out sentences that parse, if there are any."""
    log_probs: Floats = field(repr=False)
    """Each sentence's, under `grammar`."""
    unparsed: tuple[int, ...]
    """The lines of the sentences that have no parse."""
    normalized: bool
    """Whether the starting weights had to be normalised."""
    fell: bool
    """Whether the last step lowered the objective, or lost a sentence."""
    converged: bool
    stopped_early: bool
    """Whether the held-out sentences ended the run."""
    restart: int
    """Which run this is, from 0."""
    e_steps: int
    """The passes for counts that this run has made."""
    rank: tuple[float, float] = field(repr=False)
    """The sentences parsed and their score, held-out if possible. The highest is kept."""
    better: Fit | None = field(repr=False)

    @property
    def iterations(self) -> int:
        return len(self.log_likelihoods) - 1

    @property
    def best(self) -> Fit:
        """What `train` would return if it stopped here: this fit, or a better, earlier one."""
        return self.better or self
