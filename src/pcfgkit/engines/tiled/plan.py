"""A small grammar's rules as the tiled kernel's leaves, flanks, products and links."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, product, takewhile
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.sparse.plan import SparsePlan
from pcfgkit.engines.sparse.plan import plan_of as sparse_plan_of
from pcfgkit.engines.tiled.arrays import FLANK, LONGEST_FLANK, PRODUCT, TERM, Program
from pcfgkit.engines.tiled.products import BY_COLUMNS, BY_ROWS
from pcfgkit.model.arrays import Ints, offsets_of, row_of_each
from pcfgkit.model.derived import per_table
from pcfgkit.model.table import RuleTable

String = tuple[int, ...]

# Past these, the sparse kernel gains more by skipping what the words rule out.
_MOST_VARIANTS, _MOST_PRODUCTS, _MOST_STEPS, _LONGEST_RULE = 1000, 16, 400, 64
_WORTH_AN_ITEM = 4  # Uses of one flanked string, since a link costs less than a flank.
_NO_ITEM = -1


class _Variant(NamedTuple):
    """Adds to an item the weight of a string of symbols, times some of the sparse kernel's."""

    target: int
    string: String
    sources: String  # Those weights, numbered as in its gradient.


class TiledPlan:
    """Everything that does not depend on the weights."""

    def __init__(self, sparse: SparsePlan) -> None:
        symbols = sparse.symbols
        self._phrasal = self._items = symbols.phrasal
        self._factors = symbols.count
        self._item_of: dict[String, int] = {(each,): each for each in range(symbols.phrasal)}
        self._products: list[tuple[int, int, int]] = []
        self._flanks: dict[tuple[int, int, String, int], tuple[int, ...]] = {}
        self._links: list[tuple[int, int, int]] = []
        self._terms: list[tuple[int, int, String, String]] = []
        for emitter in np.unique(symbols.entry_symbol[symbols.entry_symbol < symbols.phrasal]):
            self._add_flank(int(emitter), (), _NO_ITEM, (int(emitter),), ())
        self._add_all([*_variants(sparse)])

        factors, shifts, tags, sources = zip(*self._terms, strict=True)
        self.sources, offsets = _joined(sources)
        self.source_term = row_of_each(np.diff(offsets))
        """A term weighs the product of its `sources`."""
        all_tags, offsets = _joined(tags)
        flanks = np.array([*self._flanks.values()], FLANK)
        is_leaf, is_link = flanks["source"] == _NO_ITEM, flanks["before"] + flanks["after"] == 0
        self.program = Program(
            self._items,
            self._factors,
            np.array(self._products, PRODUCT),
            flanks[is_leaf],
            flanks[~is_leaf & ~is_link],
            flanks[is_link],
            np.array([*zip(factors, shifts, offsets[:-1], offsets[1:], strict=True)], TERM),
            all_tags,
            self._panels(),
        )
        links = np.array(self._links, np.int64).reshape(-1, 3)
        to_symbol, from_symbol = symbols.phrasal > links[:, :2].T
        self.early_links, self.late_links = links[~from_symbol], links[from_symbol & ~to_symbol]
        """The target, source and term of links before and after the closure, which has the rest."""
        self.steps = self._items + len(flanks)
        """About how many vector operations a cell takes, apart from the products."""
        self.shortest = min(32 + self.steps + 8 * len(self._products), 144)
        """The length from which enough lanes are filled to beat the sparse kernel."""

    def _add_all(self, variants: list[_Variant]) -> None:
        """Products are the cubic cost, so variants share one wherever they can.

        Those of one target that end alike sum their heads first. But if they differ only in tags,
        and others have the same core, that core's product serves them all.
        """
        groups: dict[tuple[int, String], list[_Variant]] = defaultdict(list)
        repeats = Counter(variant.string for variant in variants)
        for variant in variants:
            places = [at for at, symbol in enumerate(variant.string) if symbol < self._phrasal]
            if len(places) > 1:
                groups[variant.target, variant.string[places[-1] :]].append(variant)
            elif places and repeats[variant.string] >= _WORTH_AN_ITEM:
                self._add_flank(variant.target, (), self._item(variant.string), (), variant.sources)
            else:
                self._add_around_core(variant)
        cores = [{self._parts(each.string)[1] for each in group} for group in groups.values()]
        uses = Counter(chain.from_iterable(cores))
        for ((target, tail), group), own in zip(groups.items(), cores, strict=True):
            heads = [each._replace(string=each.string[: -len(tail)]) for each in group]
            if len(own) == 1 and uses[min(own)] > 1:
                for variant in group:
                    self._add_around_core(variant)
            elif len(heads) == 1 and not heads[0].sources:
                self._products.append((target, self._item(heads[0].string), self._item(tail)))
            else:
                self._products.append((target, self._new_item(heads), self._item(tail)))

    def _parts(self, string: String) -> tuple[String, String, String]:
        """The tags before a string's core, the core, and the tags after it."""
        is_tag = self._phrasal.__le__
        end = len(string) - len([*takewhile(is_tag, string[::-1][:LONGEST_FLANK])])
        start = len([*takewhile(is_tag, string[: min(end - 1, LONGEST_FLANK)])]) if end else 0
        return string[:start], string[start:end], string[end:]

    def _add_around_core(self, variant: _Variant) -> None:
        before, core, after = self._parts(variant.string)
        source = self._item(core) if core else _NO_ITEM
        self._add_flank(variant.target, before, source, after, variant.sources)

    def _item(self, string: String) -> int:
        if string not in self._item_of:
            self._item_of[string] = self._new_item([_Variant(_NO_ITEM, string, ())])
        return self._item_of[string]

    def _new_item(self, variants: list[_Variant]) -> int:
        item = self._items
        self._items += 1
        self._add_all([each._replace(target=item) for each in variants])
        return item

    def _add_flank(
        self, target: int, before: String, source: int, after: String, sources: String
    ) -> None:
        """Strings that differ only in their last tags share a flank, and add up in its factor."""
        key = target, source, before, len(after)
        if key not in self._flanks:
            left, right = self._factors, self._factors + 1
            self._factors += 2
            self._flanks[key] = target, source, len(before), len(after), left, right
            if source != _NO_ITEM and (before or after):
                self._terms.append((left, len(before), before, ()))
        if not (before or after):
            self._links.append((target, source, len(self._terms)))
        self._terms.append((self._flanks[key][-1], 0, after, sources))

    def _panels(self) -> Ints:
        targets, lefts, rights = np.array(self._products, np.int64).reshape(-1, 3).T
        is_needed = np.zeros((2, 2 * self._items, 2), bool)
        is_needed[0, lefts, BY_ROWS] = is_needed[0, rights, BY_COLUMNS] = True
        is_needed[1, np.concatenate([lefts, rights, self._items + targets])] = True
        places = is_needed.reshape(2, -1).cumsum(axis=1).reshape(is_needed.shape) - 1
        return np.where(is_needed, places, -1)


