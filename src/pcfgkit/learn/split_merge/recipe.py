"""The settings of split-merge training that suit one treebank and not another, and their choice."""

import random
from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple

from pcfgkit.model.tree import Tree

_HELD_OUT_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT, _QUICK_LENGTH = 0.2, 10, 500, 40
# A trial ends at a cycle whose F1 is this far below its best.
_CLEAR_FALL = 1.0


class Recipe(NamedTuple):
    """The defaults suit large treebanks, and are those of a checkpoint that names no recipe."""

    siblings: int = 0
    """How many of the children already made a binarised rule remembers."""
    smoothing: tuple[float, float] = (0.01, 0.1)
    """The part of a phrase's distribution, and of a tag's, that comes from its cousins."""
    cycles: int | None = None
    """None leaves it to the treebank's size."""


Trial = Callable[[list[Tree], Recipe, list[Tree]], Iterable[float]]
"""Trains on the first trees, and gives the F1 on the second after each cycle."""


def best_recipe(trial: Trial, trees: list[Tree], heldout: list[Tree] | None, seed: int) -> Recipe:
    """Tries siblings, and then heavier smoothing. Without `heldout`, some trees are set aside."""
    # Copies of a sentence go to one side together, or memorising them would win.
    distinct = [*{tuple(tree.leaves()): tree for tree in heldout or trees}.items()]
    longest = max(_QUICK_LENGTH, median(len(words) for words, _ in distinct))
    quick = [(words, tree) for words, tree in distinct if 0 < len(words) <= longest]
    size = min(round(len(quick) * (1 if heldout else _HELD_OUT_SHARE)), _MOST_HELD_OUT)
    if size < _FEWEST_HELD_OUT:
        return Recipe()
    judges = dict(random.Random(seed).sample(quick, size))
    training = trees if heldout else [t for t in trees if tuple(t.leaves()) not in judges]
    f1s: dict[Recipe, float] = {}

    def best_after(recipe: Recipe) -> Recipe:
        own = []
        for cycle, f1 in enumerate(trial(training, recipe, [*judges.values()]), 1):
            own.append(f1s.setdefault(recipe._replace(cycles=cycle), f1))
            if f1 < max(own) - _CLEAR_FALL:
                break
        return max(f1s, key=f1s.__getitem__)

    best = best_after(Recipe())
    if any(len(node.children) > 2 for tree in training for node in tree.subtrees()):
        best = best_after(Recipe(siblings=2))
    return best_after(Recipe(best.siblings, smoothing=(0.2, 0.4)))
