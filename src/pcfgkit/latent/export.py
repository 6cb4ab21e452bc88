"""Learnt subcategories as an ordinary grammar."""

from collections.abc import Sequence

import numpy as np

from pcfgkit.latent.backbone import Backbone
from pcfgkit.latent.estimator import Estimator
from pcfgkit.latent.subcategories import Subcategories
from pcfgkit.model.arrays import Floats, Ints, offsets_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import Subcategory, is_part, pooled
from pcfgkit.model.table import RuleTable

# A rule is left out if its expected count is below this, and below this part of the greatest in
# its block and of the greatest of its parent. So every block and every parent keeps a rule.
_FEWEST_USES = 0.01
# The chance of a tree that is only a row of fragments, which gives every sentence a parse.
_FRAGMENTS = 1e-8


def grammar_of(estimator: Estimator, members: Sequence[Subcategories]) -> Grammar:
    """Several members become an even mixture, in which they share only the start symbol."""
    backbone = estimator.backbone
    names, rows, weights = backbone.categories[:1], [], []
    for number, model in enumerate(members, 1):
        for codes, own in _likely_rules(estimator, model), _fragment_rules(backbone, model):
            rows.append(np.where(codes > 0, codes + len(names) - 1, codes))
            weights.append(own)
        categories = [*backbone.categories[1:], pooled(names[0])]
        names += [
            Subcategory(category, path, str(number) if len(members) > 1 else "").symbol
            for category, paths in zip(categories, [*model.paths[1:], [""]], strict=True)
            for path in paths
        ]
    codes, every = np.hstack(rows), np.concatenate(weights)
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
    uses = found * totals[parent]
    greatest = np.minimum(_greatest_in_group(uses, rule), _greatest_in_group(uses, parent))
    is_kept = uses >= _FEWEST_USES * greatest.clip(max=1)
    return codes[:, is_kept], found[is_kept]


def _greatest_in_group(values: Floats, group: Ints) -> Floats:
    greatest = np.zeros(group.max() + 1)
    np.maximum.at(greatest, group, values)
    return greatest[group]


def _fragment_rules(backbone: Backbone, model: Subcategories) -> tuple[Ints, Floats]:
    """The same for start → F and F → F X | X, where F is a new symbol and X is any node or tag."""
    table = backbone.grammar.table
    is_piece = ~np.array([*map(is_part, backbone.categories)])
    is_piece[table.parents[table.rule_of_child[table.children < 0]]] = True
    uses = (model.uses * np.repeat(is_piece, [*map(len, model.paths)]))[1:]
    row, pieces = len(uses) + 1, np.flatnonzero(uses) + 1
    codes = [(0, 0, row), *((row, left, piece) for left in (0, row) for piece in pieces.tolist())]
    shares = uses[pieces - 1] / (2 * uses.sum())
    return np.transpose(codes), np.concatenate([[_FRAGMENTS], shares, shares])
