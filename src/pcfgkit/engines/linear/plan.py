"""A left- or right-linear grammar and a batch as the arrays that `passes` takes."""

from functools import cached_property
from typing import Any

import numpy as np

from pcfgkit.analysis.graphs import rules_where_all
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.engines.job import Job, Lexicon, Report
from pcfgkit.engines.leaves import Entries, Leaves, leaves_of
from pcfgkit.engines.linear.automaton import Automaton, automaton_of
from pcfgkit.engines.linear.passes import BLOCK, Links, Network, Runs
from pcfgkit.engines.linear.strings import Strings
from pcfgkit.engines.precision import Precision, in_precision
from pcfgkit.engines.symbols import Symbols, symbols_of
from pcfgkit.model.arrays import (
    Bools,
    Indices,
    Ints,
    grouped,
    indices,
    offsets_of,
    ranges,
    row_of_each,
)
from pcfgkit.model.batch import Batch
from pcfgkit.model.derived import per_grammar, per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable
from pcfgkit.runtime.scratch import Request
from pcfgkit.simd.arithmetic import PLAIN
from pcfgkit.simd.vectors import TILE, Values

FEWEST_MATCHED = 100
"""With fewer words than this in rules that are strings, it costs little to unfold them."""
_NO_INTS = np.zeros(0, np.int64)


class LinearPlan:
    """Everything that does not depend on the weights. The rules `strings` become entries."""

    def __init__(self, symbols: Symbols, automaton: Automaton, strings: Ints) -> None:
        self.symbols, self.automaton, table = symbols, automaton, symbols.table
        arc_counts = np.bincount(automaton.arc_symbol, minlength=symbols.count)
        self._arc_start = indices(offsets_of(arc_counts))
        arcs = automaton.arc_target, automaton.arc_source, automaton.arc_rule
        edges = automaton.edge_target, automaton.edge_source, automaton.edge_rule
        self._arcs, self._edges = [*map(indices, arcs)], [*map(indices, edges)]
        self.strings, symbol, rule = None, symbols.entry_symbol, symbols.entry_rule
        tokens, self._widest = max(len(table.words), 1), int(table.lengths[strings].max(initial=1))
        if len(strings):
            self.strings = own = Strings(symbols, strings, arc_counts > 0, automaton.is_mirrored)
            symbol, rule, tokens = own.symbol, own.rule, len(own.counts)
        self.entry_rule = indices(rule)
        closing = (len(automaton.edge_rule) + automaton.nodes) / 8
        self.token_seconds = 1e-9 * float(3 + 2 * arc_counts[symbol].sum() / tokens + closing)

    @cached_property
    def steps(self) -> tuple[UnarySteps, UnarySteps]:
        """The edges, and the edges reversed."""
        nodes, ends = self.automaton.nodes, (self.automaton.edge_target, self.automaton.edge_source)
        return UnarySteps(*ends, nodes), UnarySteps(*ends[::-1], nodes)

    @cached_property
    def forwards(self) -> "LinearPlan":
        """One that reads the first word first, as prefixes need."""
        return LinearPlan(self.symbols, self.automaton.reading_forwards(), _NO_INTS)

    @cached_property
    def states(self) -> tuple[int, Indices]:
        """How many nonterminals have a word in a rule, and each arc's place among them."""
        symbols, table = self.symbols, self.symbols.table
        states = np.unique(table.parents[table.rule_of_child[table.children < 0]])
        places = states.searchsorted(symbols.nonterminal_of[self.automaton.arc_parent])
        return len(states), indices(places)

    def readings(self) -> tuple[Ints, Ints, Ints]:
        """Every way to read a word, as its arc, its lexicon entry and the word."""
        symbols, arc_symbol = self.symbols, self.automaton.arc_symbol
        order, first = grouped(symbols.entry_symbol, symbols.count)
        counts = np.diff(first)[arc_symbol]
        entries = order[ranges(first[arc_symbol], counts)]
        return row_of_each(counts), entries, row_of_each(symbols.entry_count)[entries]

    def network(self, arcs: Values, edges: Values, closure: Runs, transposed: Runs) -> Network:
        automaton, links = (
            self.automaton,
            (Links._make([*self._arcs, arcs]), Links._make([*self._edges, edges])),
        )
        shape = automaton.nodes, automaton.root, automaton.is_mirrored, len(self.symbols.table)
        return Network(*shape, self._arc_start, *links, closure, transposed)

    def leaves(self, grammar: Grammar, batch: Batch, by_position: bool = False) -> Leaves:
        """If `by_position`, even plain words have entries of their own."""
        symbols, offsets = self.symbols, batch.offsets
        if self.strings:
            tokens = self.strings.tokens(batch.tokens, offsets)
            return Leaves(symbols, _string_entries(grammar, self.strings), tokens, offsets)
        leaves = leaves_of(grammar, symbols, batch)
        own, size = leaves.entries, len(batch.tokens)
        if not (len(own.width) or (by_position and own.edge is None)):
            return leaves
        read, edge, counts, width = (
            leaves.read,
            leaves.edges(),
            own.counts[leaves.tokens],
            own.width,
        )
        if len(width):  # Put them as `Network` says.
            last = row_of_each(counts) - (width.astype(np.int64) - 1) * (
                not self.automaton.is_mirrored
            )
            read = np.lexsort((width, last))
            counts, edge, width = np.bincount(last, minlength=size), edge[read], width[read]
        entries = Entries(counts, own.symbol[read], own.weight[read], own.rule[read], edge, width)
        return Leaves(symbols, entries, np.arange(size), offsets)

    def rows(
        self, batch: Batch, length: int, lanes: int, outside: bool, dtype: np.dtype[Any]
    ) -> tuple[tuple[int, int, int], list[Request]]:
        """The numbers and the arrays of `Rows`."""
        widest, pitch = self._widest, self.automaton.nodes * lanes
        if batch.edges:
            widest = int((batch.edges.values["end"] - batch.edges.values["start"]).max(initial=1))
        recent, ahead = 1 << widest.bit_length(), 1 << (widest + BLOCK - 2).bit_length()
        kept = length + 1 if outside else recent
        sizes = kept * pitch, ahead * pitch * outside, kept * lanes
        requests = [*((size, dtype) for size in sizes), (TILE, PLAIN)]
        return (widest, -1 if outside else recent - 1, ahead - 1), requests


