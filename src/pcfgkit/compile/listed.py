"""A sparse layout extended to bracketed sentences, as the listed kernel takes them."""

from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.fixed_points import products
from pcfgkit.analysis.graphs import components
from pcfgkit.engines.job import Job, Lexicon, Report
from pcfgkit.engines.precision import Range, any_flushed, in_range
from pcfgkit.engines.sparse import arrays
from pcfgkit.engines.sparse.plan import SparseLayout, SparsePlan
from pcfgkit.kernels.listed.arrays import Items, Tensor
from pcfgkit.kernels.listed.passes import listed_passes
from pcfgkit.model.arrays import Bools, Floats, Ints, indices, offsets_of, ranges, row_of_each
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import Request, aligned_zeros, borrowed, bytes_for
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.packs import TILE, Values, padded
from pcfgkit.simd.wide import wide

UNLABELLED = -1
# Vectors over few symbols beat vectors over starts only while the starts are fewer still.
_FEW_SYMBOLS = 8


class Listing(NamedTuple):
    """Sentences as items, with each bracket after its children and the root last."""

    value: Ints  # A word's number, or a bracket's nonterminal or UNLABELLED.
    size: Ints  # A bracket's number of children, or -1 for a word.
    back: Ints  # How far before a bracket its first child is.
    offsets: Ints
    repeats: Floats

    def take(self, sentences: Ints) -> "Listing":
        lengths = self.offsets[sentences + 1] - self.offsets[sentences]
        items = ranges(self.offsets[sentences], lengths)
        columns = self.value[items], self.size[items], self.back[items]
        return Listing(*columns, offsets_of(lengths), self.repeats[sentences])


class Filled(NamedTuple):
    report: Report
    scales: Values  # Per item.
    gradient: Values  # Two rows that add up to one of the sparse layout.
    word_entries: Ints  # The places in the leaf counts that belong to words,
    word_rules: Ints  # and their rules.


class ListedPlan:
    """Everything that does not depend on the weights."""

    def __init__(self, plan: SparsePlan) -> None:
        symbols, splits, table = plan.symbols, plan.splits, plan.symbols.table
        self.sparse = plan
        # A bracket is a word that any phrasal symbol may emit, which lookaheads must allow for.
        self.word_bit = splits.word_bit.copy()
        self.word_bit[np.setdiff1d(np.arange(symbols.phrasal), symbols.entry_symbol)] = -1

        pairs = splits.pair[plan.unary]
        parents, self.step_child = splits.pair_parent[pairs], splits.pair_last[pairs]
        component = components(parents, self.step_child, symbols.phrasal)
        self.on_cycle = np.unique(self.step_child[component[parents] == component[self.step_child]])

        lengths, count = table.lengths[splits.rule], symbols.count
        is_dense = 16 * len(lengths) >= count**2 * symbols.phrasal
        self.most_children, self.tensor_size, self.tensor_place = 0, 0, np.zeros(0, np.int64)
        if is_dense and lengths.max() <= 2 and not plan.empties.nullable.any():
            self.most_children = _FEW_SYMBOLS if symbols.phrasal < _FEW_SYMBOLS else 2**31
            left = np.where(lengths == 2, symbols.children[table.offsets[splits.rule]], count)
            row = left * count + splits.pair_last[splits.pair]
            self.tensor_place = row * padded(symbols.phrasal) + splits.pair_parent[splits.pair]
            self.tensor_size = (count + 1) * count * padded(symbols.phrasal)

    def seconds(self, listing: Listing) -> Floats:
        """A rough time for each sentence's inside pass."""
        size, symbols = listing.size.clip(min=0), self.sparse.symbols
        by_tensor = 1e-10 * symbols.count**2 * size**2 * (symbols.phrasal + size) / 2
        each = np.where(size <= self.most_children, by_tensor, self.sparse.seconds(size)) + 1e-7
        return np.add.reduceat(each, listing.offsets[:-1])