@per_table
def plan_of(table: RuleTable, start: int) -> TiledPlan | None:
    """None unless the grammar is small enough to gain."""
    sparse = sparse_plan_of(table, start, False)
    if sparse.symbols.count > _MOST_STEPS or table.lengths.max() > _LONGEST_RULE:
        return None
    nullable = offsets_of(sparse.empties.child_is_nullable.astype(np.int64))
    choices = nullable[sparse.splits.last_entry] - nullable[table.offsets[sparse.splits.rule]]
    if not 0 < np.exp2(choices).sum() <= _MOST_VARIANTS:
        return None
    plan = TiledPlan(sparse)
    is_small = len(plan.program.products) <= _MOST_PRODUCTS and plan.steps <= _MOST_STEPS
    return plan if is_small else None


def _variants(sparse: SparsePlan) -> Iterator[_Variant]:
    """No item is empty here, so a split has a variant for each choice of its empty children."""
    symbols, splits = sparse.symbols, sparse.splits
    parents, firsts = symbols.parents(splits.rule), symbols.table.offsets[splits.rule]
    children, nullable = symbols.children.tolist(), sparse.empties.child_is_nullable.tolist()
    for split, last in enumerate(splits.last_entry.tolist()):
        places = range(firsts[split], last)
        for drops in product(*((False, True)[: 1 + nullable[at]] for at in places)):
            choices = [(children[at], drop) for at, drop in zip(places, drops, strict=True)]
            string = *(child for child, drop in choices if not drop), children[last]
            empties = (len(splits.rule) + child for child, drop in choices if drop)
            yield _Variant(int(parents[split]), string, (split, *empties))


def _joined(strings: tuple[String, ...]) -> tuple[Ints, Ints]:
    """The strings end to end, and their offsets."""
    lengths = np.fromiter(map(len, strings), np.int64)
    return np.fromiter(chain.from_iterable(strings), np.int64), offsets_of(lengths)
