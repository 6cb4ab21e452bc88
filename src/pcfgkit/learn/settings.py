"""The choices that define a training run."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Literal, TypedDict, get_args

from pcfgkit.errors import UsageError

Method = Literal["em", "vb", "viterbi"]


@dataclass(frozen=True)
class Settings:
    """The defaults are plain EM."""

    iterations: int = 100
    """The most steps in each restart. A step of online EM is a pass over the corpus."""
    tol: float = 1e-6
    """Stop at a step whose relative gain is below this. 0 turns the test off."""
    method: Method = "em"
    """Maximum likelihood, mean-field variational Bayes, or counts from best trees only."""
    prior: float = 0.0
    """Added to every rule's pseudo-count."""
    accelerate: bool = False
    """Extrapolate along the recent steps, falling back to the plain step when that loses."""
    batch_size: int | None = None
    """Update after every so many sentences: online, or stepwise, EM."""
    decay: float = 0.7
    """Online EM's k-th batch gets the share (k + 2)^-decay of the running counts."""
    temperature: float = 1.0
    """The first step's counts come from weights raised to the power 1 / temperature."""
    anneal_steps: int = 20
    """The steps over which the temperature moves to 1."""
    curriculum: int = 0
    """The steps over which the sentences are admitted, shortest first."""
    restarts: int = 1
    """How many runs to make. Those after the first start from randomly scaled weights."""
    patience: int = 3
    """With held-out sentences, stop after this many steps that are no better on them."""
    seed: int = 0

    def __post_init__(self) -> None:
        self._make_plain()
        least = {"iterations": 0, "tol": 0, "curriculum": 0, "seed": 0}
        least |= {"anneal_steps": 1, "restarts": 1, "patience": 1, "batch_size": 1}
        for name, bound in least.items():
            value = getattr(self, name)
            if value is not None and not value >= bound:
                raise UsageError(f"{name} is {value}; use {bound} or more")
        if self.method not in get_args(Method):
            raise UsageError(f"unknown method {self.method!r}; use one of {get_args(Method)}")
        if not 0.5 < self.decay <= 1:
            raise UsageError(f"decay is {self.decay}; online EM converges only for 0.5 < decay ≤ 1")
        if not 0 < self.temperature < float("inf"):
            raise UsageError(f"temperature is {self.temperature}; use a finite one above 0")
        if self.prior and not 1e-100 <= abs(self.prior) <= 1e100:
            raise UsageError(f"prior is {self.prior}; use 0, or a size from 1e-100 to 1e100")
        if self.accelerate and self.batch_size:
            raise UsageError(
                "acceleration tests each step on the whole corpus, which online EM's batches "
                "do not see; use one or the other"
            )
        if self.method == "viterbi" and self.temperature != 1:
            raise UsageError("a temperature does not change which tree is best; drop it, or use EM")
        if self.method == "viterbi" and self.accelerate:
            raise UsageError("Viterbi EM moves by jumps, which cannot be extrapolated; drop one")

    def _make_plain(self) -> None:
        """Turn NumPy's numbers into Python's, which a checkpoint can hold."""
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if name == "method" or (value is None and field.default is None):
                continue
            kind: type = int if field.default is None else type(field.default)
            is_whole = isinstance(value, Integral) or (isinstance(value, Real) and value % 1 == 0)
            if not {int: is_whole, float: isinstance(value, Real), bool: True}[kind]:
                wanted = "a whole number" if kind is int else "a number"
                raise UsageError(f"{name} is {value!r:.80}; use {wanted}")
            object.__setattr__(self, name, kind(value))

    @property
    def warm_up(self) -> int:
        """The steps in which annealing or the curriculum is still changing the objective."""
        return max(self.curriculum, self.anneal_steps if self.temperature != 1 else 0)


class SettingsKeywords(TypedDict, total=False):
    """The fields of `Settings`, in the only form that type checkers take for `**settings`."""

    iterations: int
    tol: float
    method: Method
    prior: float
    accelerate: bool
    batch_size: int | None
    decay: float
    temperature: float
    anneal_steps: int
    curriculum: int
    restarts: int
    patience: int
    seed: int


def temperature_at(fraction: float, first: float, last: float = 1.0) -> float:
    """A geometric schedule, at a fraction of the way along."""
    result: float = first * (last / first) ** fraction
    return result
