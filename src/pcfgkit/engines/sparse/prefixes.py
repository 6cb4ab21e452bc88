"""Any grammar as the arrays of `prefix_passes`."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.empties import name_some
from pcfgkit.analysis.graphs import spread
from pcfgkit.analysis.masses import finite_masses
from pcfgkit.analysis.unary import UnarySteps
from pcfgkit.analysis.usage import usage
from pcfgkit.engines.base import Result
from pcfgkit.engines.charts import prefix_result, prepare, token_shifts
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.leaves import Leaves
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.engines.sparse.arrays import row_pitch, work_from, work_requests
from pcfgkit.engines.sparse.prefix_passes import Forward, Predictor, prefix_passes
from pcfgkit.engines.sparse.sums import sums_of
from pcfgkit.engines.symbols import Symbols
from pcfgkit.errors import DivergenceError
from pcfgkit.model.arrays import Bools, Ints, grouped, indices, offsets_of
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import Request, borrowed, bytes_for
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import TILE, Values
from pcfgkit.simd.wide import times, wide, wide_sum_by


class _Beginnings(NamedTuple):
    """A trie of the phrasal rules, breadth first. Each symbol is the root of its own rules."""

    parent: Ints
    symbol: Ints
    levels: list[slice]
    node_of_rule: Ints


def _beginnings(symbols: Symbols) -> _Beginnings:
    rules, count = symbols.phrasal_rules, symbols.count
    starts, lengths = symbols.table.offsets[rules], symbols.table.lengths[rules]
    node, keys, ends = symbols.parents(rules), [np.arange(count) * (count + 1)], [0, count]
    growing = np.arange(len(rules))
    for depth in range(lengths.max(initial=0)):
        growing = growing[lengths[growing] > depth]
        children = symbols.children[starts[growing] + depth]
        level, place = np.unique(node[growing] * count + children, return_inverse=True)
        node[growing] = ends[-1] + place
        keys.append(level)
        ends.append(ends[-1] + len(level))
    parent, symbol = np.divmod(np.concatenate(keys), count)
    return _Beginnings(parent, symbol, [slice(*pair) for pair in pairwise(ends)], node)


def _weights_after(trie: _Beginnings, rule_weights: Values, mass: Values) -> Values:
    """Per node, the sum over its rules of their weight times the masses of the children to come."""
    after = wide_sum_by(trie.node_of_rule, rule_weights, len(trie.parent))
    for level, above in pairwise(reversed(trie.levels[1:])):
        size = above.stop - above.start
        groups = np.concatenate([np.arange(size), trie.parent[level] - above.start])
        terms = np.concatenate([after[above], times(after[level], mass[trie.symbol[level]])])
        after[above] = wide_sum_by(groups, terms, size)
    return after


def _weights_before(trie: _Beginnings, empty: Values) -> tuple[Ints, Values]:
    """Per node, its root, and the weight with which the children before its own derive nothing."""
    root, before = trie.parent.copy(), wide(np.ones(len(trie.parent)))
    for level in trie.levels[2:]:
        parents = trie.parent[level]
        root[level] = root[parents]
        before[level] = times(before[parents], empty[trie.symbol[parents]])
    return root, before


def _steps(target: Ints, source: Ints, factor: Values) -> Closure:
    is_live = factor["mantissa"] > 0
    return Closure(indices(target[is_live]), indices(source[is_live]), factor[is_live])


def _joined(*parts: Closure) -> Closure:
    return Closure(*map(np.concatenate, zip(*parts, strict=True)))


class SparsePrefixes:
    """Refuses a grammar whose total mass is infinite."""

    def __init__(self, grammar: Grammar) -> None:
        mass = finite_masses(grammar, "prefix probabilities")
        self.total_mass = mass[[grammar.start_index]]
        self.sparse = sums_of(grammar, False)
        self.symbols = self.sparse.symbols
        use = usage(grammar)
        empty = times(self.sparse.empty, wide(use.used * 1.0))
        predictor = self._predictor(
            self._per_symbol(mass, 1.0),
            self._per_symbol(empty, 0.0),
            self._per_symbol(wide((use.used & use.emits) * 1.0), 1.0),
        )
        self.flushes_weights = self.sparse.flushes_weights or any(
            map(any_flushed, (predictor.edge_factor, predictor.steps.factor))
        )
        self._predictors = {Precision.WIDE: predictor}

    def _per_symbol(self, per_nonterminal: Values, for_words: float) -> Values:
        words = wide(np.full(self.symbols.count - len(per_nonterminal), for_words))
        return np.concatenate([per_nonterminal[self.symbols.nonterminal_of], words])

    def _predictor(self, mass: Values, empty: Values, emits: Values) -> Predictor:
        count, trie = self.symbols.count, _beginnings(self.symbols)
        parent, symbol = trie.parent, trie.symbol
        rule_weights = wide(self.sparse.grammar.weights[self.symbols.phrasal_rules])
        # A symbol with no words begins no prefix, and its left corners need not converge.
        after = times(_weights_after(trie, rule_weights, mass), emits[symbol])
        root, before = _weights_before(trie, empty)

        # Only a node with children has to be remembered until its symbol is complete.
        nodes = np.arange(count, len(parent))
        later = nodes[parent[nodes] >= count]
        waiting = np.unique(parent[later])
        order, waiting_start = grouped(symbol[waiting], count)
        slot = np.full(len(parent), -1)
        slot[waiting[order]] = count + np.arange(len(waiting))
        width = (count + len(waiting) + 2 * TILE) & -TILE

        # Edges out of a node begin each child's symbol, and wait for it. They are in trie order.
        onward = later[slot[later] >= 0]
        source = np.concatenate([parent[later], parent[onward]])
        target = np.concatenate([symbol[later], slot[onward]])
        factor = np.concatenate([after[later], wide(np.ones(len(onward)))])
        order = np.argsort(source, kind="stable")
        source, target, factor = source[order], target[order], factor[order]
        corners = _steps(symbol[nodes], root[nodes], times(before, after)[nodes])
        steps = _joined(
            _steps(target, slot[source], times(factor, empty[symbol[source]])),
            self._left_corners(corners),
            _steps(slot[waiting], root[waiting], before[waiting]),
        )
        slot_source = np.zeros(width, np.uint32)
        slot_source[slot[onward]] = slot[parent[onward]]
        later = later[np.lexsort((slot[parent[later]], symbol[later]))]
        edges = _steps(symbol[later], slot[parent[later]], after[later])
        return Predictor(
            width,
            indices(count + waiting_start),
            slot_source,
            indices(offsets_of(np.bincount(edges.target, minlength=count))),
            edges.source,
            edges.factor,
            self._first_bits(corners, empty),
            steps,
        )

    def _first_bits(self, corners: Closure, empty: Values) -> Ints:
        bits, emitters = np.zeros(self.symbols.count, np.int64), self.symbols.entry_symbol
        bits[emitters] = 1 << (emitters & 63)
        bits = spread(corners.target.astype(np.int64), corners.source.astype(np.int64), bits)
        # Whatever the word, a symbol that can be empty passes its slots on.
        return np.where(empty["mantissa"] > 0, -1, bits)

    def _left_corners(self, corners: Closure) -> Closure:
        ends = corners.target.astype(np.int64), corners.source.astype(np.int64)
        closed = UnarySteps(*ends, self.symbols.count).close(corners.factor)
        diverges: Bools = closed.diverges[self.symbols.of_nonterminal]
        if diverges.any():
            raise DivergenceError(
                f"the left recursion through {name_some(self.symbols.table, diverges)} weighs 1 "
                "to within rounding, so its sum diverges; lower those rules' weights"
            )
        return closed.closure

    def predictor(self, precision: Precision) -> Predictor:
        if precision not in self._predictors:
            exact = self._predictors[Precision.WIDE]
            self._predictors[precision] = exact._replace(
                edge_factor=in_precision(exact.edge_factor, precision),
                steps=exact.steps._replace(factor=in_precision(exact.steps.factor, precision)),
            )
        return self._predictors[precision]

    def requests(self, length: int, precision: Precision) -> list[Request]:
        """Room for the forward rows, one more row, and then the sparse kernel's work."""
        grammar, width = self.sparse.arrays(precision), self.predictor(precision).width
        rows = [(size * width, grammar.empty.dtype) for size in (length + 1, 1)]
        return [*rows, *work_requests(grammar, length, False)]

    def advance(
        self,
        precision: Precision,
        memory: list[Values],
        capacity: int,
        resume: Ints | None,
        job: Job,
        report: Report,
        kept: tuple[Ints, Values] | None = None,
    ) -> Values:
        """Run the kernel in `requests(capacity, precision)`. Gives each token's prefix weight.

        With `resume`, the job's one sentence continues what is in memory, and can be continued too.
        """
        rows, done, *work = memory
        state = np.zeros(2, np.int64) if resume is None else resume
        prefixes = np.zeros_like(job.scales)
        outputs = prefixes, *(kept or (state[:0], prefixes[:0]))
        forward = Forward(rows, done, row_pitch(capacity), state, resume is not None, *outputs)
        arrays = self.sparse.arrays(precision), self.predictor(precision)
        kernel(prefix_passes, precision.variant)(*arrays, job, work_from(work), forward, report)
        return prefixes

    def prefixes(
        self,
        precision: Precision,
        job: Job,
        report: Report,
        kept: tuple[Ints, Values] | None = None,
    ) -> Values:
        longest = int(job.offsets[1])
        requests = self.requests(longest, precision)
        require_memory(bytes_for(requests), longest)
        with borrowed(requests) as memory:
            return self.advance(precision, memory, longest, None, job, report, kept)

    def forward_weights(
        self, leaves: Leaves, symbols: Ints, precision: Precision, stop: Bools
    ) -> Result:
        """What `Query.forward` asks for."""
        offsets, count, is_wide = (
            leaves.offsets,
            len(leaves.offsets) - 1,
            precision is Precision.WIDE,
        )
        shifts = None if is_wide else token_shifts(self.sparse, leaves, stop)
        job, report, shifts = prepare(leaves, np.ones(count), precision, False, stop, shifts)
        weights = np.zeros((len(shifts) + count, len(symbols)), job.scales.dtype)
        self.prefixes(precision, job, report, (symbols, weights.ravel()))
        scale, ends = offsets_of(np.insert(shifts, offsets[1:], 0)), offsets + np.arange(count + 1)
        powers = scale[ends[:-1]].repeat(np.diff(ends)) - scale[:-1]
        logs = in_precision(weights, Precision.BEST)["log"] + math.log(2) * powers[:, None]
        flushes = self.flushes_weights or leaves.entries.flushes_weights
        result = prefix_result(logs, offsets, report.underflowed | flushes)
        result.log_probs = result.log_probs[:, symbols.argmax()]
        return result


@per_grammar
def prefixes_of(grammar: Grammar) -> SparsePrefixes:
    return SparsePrefixes(grammar)
