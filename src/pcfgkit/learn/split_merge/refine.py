"""Learns latent subcategories from a treebank by splitting and merging (Petrov et al. 2006)."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from functools import cache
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
from pcfgkit.learn.split_merge.recipe import Recipe, best_recipe
from pcfgkit.learn.split_merge.refinement import Refinement
from pcfgkit.learn.split_merge.subcategories import Subcategories
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tree import Tree
from pcfgkit.runtime.threads import thread_count
from pcfgkit.treebank.clean import checked_trees, clean_tree
from pcfgkit.treebank.nodes import rooted_trees
from pcfgkit.treebank.scoring import Scores, evaluate

# A larger product could pass the limit on a grammar's rules, which shows only after training.
MOST_CYCLES, MOST_MEMBERS = 7, 16

# Steps at each rate: quick ones find the subcategories, and slow ones average the batches.
_QUICK, _SLOW = 8.0, 1.5
_AFTER_SPLIT = (_QUICK, 64), (_SLOW, 8)
_AFTER_MERGE = (_QUICK, 16), (_SLOW, 16)
# With more batches than this, the steps grow in proportion.
_USUAL_BATCHES = 12
# On larger treebanks, trials would take long and the usual recipe is far ahead of `extract`.
_MOST_NODES_FOR_TRIALS = 250_000
_MOST_CYCLES_IN_TRIALS = 4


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
        cycles: How many times to split and merge. By default the treebank's size decides or, if it
            is small, trials on held-out trees, which also choose the binarisation and smoothing.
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
    trees, seeds = [*checked_trees(trees)], range(seed, seed + product)
    plain = Backbone(trees, keep_labels)

    @cache
    def estimator_for(recipe: Recipe) -> Estimator:
        backbone = Backbone(trees, keep_labels, recipe.siblings) if recipe.siblings else plain
        return Estimator(backbone, threads, recipe)

    def last_cycle(estimator: Estimator) -> int:
        return cycles or estimator.recipe.cycles or _suitable_cycles(plain)

    def score(state: Refinement, gold: list[Tree]) -> Scores:
        parses = parse(state.grammar, map(Tree.leaves, gold), threads=threads, progress=progress)
        return evaluate(gold, [each and each.tree for each in parses], keep_labels=keep_labels)

    def trial(training: list[Tree], recipe: Recipe, gold: list[Tree]) -> Iterator[float]:
        estimator = Estimator(Backbone(training, keep_labels, recipe.siblings), threads, recipe)
        state = None
        for _ in range(min(_suitable_cycles(plain) + 1, _MOST_CYCLES_IN_TRIALS)):
            state = _cycle(estimator, state, seeds[:1], progress)
            yield score(state, gold).f1

    def chosen_recipe() -> Recipe:
        if cycles or plain.tree_sizes.sum() > _MOST_NODES_FOR_TRIALS:
            return Recipe()
        return best_recipe(trial, rooted_trees(trees, keep_labels)[1], gold, int(seed))

    if check:
        check(grammar_of(estimator_for(Recipe()), [Subcategories.unsplit(plain)]))
    store = saved = None
    if checkpoint is not None:
        store = RefinementCheckpoint(checkpoint, plain, estimator_for, seeds, gold)
    if store and (saved := store.load()):
        store.refuse_if_past(saved.cycle, last_cycle(saved.estimator), "cycle")

    def steps(state: Refinement | None) -> Iterator[Refinement]:
        if state:
            yield state
        estimator = state.estimator if state else estimator_for(chosen_recipe())
        for _ in range(state.cycle if state else 0, last_cycle(estimator)):
            earlier = state.best if state else None
            state = _cycle(estimator, state, seeds, progress)
            if gold:
                state.heldout = score(state, gold)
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
    estimator: Estimator, last: Refinement | None, seeds: range, progress: Progress | None
) -> Refinement:
    """Split every subcategory, learn, undo the less useful half of the splits, and learn again."""
    cycle = last.cycle + 1 if last else 1
    models = last.members if last else [Subcategories.unsplit(estimator.backbone)] * len(seeds)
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
