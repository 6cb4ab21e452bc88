"""Saves split-merge training after a cycle, so that a killed run can go on to the same bits.

The state lists the last cycle, after the best one if that is earlier. A member's array holds each
category's counts in turn, as [rule and children's subcategories, parent's subcategory].
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pcfgkit.formats.files import FilePath
from pcfgkit.learn.checkpoint import CheckpointFile
from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.learn.split_merge.estimator import Estimator
from pcfgkit.learn.split_merge.recipe import Recipe
from pcfgkit.learn.split_merge.refinement import Refinement
from pcfgkit.learn.split_merge.subcategories import Subcategories
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.scoring import Scores


class RefinementCheckpoint(CheckpointFile):
    def __init__(
        self,
        folder: FilePath,
        plain: Backbone,
        estimator_for: Callable[[Recipe], Estimator],
        seeds: range,
        heldout: list[Tree] | None,
    ) -> None:
        """`plain` remembers no siblings, so that it names the treebank whatever the recipe is."""
        self._estimator_for = estimator_for
        run = {
            "treebank": plain.digest(),
            "held-out treebank": heldout and hashlib.sha256(ascii(heldout).encode()).hexdigest(),
            "seed": seeds.start,
            "size of product": len(seeds),
        }
        super().__init__(folder, run)

    def save(self, state: Refinement) -> None:
        cycles, arrays = [], {}
        for each in filter(None, (state.better, state)):
            cycles.append(
                {
                    "cycle": each.cycle,
                    "log_likelihood": each.log_likelihood,
                    "heldout": each.heldout and each.heldout._asdict(),
                    "recipe": each.estimator.recipe,
                    "paths": [model.paths for model in each.members],
                }
            )
            for number, model in enumerate(each.members):
                counts = np.concatenate(model.counts_by_parent, axis=None)
                arrays[f"counts_{each.cycle}_{number}"] = counts
        self.write(cycles, arrays)

    def load(self) -> Refinement | None:
        """The saved state, or None if there is none yet."""
        return self.read(self._restore)

    def _restore(self, cycles: list[dict[str, Any]], arrays: Mapping[str, Any]) -> Refinement:
        state = None
        for each in cycles:
            siblings, (phrases, tags), last = each.get("recipe", Recipe())
            estimator = self._estimator_for(Recipe(siblings, (phrases, tags), last))
            members = [
                _member(estimator.backbone, paths, arrays[f"counts_{each['cycle']}_{number}"])
                for number, paths in enumerate(each["paths"])
            ]
            heldout = each["heldout"] and Scores(**each["heldout"])
            state = Refinement(
                each["cycle"], each["log_likelihood"], members, estimator, heldout, state
            )
        if state is None:
            raise ValueError("it lists no cycle")
        return state


def _member(backbone: Backbone, paths: list[list[str]], saved: Any) -> Subcategories:
    model = Subcategories(backbone, paths)
    views = model.counts_by_parent
    parts = np.split(saved, np.cumsum([view.size for view in views[:-1]], dtype=int))
    for view, part in zip(views, parts, strict=True):
        view[:] = part.reshape(view.shape)
    return model
