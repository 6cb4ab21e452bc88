"""Everything that training carries from one iteration to the next."""

from dataclasses import dataclass, field

from pcfgkit.learn.fit import Fit
from pcfgkit.model.arrays import Floats


@dataclass(frozen=True)
class State:
    """Weights that are yet to be evaluated, and how they were reached."""

    weights: Floats
    restart: int = 0
    statistics: Floats | None = None
    """The counts, with pseudo-counts, that gave the weights. None at the start of a run."""
    plain: Floats | None = None
    """What EM's own step gave, if `statistics` may have been extrapolated from it."""
    momentum: int = 0
    """The steps since extrapolation last lost."""
    batches: int = 0
    e_steps: int = 0
    parsed: int = 0
    """How many sentences parsed under the weights before these."""
    zeroed: int = 0
    """How many rules with a negative pseudo-count had weight 0 among them."""
    log_likelihoods: list[float] = field(default_factory=list)
    objectives: list[float] = field(default_factory=list)
    heldout_log_likelihoods: list[float] = field(default_factory=list)
    heldout_best: tuple[float, float, int] | None = None
    """This run's best rank on the held-out sentences, and its iteration."""
    kept: Fit | None = None
    """The best of the earlier fits that the run could return."""

    @property
    def iteration(self) -> int:
        return len(self.log_likelihoods)