@per_table
def plan_of(table: RuleTable, start: int, matches_strings: bool) -> LinearPlan | None:
    """None unless the grammar is left- or right-linear."""
    strings = _NO_INTS
    if matches_strings:
        strings = np.flatnonzero(rules_where_all(table, table.children < 0) & (table.lengths > 1))
        if table.lengths[strings].sum() < FEWEST_MATCHED:
            return plan_of(table, start, False)
    symbols = symbols_of(table, start, False)
    automaton = automaton_of(symbols, strings)
    return automaton and LinearPlan(symbols, automaton, strings)


@per_grammar
def _string_entries(grammar: Grammar, strings: Strings) -> Entries:
    weights = np.append(grammar.weights, 1.0)[strings.rule]
    return Entries(strings.counts, strings.symbol, weights, strings.rule, width=strings.width)


def job_of(
    tokens: Ints, batch: Batch, lexicon: Lexicon, precision: Precision, outside: bool, stop: Bools
) -> tuple[Job, Report]:
    """With no scales, since these kernels choose them, and no room for leaf counts."""
    repeats, count = in_precision(batch.repeats, precision), len(batch.repeats)
    none, round_up = np.zeros(0, repeats.dtype), precision is Precision.ROUND_UP
    job = Job(tokens, batch.offsets, lexicon, none, repeats, outside, round_up, stop)
    totals = np.zeros(count, repeats.dtype)
    return job, Report(totals, np.zeros(count), np.zeros(count, bool), _NO_INTS, none)
