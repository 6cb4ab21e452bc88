"""Learnt subcategories as an ordinary grammar."""

from collections.abc import Sequence

import numpy as np

from pcfgkit.learn.split_merge.backbone import Backbone
from pcfgkit.learn.split_merge.estimator import Estimator
from pcfgkit.learn.split_merge.subcategories import Subcategories
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import Subcategory, is_part, pooled
from pcfgkit.model.short_rules import ShortRules, fragment_rules

# A rule is left out if its expected count is below this, and below this part of the greatest in
# its block and of the greatest of its parent. So every block and every parent keeps a rule.
_FEWEST_USES = 0.01


def grammar_of(estimator: Estimator, members: Sequence[Subcategories]) -> Grammar:
    """Several members become an even mixture, in which they share only the start symbol."""
    backbone = estimator.backbone
    names, parts = backbone.categories[:1], []
    for number, model in enumerate(members, 1):
        for codes, weights in _likely_rules(estimator, model), _fragment_rules(backbone, model):
            parts.append(ShortRules(np.where(codes > 0, codes + len(names) - 1, codes), weights))
        categories = [*backbone.categories[1:], pooled(names[0])]
        names += [
            Subcategory(category, path, str(number) if len(members) > 1 else "").symbol
            for category, paths in zip(categories, [*model.paths[1:], [""]], strict=True)
            for path in paths
        ]
    rules = ShortRules.joined(parts)
    table = rules.table(names, backbone.grammar.words)
    return Grammar(table, rules.weights, start=names[0]).normalized()


def _likely_rules(estimator: Estimator, model: Subcategories) -> ShortRules:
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
    return ShortRules(codes[:, is_kept], found[is_kept])


def _greatest_in_group(values: Floats, group: Ints) -> Floats:
    greatest = np.zeros(group.max() + 1)
    np.maximum.at(greatest, group, values)
    return greatest[group]


def _fragment_rules(backbone: Backbone, model: Subcategories) -> ShortRules:
    """A fragment is any node or tag."""
    table = backbone.grammar.table
    is_piece = ~np.array([*map(is_part, backbone.categories)])
    is_piece[table.parents[table.rule_of_child[table.children < 0]]] = True
    return fragment_rules(model.uses * np.repeat(is_piece, [*map(len, model.paths)]))
