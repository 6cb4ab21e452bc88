"""A batch's words or edges as a kernel's lexicon, and the kernel's results back as edges."""

from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.base import LEAF, WORD, Result
from pcfgkit.engines.job import Found, Lexicon
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import (
    Bools,
    Floats,
    Indices,
    Ints,
    indices,
    offsets_of,
    ranges,
    row_of_each,
)
from pcfgkit.model.batch import ANY, NO_WORD, Batch, Rows
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import tags_named
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import times, to_log, wide

ONE_WIDE = np.zeros(0, np.uint32)
"""The widths of a lexicon in which every entry covers one position."""
BRACKET = -1
"""The edge of an entry that stands for a whole bracket."""


class Entries:
    """A `Lexicon` in any precision, with what each of its entries stands for."""

    def __init__(
        self,
        counts: Ints,
        symbol: Ints,
        weight: Values,
        rule: Ints,
        edge: Ints | None = None,
        width: Indices = ONE_WIDE,
    ) -> None:
        self.counts, self.start = counts, offsets_of(counts)
        self.symbol, self.weight, self.width = symbol, weight, width
        self.rule = rule
        """`len(table)` for a word of a longer rule, and one more for an edge straight to a tag."""
        self.edge = edge
        """Its edge's number in its sentence, unless these are the grammar's own entries."""
        self.flushes_weights = any_flushed(weight)
        self._lexicons: dict[Precision, Lexicon] = {}

    def lexicon(self, precision: Precision) -> Lexicon:
        if precision not in self._lexicons:
            weight = in_precision(self.weight, precision)
            arrays = indices(self.start), indices(self.symbol), weight, self.width
            self._lexicons[precision] = Lexicon(*arrays)
        return self._lexicons[precision]

    @cached_property
    def shifts(self) -> Ints:
        """Per token, the power of two that brings its heaviest entry near 1.

        A wide entry's weight is spread over the tokens that it covers.
        """
        if self.edge is None:
            largest = np.maximum.reduceat(np.append(self.weight, 0), self.start[:-1])
            return -np.frexp(largest)[1].astype(np.int64)
        weight = in_precision(self.weight, Precision.WIDE)
        width = self.width.astype(np.int64) if len(self.width) else np.ones_like(self.symbol)
        rates = np.where(weight["mantissa"] > 0, weight["exponent"] / width, -np.inf)
        bits = np.full(len(self.counts), -np.inf)
        np.maximum.at(
            bits, ranges(row_of_each(self.counts) + 1 - width, width), rates.repeat(width)
        )
        return np.asarray(-np.ceil(np.nan_to_num(bits, neginf=0)), np.int64)


class Nesting(NamedTuple):
    """Sentences cut into parts. A bracket is a part, and also one token of the part around it."""

    offsets: Ints
    """Where each part's tokens start. A sentence's parts are together, with its root last."""
    token: Ints
    """Per part, the token that it is, or -1 for a root."""


