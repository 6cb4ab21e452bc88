"""Learns latent subcategories from a treebank by splitting and merging (Petrov et al. 2006)."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from itertools import count
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from pcfgkit.engines.executor import Progress
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import FilePath
from pcfgkit.inference.parse import parse
from pcfgkit.learn.options import options_of
from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.learn.split_merge.checkpoint import RefinementCheckpoint
from pcfgkit.learn.split_merge.estimator import Estimator
from pcfgkit.learn.split_merge.export import grammar_of
from pcfgkit.learn.split_merge.refinement import Refinement
from pcfgkit.learn.split_merge.subcategories import Subcategories
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tree import Tree
from pcfgkit.runtime.threads import thread_count
from pcfgkit.treebank.clean import checked_trees, clean_tree
from pcfgkit.treebank.nodes import rooted_trees
from pcfgkit.treebank.scoring import evaluate

# A larger product could pass the limit on a grammar's rules, which shows only after training.
MOST_CYCLES, MOST_MEMBERS = 7, 16

# Steps at each rate: quick ones find the subcategories, and slow ones average the batches.
_QUICK, _SLOW = 8.0, 1.5
_AFTER_SPLIT = (_QUICK, 64), (_SLOW, 8)
_AFTER_MERGE = (_QUICK, 16), (_SLOW, 16)
# With more batches than this, the steps grow in proportion.
_USUAL_BATCHES = 12


def refine_steps(
    trees: Iterable[Tree],
    *,
    cycles: int | None = None,
    product: int = 1,
    seed: int = 0,
    heldout: Iterable[Tree] | None = None,
    keep_labels: bool = False,
    checkpoint: FilePath | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    check: Callable[[Grammar], object] | None = None,
) -> Iterator[Refinement]:
    """As `refine`, but yields the state after each cycle, starting with a checkpoint's.

    Args:
        cycles: How many times to split and merge. By default, as many as suit the treebank's size.
        product: How many grammars to learn, from `seed` up. `parse` multiplies their posteriors.
        heldout: Trees to score after each cycle. The cycle with the best F1 is kept.
        keep_labels: Keep function tags and indices, so that `NP-SBJ` is not `NP`.
        checkpoint: A folder to save each cycle in, and to resume from.
        check: Called before any training with the unsplit grammar, which has the result's words
            and shapes of rules. It can raise an error, as `Grammar.check_save` does.
    """
    for name, value, least, most in (
        ("cycles", 1 if cycles is None else cycles, 1, MOST_CYCLES),
        ("product", product, 1, MOST_MEMBERS),
        ("seed", seed, 0, 2**63),
    ):
        if not (isinstance(value, int | np.integer) and least <= value <= most):
            raise UsageError(f"{name} is {value!r}; use a whole number from {least} to {most}")
    threads = thread_count(threads)
    gold = None if heldout is None else _gold_trees(heldout, keep_labels)
    estimator = Estimator(Backbone(trees, keep_labels), threads)
    last, seeds = cycles or _suitable_cycles(estimator.backbone), range(seed, seed + product)
    unsplit = Subcategories.unsplit(estimator.backbone)
    if check:
        check(grammar_of(estimator, [unsplit]))
    store = None if checkpoint is None else RefinementCheckpoint(checkpoint, estimator, seeds, gold)
    saved = store.load(last) if store else None

    def steps(state: Refinement | None) -> Iterator[Refinement]:
        if state:
            yield state
        for cycle in range(state.cycle + 1 if state else 1, last + 1):
            models = state.members if state else [unsplit] * product
            earlier = state.best if state else None
            state = _cycle(estimator, models, seeds, cycle, progress)
            if gold:
                parses = parse(
                    state.grammar, map(Tree.leaves, gold), threads=threads, progress=progress
                )
                found = [each and each.tree for each in parses]
                state.heldout = evaluate(gold, found, keep_labels=keep_labels)
                if earlier and earlier.heldout and earlier.heldout.f1 > state.heldout.f1:
                    state.better = earlier
            if store:
                store.save(state)
            yield state

    def locked_steps() -> Iterator[Refinement]:
        with closing(store) if store else nullcontext():
            yield from steps(saved)

    return locked_steps()


@options_of(refine_steps)
def refine(trees: Iterable[Tree], **options: Any) -> Grammar:
    """A grammar whose symbols are hidden subcategories of the trees' labels.

    `refine_steps` describes the options.
    """
    return deque(refine_steps(trees, **options), maxlen=1)[0].best.grammar


def _gold_trees(heldout: Iterable[Tree], keep_labels: bool) -> list[Tree]:
    trees = [*checked_trees(heldout)]
    if not any(tree.leaves() for tree in filter(None, map(clean_tree, trees))):
        raise UsageError("no held-out tree has words; give some, or drop heldout (--heldout)")
    return rooted_trees(trees, keep_labels)[1]


def _suitable_cycles(backbone: Backbone) -> int:
    """One more for each four times the nodes, with five for half a million words."""
    return min(max(round(math.log(backbone.tree_sizes.sum() / 1000, 4)), 1), 6)


def _cycle(
    estimator: Estimator,
    models: list[Subcategories],
    seeds: range,
    cycle: int,
    progress: Progress | None,
) -> Refinement:
    """Split every subcategory, learn, undo the less useful half of the splits, and learn again."""
    stretch = max(len(estimator.batches) / _USUAL_BATCHES, 1)
    after_split, after_merge = (
        [rate for rate, steps in schedule for _ in range(round(steps * stretch))]
        for schedule in (_AFTER_SPLIT, _AFTER_MERGE)
    )
    done, steps = count(1), len(models) * len(after_split + after_merge)

    def learn(model: Subcategories, rates: list[float]) -> Subcategories:
        for _ in estimator.steps(model, rates):
            if progress:
                progress(next(done) / steps)
        return model

    members = []
    with threadpool_limits(1, "blas"):
        for seed, model in zip(seeds, models, strict=True):
            split = learn(model.split(np.random.default_rng((seed, cycle))), after_split)
            ranks = estimator.merge_losses(split).argsort(kind="stable").argsort()
            members.append(learn(split.merged(ranks < len(ranks) // 2), after_merge))
        log_likelihood = float(np.mean([*map(estimator.log_likelihood, members)]))
    return Refinement(cycle, log_likelihood, members, estimator)
