"""A grammar of binary and lexical rules as the dense kernel's arrays, and its gradient back."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pcfgkit.engines.dense import arrays
from pcfgkit.engines.dense.passes import dense_passes
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.precision import Precision, any_flushed
from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Floats, Ints, indices
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import aligned_zeros, borrowed, bytes_for
from pcfgkit.simd.host import LANES
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values, padded


class DenseShape:
    """Whether the dense layout can take a grammar, and how large its arrays would be.

    Every rule must be binary or lexical, except that a start symbol that is never a child may
    have only unary rules, which then say where trees start.
    """

    def __init__(self, symbols: Symbols) -> None:
        table, rules = symbols.table, symbols.phrasal_rules
        start = symbols.nonterminal_of[0]
        is_root = symbols.parents(rules) == 0
        self.has_root = bool(
            np.count_nonzero(is_root) == np.count_nonzero(table.parents == start)
            and np.all(table.lengths[rules[is_root]] == 1)
            and not np.any(table.children == start)
        )
        self.roots, self.binary = rules[is_root & self.has_root], rules[~(is_root & self.has_root)]
        self.fits = len(self.binary) > 0 and bool(np.all(table.lengths[self.binary] == 2))
        self.phrasal, self.tags = symbols.phrasal - self.has_root, symbols.count - symbols.phrasal
        self.sizes = [*arrays.binary_sizes(self.tags, self.phrasal), self.tags + self.phrasal]


class DensePlan:
    """Where each rule's weight goes."""

    def __init__(self, symbols: Symbols, shape: DenseShape) -> None:
        self.symbols, self.shape = symbols, shape
        table, size, tags = symbols.table, shape.phrasal, shape.tags
        renumber = np.concatenate(
            [np.arange(symbols.phrasal) + tags - shape.has_root, np.arange(tags)]
        )
        parent = renumber[symbols.parents(shape.binary)] - tags
        left, right = (renumber[symbols.children[table.offsets[shape.binary] + i]] for i in (0, 1))
        sibling = np.where(left < tags, right, size + left)
        tag = np.where(left < tags, left, right)
        binary = np.where(
            (left >= tags) & (right >= tags),
            ((left - tags) * size + right - tags) * padded(size, LANES) + parent,
            shape.sizes[0] + (sibling * size + parent) * padded(tags, LANES) + tag,
        )
        self.root_at = sum(shape.sizes[:2])
        roots = self.root_at + renumber[symbols.children[table.offsets[shape.roots]]]
        self.rules = np.concatenate([shape.binary, shape.roots])
        self.slots = np.concatenate([binary, roots])
        self.entry_symbol = indices(renumber[symbols.entry_symbol])
        self.narrowest = 1 if np.any(symbols.entry_symbol < symbols.phrasal) else 2


class DenseLayout:
    """See `Layout`. It has no wide range; the sparse layout takes the sentences that need one."""

    gain_bits = 0.0

    def __init__(self, plan: DensePlan, grammar: Grammar, entry_weights: Floats) -> None:
        self.plan, self.symbols, shape = plan, plan.symbols, plan.shape
        self.flushes_weights = any_flushed(grammar.weights)
        self._weights = grammar.weights[plan.rules]
        flat = aligned_zeros(sum(shape.sizes))
        flat[plan.slots] = self._weights
        if not shape.has_root:
            flat[plan.root_at + shape.tags] = 1
        self.gradient_weights, self.largest_bits = flat, math.log2(flat.max(initial=1))
        self._arrays = arrays.DenseGrammar(
            shape.tags,
            shape.phrasal,
            plan.narrowest,
            arrays.slab_for(shape.phrasal),
            arrays.split_rules(flat, shape.sizes),
        )
        self._lexicon = plan.symbols.lexicon(plan.entry_symbol, entry_weights)

    def seconds(self, lengths: Ints) -> Floats:
        size, (per_span, per_word, _) = self.plan.shape.phrasal, self.plan.shape.sizes
        words = lengths.astype(np.float64) + 1
        return 1e-6 + 3e-11 * words * (per_word + words * (per_span / 2 + words * size**2 / 6))

    def job_size(self, wanted: int, length: int) -> int:
        return padded(wanted, LANES) if arrays.most_sentences(max(length, 1)) >= LANES else wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        gradient = 8 * sum(self.plan.shape.sizes) * outside
        return bytes_for(arrays.work_requests(self._arrays, sentences, length, outside)) + gradient

    def run(self, job: Job, report: Report, precision: Precision) -> Values:
        with self._filled(job, report) as (gradient, _):
            return gradient

    def peaks(self, job: Job, report: Report) -> list[float]:
        with self._filled(job, report) as (_, work):
            first, size = LANES + self._arrays.tags * work.pitch, self._arrays.phrasal * work.pitch
            return list(work.inside[first:][: work.length * size].reshape(-1, size).max(axis=1))

    @contextmanager
    def _filled(self, job: Job, report: Report) -> Iterator[tuple[Values, arrays.Work]]:
        grammar, length = self._arrays, int(job.offsets[1])
        requests = arrays.work_requests(grammar, len(report.totals), length, job.outside)
        sizes = [size * job.outside for size in self.plan.shape.sizes]
        gradient, run = aligned_zeros(sum(sizes)), kernel(dense_passes, "plain")
        with borrowed(requests) as memory:
            work = arrays.Work(0, 1, length, arrays.pitch_for(length), *memory)
            run(grammar, self._lexicon, job, work, report, arrays.split_rules(gradient, sizes))
            yield gradient, work

    def rule_counts(self, gradient: Values) -> Floats:
        counts = np.zeros(len(self.symbols.table))
        counts[self.plan.rules] = self._weights * gradient[self.plan.slots]
        return counts
