"""The options that choose which trees `parse` finds."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options
from pcfgkit.cli.console import progress_bar
from pcfgkit.errors import UsageError


@dataclass(frozen=True)
class Decoder:
    viterbi: Annotated[
        bool, Option("--viterbi", help="For a refined grammar, the exact best derivation instead.")
    ] = False
    prune: options.Prune = None
    k_best: Annotated[
        int | None, Option(metavar="K", min=1, help="List each sentence's K best trees.")
    ] = None
    samples: Annotated[
        int | None, Option(metavar="N", min=1, help="List N trees drawn from each posterior.")
    ] = None
    seed: Annotated[int, Option(metavar="S", min=0, help="The seed for --samples.")] = 0
    min_risk: Annotated[
        bool, Option("--min-risk", help="Print the tree with the fewest expected bracket errors.")
    ] = False
    bracket_cost: Annotated[
        float | None,
        Option(metavar="P", help="The posterior that a --min-risk bracket needs.  [default: 0.5]"),
    ] = None

    def __post_init__(self) -> None:
        choices = self.k_best, self.samples, self.min_risk, self.viterbi, self.prune is not None
        if sum(map(bool, choices)) > 1:
            raise UsageError(
                "--k-best, --samples, --min-risk, --viterbi and --prune each choose the trees; "
                "give only one"
            )
        if self.bracket_cost is not None and not self.min_risk:
            raise UsageError("--bracket-cost applies only to minimum-risk trees; add --min-risk")

    @property
    def makes_lists(self) -> bool:
        return bool(self.k_best or self.samples)

    @property
    def score_name(self) -> str:
        return "expected_correct" if self.min_risk else "log_prob"

    def trees(
        self, grammar: pk.Grammar, sentences: Mapping[int, tuple[str, ...]], threads: int | None
    ) -> Iterator[Sequence[tuple[pk.Tree, float]]]:
        """Each sentence's trees with their scores. `sentences` is keyed by line."""
        given: dict[str, Any] = {"threads": threads, "progress": progress_bar}
        if self.k_best:
            return iter(pk.k_best_lists(grammar, sentences.values(), self.k_best, **given))
        if self.samples:
            seeds = [(self.seed, line) for line in sentences]
            return iter(pk.sample_lists(grammar, sentences.values(), self.samples, seeds, **given))
        if self.bracket_cost is not None:
            given["bracket_cost"] = self.bracket_cost
        best = (
            pk.min_risk_parse(grammar, sentences.values(), **given)
            if self.min_risk
            else pk.parse(
                grammar, sentences.values(), viterbi=self.viterbi, prune=self.prune, **given
            )
        )
        return ([each] if each else [] for each in best)
