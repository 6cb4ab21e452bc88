"""Learnt subcategories as an ordinary grammar."""

from collections.abc import Sequence

import numpy as np

from pcfgkit.latent.estimator import Estimator
from pcfgkit.latent.subcategories import Subcategories
from pcfgkit.model.arrays import Floats, Ints, offsets_of, sum_by
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import Subcategory, is_part, pooled
from pcfgkit.model.table import RuleTable

# A rule is left out if its expected count is below this, and below this part of its block's most.
_FEWEST_USES = 0.01
# The chance of a tree that is only a row of fragments, which gives every sentence a parse.
_FRAGMENTS = 1e-8


def grammar_of(estimator: Estimator, members: Sequence[Subcategories]) -> Grammar:
    """Several members become an even mixture, in which they share only the start symbol."""
    backbone = estimator.backbone
    names, rows, weights = backbone.categories[:1], [], []
    for number, model in enumerate(members, 1):
        for codes, own in (
            _likely_rules(estimator, model),
            _fragment_rules(backbone.categories, model),
        ):
            rows.append(np.where(codes > 0, codes + len(names) - 1, codes))
            weights.append(own)
        categories = [*backbone.categories[1:], pooled(names[0])]
        names += [
            Subcategory(category, path, str(number) if len(members) > 1 else "").symbol
            for category, paths in zip(categories, [*model.paths[1:], [""]], strict=True)
            for path in paths
        ]
    codes = np.hstack(rows)
    # Only the start symbol's words can be in more than one member.
    is_start = codes[0] == 0
    starts, copy_of = np.unique(codes[:, is_start], axis=1, return_inverse=True)
    every = np.concatenate(weights)
    every = np.append(sum_by(copy_of.ravel(), every[is_start], 0), every[~is_start])
    codes = np.hstack([starts, codes[:, ~is_start]])
    order = np.argsort(codes[0], kind="stable")
    parents, children = codes[0, order], codes[1:, order].T
    offsets = offsets_of(np.count_nonzero(children, axis=1))
    table = RuleTable(names, backbone.grammar.words, parents, offsets, children[children != 0])
    return Grammar(table, every[order], start=names[0]).normalized()


def _likely_rules(estimator: Estimator, model: Subcategories) -> tuple[Ints, Floats]:
    """The codes of their parents, left and right children, and their weights.

    The start symbol is nobody's child, so its code, 0, also stands for a missing one.
    """
    unsplit, weights = estimator.backbone.grammar, np.zeros_like(model.counts)
    totals = estimator.smoother.set_weights(model, weights)
    slots = np.flatnonzero(weights)
    rule, (parent, left, right) = model.blocks.entries(slots)
    missing, first_child = len(totals), unsplit.table.children[unsplit.table.offsets[:-1]]
    right = np.where(right == missing, first_child[rule], right)
    codes, found = np.array([parent, left % missing, right]), weights[slots].astype(float)
    uses, greatest = found * totals[parent], np.zeros(len(unsplit.table))
    np.maximum.at(greatest, rule, uses)
    is_kept = uses >= _FEWEST_USES * greatest.clip(max=1)[rule]
    return codes[:, is_kept], found[is_kept]


def _fragment_rules(categories: list[str], model: Subcategories) -> tuple[Ints, Floats]:
    """The same for start → F and F → F X | X, where F is a new symbol and X is any node."""
    is_node = [not is_part(name) for name in categories[1:]]
    uses = model.uses[1:] * np.repeat(is_node, [*map(len, model.paths[1:])])
    row, pieces = len(uses) + 1, np.flatnonzero(uses) + 1
    if not len(pieces):
        return np.empty((3, 0), np.int64), np.empty(0)
    codes = [(0, 0, row), *((row, left, piece) for left in (0, row) for piece in pieces.tolist())]
    shares = uses[pieces - 1] / (2 * uses.sum())
    return np.transpose(codes), np.concatenate([[_FRAGMENTS], shares, shares])
