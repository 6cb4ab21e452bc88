"""The options that choose `train`'s method. Each is the `Settings` field of the same name."""

from typing import Annotated

from typer import Option

Iterations = Annotated[int, Option(metavar="K", min=0, help="The most EM steps to take.")]
Tol = Annotated[
    float, Option(metavar="T", min=0, help="Stop when a step's relative gain is below this.")
]
Seed = Annotated[
    int, Option(metavar="S", min=0, help="The seed of the random grammar, restarts and batches.")
]
Method = Annotated[
    str, Option(metavar="NAME", help="em, vb (variational Bayes) or viterbi (best trees only).")
]
Prior = Annotated[float, Option(metavar="A", help="A pseudo-count to add to every rule's.")]
Accelerate = Annotated[bool, Option("--accelerate", help="Extrapolate, to take fewer steps.")]
BatchSize = Annotated[
    int | None, Option(metavar="N", min=1, help="Online EM: update after every N sentences.")
]
Decay = Annotated[
    float, Option(metavar="D", help="How fast online EM's steps shrink: 0.5 < D ≤ 1.")
]
Temperature = Annotated[float, Option(metavar="T", help="Anneal from this temperature to 1.")]
AnnealSteps = Annotated[int, Option(metavar="K", min=1, help="The steps that annealing takes.")]
Curriculum = Annotated[
    int, Option(metavar="K", min=0, help="Admit the sentences over K steps, shortest first.")
]
Restarts = Annotated[int, Option(metavar="R", min=1, help="Make R runs and keep the best.")]
Patience = Annotated[
    int, Option(metavar="K", min=1, help="Stop after K steps that do no better on --heldout.")
]
