"""Chooses a grammar's layout, and keeps what was compiled for as long as it can be reused."""

import copy
import threading
from functools import cached_property
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import numpy as np

from pcfgkit.engines.base import Layout
from pcfgkit.engines.dense.by_span.best import TableBestLayout
from pcfgkit.engines.dense.by_span.plan import TablePlan
from pcfgkit.engines.dense.plan import DenseLayout, DensePlan, DenseShape
from pcfgkit.engines.linear.automaton import automaton_of
from pcfgkit.engines.linear.best import LinearBestLayout
from pcfgkit.engines.linear.hmm import ChainLayout, ChainPlan, chain_of
from pcfgkit.engines.linear.plan import AutomatonLayout, LinearLayout, LinearPlan
from pcfgkit.engines.sparse.best import BestLayout, Decoder
from pcfgkit.engines.sparse.plan import SparseLayout, SparsePlan
from pcfgkit.engines.symbols import Symbols
from pcfgkit.engines.tiled.engine import TiledLayout
from pcfgkit.engines.tiled.plan import TiledPlan
from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable

LayoutName = Literal["sparse", "dense", "linear"]

# Binary rules. With fewer the sparse kernel is as quick on long sentences, or at best trees.
_FEWEST_DENSE_RULES, _FEWEST_TABLE_RULES = 20, 200


class Plans:
    """What depends only on the rules and the start symbol."""

    def __init__(self, table: RuleTable, start: int) -> None:
        self._start = start
        self.symbols = Symbols(table, start)
        self.shape = DenseShape(self.symbols)

    @cached_property
    def sparse(self) -> SparsePlan:
        return SparsePlan(self.symbols)

    @cached_property
    def unpruned(self) -> SparsePlan:
        return SparsePlan(Symbols(self.symbols.table, self._start, all_phrasal=True))

    @cached_property
    def tiled(self) -> TiledPlan | None:
        return TiledPlan.of(self.sparse)

    @cached_property
    def dense(self) -> DensePlan:
        return DensePlan(self.symbols, self.shape)

    @cached_property
    def linear(self) -> LinearPlan | None:
        automaton = automaton_of(self.symbols)
        return None if automaton is None else LinearPlan(self.symbols, automaton)

    @cached_property
    def chain(self) -> ChainPlan | None:
        return chain_of(self.linear) if self.linear else None

    @cached_property
    def forward(self) -> LinearPlan | None:
        """A linear plan that reads the first word first, as prefixes need."""
        return self.linear and LinearPlan(self.symbols, self.linear.automaton.reading_forwards())

    @cached_property
    def table(self) -> TablePlan | None:
        suits = self.suits_dense and len(self.shape.binary) > _FEWEST_TABLE_RULES
        return TablePlan(self.symbols, self.shape) if suits else None

    @property
    def suits_dense(self) -> bool:
        """The dense kernel pays for absent rules. The sparse one skips what the words rule out."""
        shape, tags_per_word = self.shape, self.symbols.entry_count.mean()
        possible = shape.phrasal * (shape.phrasal + shape.tags) ** 2
        enough = possible / (30 if tags_per_word > shape.tags / 2 else 12)
        return shape.fits and len(shape.binary) > max(enough, _FEWEST_DENSE_RULES)


class Compiled:
    """A grammar with its weights refreshed for the kernels."""

    def __init__(self, grammar: Grammar) -> None:
        table, start = grammar.table, grammar.start_index
        # A twin, or the cache's entry would keep its own key alive.
        self.grammar = copy.copy(grammar)
        if start not in table.plans:
            table.plans[start] = Plans(table, start)
        self.plans: Plans = table.plans[start]
        self._lock = threading.Lock()
        self._sparse: SparseLayout | None = None

    @staticmethod
    def of(grammar: Grammar) -> "Compiled":
        if grammar not in _COMPILED:
            _COMPILED[grammar] = Compiled(grammar)
        return _COMPILED[grammar]

    @cached_property
    def _entry_weights(self) -> Floats:
        weights: Floats = np.append(self.grammar.weights, 1.0)[self.plans.symbols.entry_rule]
        return weights

    @cached_property
    def word_shifts(self) -> Ints:
        """Per word, the power of two that brings its largest lexical weight near 1."""
        starts = self.plans.symbols.entry_start[:-1]
        largest = np.maximum.reduceat(np.append(self._entry_weights, 0), starts)
        return -np.frexp(largest)[1].astype(np.int64)

    @property
    def sparse(self) -> SparseLayout:
        with self._lock:  # Several workers may need the wide range at once.
            if self._sparse is None:
                self._sparse = SparseLayout(self.plans.sparse, self.grammar, self._entry_weights)
            return self._sparse

    @cached_property
    def unpruned(self) -> SparseLayout:
        """A layout in which even a preterminal has a weight on every span, as charts need."""
        return SparseLayout(self.plans.unpruned, self.grammar, self._entry_weights)

    @cached_property
    def best(self) -> BestLayout:
        """The sparse layout with maxima for sums. It also takes cycles whose sums diverge."""
        return BestLayout(self.plans.sparse, self.grammar)

    @cached_property
    def viterbi(self) -> Decoder:
        """The quickest way to the one best tree."""
        plans = self.plans
        if plans.linear:
            return LinearBestLayout(plans.linear, self.grammar, lambda: self.best)
        return TableBestLayout(plans.table, self.grammar) if plans.table else self.best

    @cached_property
    def dense(self) -> DenseLayout:
        return DenseLayout(self.plans.dense, self.grammar, self._entry_weights)

    @cached_property
    def tiled(self) -> TiledLayout | None:
        plan = self.plans.tiled
        return None if plan is None else TiledLayout(plan, self.sparse)

    @cached_property
    def linear(self) -> LinearLayout:
        chain = self.plans.chain
        return ChainLayout(chain, self.grammar) if chain else self.automaton

    @cached_property
    def automaton(self) -> AutomatonLayout:
        if self.plans.linear is None:
            raise UsageError(
                "the grammar is not left- or right-linear; write it so that only the last child "
                "of each rule, or only the first, is a phrase"
            )
        return AutomatonLayout(self.plans.linear, self.grammar, lambda: self.sparse)

    def layout(self, name: LayoutName | None) -> Layout | LinearLayout:
        if name not in (None, *get_args(LayoutName)):
            raise UsageError(f"unknown layout {name!r}; use 'sparse', 'dense', 'linear' or None")
        if name == "linear" or (name is None and self.plans.linear):
            return self.linear
        if name == "dense" and not self.plans.shape.fits:
            raise UsageError(
                "the dense layout takes only binary and lexical rules, under an optional root "
                "with unary rules; leave the layout unset"
            )
        is_dense = name == "dense" or (name is None and self.plans.suits_dense)
        return self.dense if is_dense else (name is None and self.tiled) or self.sparse

    @cached_property
    def is_substochastic(self) -> bool:
        """Whether no parent's weights sum to more than 1, so that weights are probabilities."""
        return bool(self.grammar.parent_totals.max() <= 1 + 1e-9)


_COMPILED: WeakKeyDictionary[Grammar, Compiled] = WeakKeyDictionary()