class ListedLayout:
    """The current weights, for listings whose brackets have no labels but the given symbols."""

    def __init__(self, plan: ListedPlan, sparse: SparseLayout, labels: Ints) -> None:
        self.plan, self.sparse, self.symbols = plan, sparse, sparse.symbols
        cyclic = np.intersect1d(labels, plan.on_cycle)
        self._closure_of = np.zeros(self.symbols.count, np.int64)
        self._closure_of[cyclic] = 1 + np.arange(len(cyclic))
        self._closures = self._closures_without(cyclic)
        self.flushes_weights = sparse.flushes_weights or any_flushed(self._closures.factor)
        self._tensors: dict[Range, Values] = {}

    def _closures_without(self, labels: Ints) -> Closure:
        """The whole closure, then for each label the one with no steps up from it."""
        sparse, plan = self.sparse, self.plan.sparse
        whole = sparse.arrays(Range.WIDE).closure if len(labels) else None
        if whole is None:
            return Closure(np.zeros(0, np.uint32), np.zeros(0, np.uint32), wide(np.zeros(0)))
        unary = in_range(sparse.split_weights[plan.unary], Range.WIDE)
        steps = products(unary, plan.leading[0], sparse.empty[plan.leading[1]])
        room = len(whole.target)
        every = Closure(*(np.zeros((len(labels) + 1) * room, each.dtype) for each in whole))
        for number, label in enumerate([-1, *labels.tolist()]):
            kept = steps.copy()
            kept[self.plan.step_child == label] = 0
            for column, part in zip(every, plan.steps.close(kept).closure, strict=True):
                column[number * room :][: len(part)] = part
        return every

    def _tensor(self, range_: Range) -> Values:
        if range_ not in self._tensors:
            weights = aligned_zeros(self.plan.tensor_size)
            if len(weights):
                weights[self.plan.tensor_place] = self.sparse.split_weights
            self._tensors[range_] = in_range(weights, range_)
        return self._tensors[range_]

    def _requests(self, listing: Listing, range_: Range, outside: bool) -> list[Request]:
        grammar, size = self.sparse.arrays(range_), listing.size
        by_tensor = size <= self.plan.most_children
        pitch, most = padded(grammar.symbols), int(size[by_tensor].max(initial=0))
        cells = most * (most + 1) // 2 * pitch
        beside = 2 * most * grammar.phrasal * padded(grammar.phrasal)
        lengths = self.plan.tensor_size * outside, cells, cells * outside, beside, beside * outside
        return [
            *((length, grammar.empty.dtype) for length in lengths),
            (grammar.symbols * pitch if self.plan.tensor_size else TILE, grammar.empty.dtype),
            *arrays.work_requests(grammar, int(size[~by_tensor].max(initial=1)), outside),
        ]

    def memory(self, listing: Listing, outside: bool) -> int:
        entries = 48 * self.symbols.phrasal * len(listing.size)
        return entries + bytes_for(self._requests(listing, Range.FLUSH, outside))

    def run(
        self, listing: Listing, shifts: Ints, range_: Range, outside: bool, stop: Bools
    ) -> Filled:
        """Run the kernel, with each word scaled by its power of two."""
        symbols, grammar = self.symbols, self.sparse.arrays(range_)
        value, size, dtype = listing.value, listing.size, grammar.empty.dtype
        is_word = size < 0
        is_labelled = ~is_word & (value != UNLABELLED)
        words, labels = value[is_word], symbols.of_nonterminal[value[is_labelled]]

        counts = np.where(is_labelled, 1, symbols.phrasal)
        counts[is_word] = symbols.entry_count[words]
        starts = offsets_of(counts)
        own = ranges(starts[:-1][is_word], counts[is_word])
        shared = ranges(symbols.entry_start[words], counts[is_word])
        emitters = np.arange(starts[-1]) - starts[row_of_each(counts)]
        emitters[own], emitters[starts[:-1][is_labelled]] = symbols.entry_symbol[shared], labels
        weights = np.zeros(starts[-1], dtype)
        weights[own] = grammar.lexicon.weight[shared]
        grammar = grammar._replace(
            pairs=grammar.pairs._replace(word_bit=self.plan.word_bit),
            closure=Closure(*(each.copy() for each in grammar.closure)),
            lexicon=Lexicon(indices(starts), indices(emitters), weights),
        )
        closures = self._closures._replace(factor=in_range(self._closures.factor, range_))
        closure_of = np.zeros(len(size), np.int64)
        closure_of[is_labelled] = self._closure_of[labels]
        closure_of[listing.offsets[1:] - 1] = 0

        places, count = np.arange(len(size)), len(listing.repeats)
        items = Items(places - listing.back, size, is_labelled, closure_of)
        scales, repeats = in_range(np.ldexp(1.0, shifts), range_), in_range(listing.repeats, range_)
        job = Job(places, listing.offsets, scales, repeats, outside, range_ is Range.ROUND_UP, stop)
        leaf_counts = np.zeros(starts[-1] * outside, dtype)
        report = Report(np.zeros(count, dtype), np.zeros(count, bool), starts, leaf_counts)
        # What the tensor gives is kept apart from what the rows do, as wide values do not add.
        gradient = np.zeros((2, len(self.sparse.gradient_weights)), dtype)
        requests = self._requests(listing, range_, outside)
        require_memory(bytes_for(requests), int(size.max()))
        with borrowed(requests) as memory:
            tensor = Tensor(self.plan.most_children, self._tensor(range_), *memory[:6])
            tensor.gradient[:] = 0
            run = kernel(listed_passes, "wide" if range_ is Range.WIDE else "plain")
            work = arrays.work_from(memory[6:])
            run(grammar, closures, tensor, items, job, work, report, gradient[0])
            if outside:
                gradient[1, : len(self.plan.tensor_place)] = tensor.gradient[self.plan.tensor_place]
        return Filled(report, scales, gradient, own, symbols.entry_rule[shared])
