"""What split-merge training gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from threadpoolctl import threadpool_limits

from pcfgkit.learn.split_merge.estimator import Estimator
from pcfgkit.learn.split_merge.export import grammar_of
from pcfgkit.learn.split_merge.subcategories import Subcategories
from pcfgkit.model.grammar import Grammar
from pcfgkit.treebank.scoring import Scores


@dataclass(eq=False)
class Refinement:
    """The state of `refine` after some number of cycles."""

    cycle: int
    log_likelihood: float
    """Of the training trees, summed over subcategories. For a product, its members' mean."""
    members: list[Subcategories] = field(repr=False)
    estimator: Estimator = field(repr=False)
    heldout: Scores | None = None
    better: Refinement | None = field(default=None, repr=False)

    @property
    def subcategories(self) -> int:
        """How many one grammar has."""
        return sum(map(len, self.members[0].paths))

    @cached_property
    def grammar(self) -> Grammar:
        with threadpool_limits(1, "blas"):
            return grammar_of(self.estimator, self.members)

    @property
    def best(self) -> Refinement:
        """What `refine` would keep if it stopped here: this cycle, or a better, earlier one."""
        return self.better or self
