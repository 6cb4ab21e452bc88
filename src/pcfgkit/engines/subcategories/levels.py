"""A grammar of subcategories at each depth of its splits, for coarse-to-fine parsing."""

import numpy as np

from pcfgkit.engines.subcategories.arrays import BlockGrammar
from pcfgkit.engines.subcategories.blocks import Blocks, triples_of
from pcfgkit.engines.subcategories.forest import Rules
from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Bools, Floats, Ints, grouped, offsets_of, sum_by
from pcfgkit.model.derived import per_grammar, per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import Subcategory
from pcfgkit.model.table import RuleTable
from pcfgkit.model.uses import expected_uses
from pcfgkit.runtime.scratch import aligned_zeros

_ROUNDED = 1e-3  # How far from 1 a file's few digits may leave a parent's total.


def has_subcategories(grammar: Grammar) -> bool:
    """Whether symbols other than the start are split, and every rule fits in a block."""
    return _fits_blocks(grammar.table) and not Subcategory.of(grammar.start)


@per_table
def _fits_blocks(table: RuleTable) -> bool:
    return bool(
        any(map(Subcategory.of, table.nonterminals))
        and 1 <= table.lengths.min() <= table.lengths.max() <= 2
        and np.all(table.lengths[table.rule_of_child[table.children < 0]] == 1)
    )


class Levels:
    """At depth d, subcategories that share their first d splits are averaged by expected uses.

    That takes probabilities. Other weights get only the finest level.
    """

    def __init__(self, grammar: Grammar) -> None:
        names = grammar.nonterminals
        self._weights, self._triples = grammar.weights, triples_of(grammar.table)
        totals = grammar.parent_totals
        self.has_probabilities = bool(np.all((totals == 0) | (np.abs(totals - 1) <= _ROUNDED)))
        self._uses = expected_uses(grammar)
        subs = [Subcategory.of(name) for name in names]
        unsplit_names = [
            Subcategory(sub.category, "").symbol if sub else name
            for sub, name in zip(subs, names, strict=True)
        ]
        categories, self.category = np.unique(np.array(unsplit_names, object), return_inverse=True)
        self.unsplit, self._unsplit_rule = self._project(grammar, list(categories))

        paths = [sub.path if sub else "" for sub in subs]
        member = np.array([sub.member if sub else "" for sub in subs])
        members = [np.isin(member, ["", name]) for name in sorted({*member} - {""}) or [""]]
        # Each member has the start symbol's words, so it gets only its part of their weight.
        parent, _, right = self._triples
        is_shared = (parent == grammar.start_index) & (right == len(names))
        self._weights = np.where(is_shared, self._weights / len(members), self._weights)
        deepest = max(map(len, paths))
        coarser = range(1, deepest) if self.has_probabilities else ()
        rules_of = [*map(self._rules_within, members)]
        self.finer = [
            [
                self._blocks([path[:depth] for path in paths], is_member, own)
                for is_member, own in zip(members, rules_of, strict=True)
            ]
            for depth in (*coarser, deepest)
        ]
        """From coarse to fine, each member's blocks. The last has the grammar's own weights."""

    def fitted(self, counts: Floats) -> Grammar:
        """The grammar of categories that is likeliest to give these counts of the split rules."""
        summed = sum_by(self._unsplit_rule, counts, len(self.unsplit.table))
        return self.unsplit.with_weights(summed).normalized()

    def _rules_within(self, is_member: Bools) -> Ints:
        belongs = np.append(is_member, True)
        return np.flatnonzero(np.all([belongs[each] for each in self._triples], axis=0))

    def _averaged(self, group: Ints, rules: Ints | slice = slice(None)) -> Floats:
        """Each rule's weight times its parent's part of the uses of its group."""
        shares = self._uses / np.bincount(group, self._uses)[group]
        return np.asarray(shares[self._triples[0][rules]] * self._weights[rules])

    def _project(self, grammar: Grammar, names: list[str]) -> tuple[Grammar, Ints]:
        """The grammar of the categories, and which of its rules each rule is a part of."""
        table, count = grammar.table, len(names)
        parent, left, right = (np.append(self.category, count)[each] for each in self._triples)
        last = table.children[table.offsets[1:] - 1]
        right = np.where(last < 0, count + ~last, right)
        shape = count, count + 1, count + len(table.words)
        keys = np.ravel_multi_index((parent, left, right), shape)
        keys, unsplit_rule = np.unique(keys, return_inverse=True)
        parent, left, right = np.unravel_index(keys, shape)
        children = np.column_stack([left, np.where(right < count, right, ~(right - count))])
        offsets = offsets_of(1 + (left < count))
        unsplit = RuleTable(names, table.words, parent, offsets, children[children < count])
        weights = sum_by(unsplit_rule, self._averaged(self.category), len(keys))
        return Grammar(unsplit, weights, start=grammar.start).normalized(), unsplit_rule

    def _blocks(self, paths: list[str], is_member: Bools, own: Ints) -> BlockGrammar:
        path = np.unique(paths, return_inverse=True)[1]
        keys = self.category * len(paths) + path
        distinct = np.unique(keys[is_member])
        sizes = np.bincount(distinct // len(paths), minlength=len(self.unsplit.nonterminals))
        # After the rules comes a block for each category, which reads a word that has only a tag.
        each_category, missing = np.arange(len(sizes)), np.full_like(sizes, len(sizes))
        rules = np.hstack([triples_of(self.unsplit.table), [each_category, missing, missing]])
        blocks = Blocks([*rules], sizes)
        # Other members' symbols are put with the missing child.
        group = np.append(
            np.where(is_member, distinct.searchsorted(keys), sizes.sum()), sizes.sum()
        )
        slots = blocks.slots(self._unsplit_rule[own], [group[each[own]] for each in self._triples])
        weights = aligned_zeros(blocks.at[-1])
        np.add.at(weights, slots, self._averaged(group[:-1], own))
        lexical = own[self._triples[2][own] == len(self.category)]
        tags = np.unique(self._triples[0][lexical])
        bare = len(self.unsplit.table) + self.category[tags]
        weights[blocks.slots(bare, [group[tags], group[-1:], group[-1:]])] = 1
        return blocks.grammar(weights)


@per_grammar
def phrasal_rules(unsplit: Grammar) -> Rules:
    count = len(unsplit.nonterminals)
    parent, left, right = triples_of(unsplit.table)
    rules = np.flatnonzero((right < count) & (unsplit.weights > 0))
    order, start = grouped((parent * (count + 1) + left)[rules], count * (count + 1))
    rules = rules[order]
    return Rules(count, start, rules, right[rules], np.log(unsplit.weights[rules]))


@per_grammar
def levels_of(grammar: Grammar) -> Levels:
    if not has_subcategories(grammar):
        raise UsageError(
            "only a grammar with subcategories, such as `refine` makes, can be pruned, and "
            "only from its unsplit start symbol; drop prune (--prune)"
        )
    return Levels(grammar)
