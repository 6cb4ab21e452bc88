"""The options that choose `train`'s method."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from pcfgkit.learn.settings import Settings


@dataclass(frozen=True)
class MethodOptions:
    """Each is the `Settings` field of the same name."""

    seed: Annotated[
        int,
        Option(metavar="S", min=0, help="The seed of the random grammar, restarts and batches."),
    ] = Settings.seed
    iterations: Annotated[int, Option(metavar="K", min=0, help="The most EM steps to take.")] = (
        Settings.iterations
    )
    tol: Annotated[
        float, Option(metavar="T", min=0, help="Stop when a step's relative gain is below this.")
    ] = Settings.tol
    method: Annotated[
        str, Option(metavar="NAME", help="em, vb (variational Bayes) or viterbi (best trees only).")
    ] = Settings.method
    prior: Annotated[float, Option(metavar="A", help="A pseudo-count to add to every rule's.")] = (
        Settings.prior
    )
    accelerate: Annotated[
        bool, Option("--accelerate", help="Extrapolate, to take fewer steps.")
    ] = Settings.accelerate
    batch_size: Annotated[
        int | None, Option(metavar="N", min=1, help="Online EM: update after every N sentences.")
    ] = Settings.batch_size
    decay: Annotated[
        float, Option(metavar="D", help="How fast online EM's steps shrink: 0.5 < D ≤ 1.")
    ] = Settings.decay
    temperature: Annotated[
        float, Option(metavar="T", help="Anneal from this temperature to 1.")
    ] = Settings.temperature
    anneal_steps: Annotated[
        int, Option(metavar="K", min=1, help="The steps that annealing takes.")
    ] = Settings.anneal_steps
    curriculum: Annotated[
        int, Option(metavar="K", min=0, help="Admit the sentences over K steps, shortest first.")
    ] = Settings.curriculum
    restarts: Annotated[int, Option(metavar="R", min=1, help="Make R runs and keep the best.")] = (
        Settings.restarts
    )
    patience: Annotated[
        int, Option(metavar="K", min=1, help="Stop after K steps that do no better on --heldout.")
    ] = Settings.patience