class Leaves(NamedTuple):
    """A job's tokens, and the entries that can read each."""

    symbols: Symbols
    entries: Entries
    tokens: Ints
    offsets: Ints
    """Where each sentence's tokens start."""
    parts: Nesting | None = None

    @property
    def read(self) -> Ints:
        """Each position's entries in turn, as a report's leaf counts are."""
        return ranges(self.entries.start[self.tokens], self.entries.counts[self.tokens])

    def edges(self) -> Ints:
        """The edge of each of `read`, which for a plain word is its position."""
        if self.entries.edge is not None:
            return self.entries.edge
        positions = ranges(np.zeros_like(self.offsets[1:]), np.diff(self.offsets))
        return positions.repeat(self.entries.counts[self.tokens])

    def posteriors(self, chances: Floats) -> NDArray[Any]:
        """`LEAF` records, from a report's leaf counts."""
        read, symbols = self.read, self.symbols
        named = np.append(symbols.nonterminal_of, -1)
        records = np.empty(len(read), LEAF)
        records["edge"], records["chance"] = self.edges(), chances
        records["symbol"] = named.take(self.entries.symbol[read], mode="clip")
        records["rule"] = self.entries.rule[read].clip(max=len(symbols.table))
        return records

    def entry_codes(self) -> Ints:
        """What a kernel is to write before each entry's word, unless that is `WORD`."""
        if self.entries.edge is None:
            return self.symbols.entry_codes
        return len(self.symbols.table) + np.arange(len(self.entries.rule))

    def tree_codes(self, written: Ints) -> Ints:
        """A tree's codes, from those written with `entry_codes`. A bracket becomes `WORD`."""
        entries, size = self.entries, len(self.symbols.table)
        if entries.edge is None:
            return written
        places = np.flatnonzero(written >= size)
        entry, codes = written[places] - size, written.copy()
        rule = entries.rule[entry]
        tag = self.symbols.nonterminal_of.take(entries.symbol[entry], mode="clip")
        codes[places] = np.where(rule > size, size + tag, rule)
        codes[places + 1] = -2 - entries.edge[entry]
        return np.delete(codes, places[rule == size])

    def leaf_codes(self, entry: int) -> tuple[int, ...]:
        """What reading a word by this entry adds to a tree's codes."""
        code = self.entry_codes()[entry]
        return tuple(self.tree_codes(np.array([code, WORD][int(code == WORD) :])).tolist())

    def trees(self, found: Found, stop: Bools) -> Result:
        """The result of a kernel that finds best trees."""
        ends = pairwise([0, *found.ends.tolist()] if not stop[0] else [])
        return Result(found.log_probs, trees=[self.tree_codes(found.codes[a:b]) for a, b in ends])


@per_grammar
def entries_of(grammar: Grammar, symbols: Symbols) -> Entries:
    """The grammar's own lexicon, whose tokens are its words."""
    weights = np.append(grammar.weights, 1.0)[symbols.entry_rule]
    return Entries(symbols.entry_count, symbols.entry_symbol, weights, symbols.entry_rule)


def leaves_of(grammar: Grammar, symbols: Symbols, batch: Batch) -> Leaves:
    own = entries_of(grammar, symbols)
    if batch.edges is None:
        return Leaves(symbols, own, batch.tokens, batch.offsets)
    entries = _edge_entries(own, symbols, batch, batch.edges)
    return Leaves(symbols, entries, np.arange(len(batch.tokens)), batch.offsets)


def _edge_entries(own: Entries, symbols: Symbols, batch: Batch, rows: Rows) -> Entries:
    """Each position is a token of its own, with an entry for each way to read an edge to it."""
    edges, size = rows.values, len(symbols.table)
    is_tag = np.zeros((len(batch.tags) + 1, symbols.count), bool)
    for number, label in enumerate(batch.tags):
        is_tag[number, symbols.of_nonterminal] = tags_named(symbols.table, label)
    is_tag[ANY] = True

    counts = own.counts[edges["word"]]  # `NO_WORD` finds the spare word, which has none.
    edge, entry = row_of_each(counts), ranges(own.start[:-1][edges["word"]], counts)
    is_allowed = is_tag[edges["label"][edge], own.symbol[entry]]
    edge, entry = edge[is_allowed], entry[is_allowed]
    bare = np.flatnonzero(edges["word"] == NO_WORD)
    bare_edge, tag = np.nonzero(is_tag[edges["label"][bare]])
    edge = np.append(edge, bare[bare_edge])
    symbol, rule = np.append(own.symbol[entry], tag), np.append(own.rule[entry], 0 * tag + size + 1)
    weight = times(wide(np.append(own.weight[entry], 0 * tag + 1)), wide(edges["weight"][edge]))

    sentence = rows.sentence[edge]
    token = batch.offsets[sentence] + edges["end"][edge] - 1
    order = np.lexsort((-to_log(weight), token))
    width = (
        indices(edges["end"] - edges["start"])[edge[order]] if batch.has_wide_edges else ONE_WIDE
    )
    counts, own_edge = (
        np.bincount(token, minlength=len(batch.tokens)),
        edge - rows.offsets[sentence],
    )
    return Entries(counts, symbol[order], weight[order], rule[order], own_edge[order], width)
