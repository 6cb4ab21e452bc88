"""A grammar of binary and lexical rules as the table of `kernels.dense_best`."""

import numpy as np

from pcfgkit.compile.best import log_weights
from pcfgkit.compile.dense import DenseShape
from pcfgkit.compile.symbols import Symbols, indices
from pcfgkit.kernels.arithmetic import BEST
from pcfgkit.kernels.batch import Job
from pcfgkit.kernels.dense_best import SPANS, Cells, Table, dense_best_trees
from pcfgkit.kernels.jit import kernel
from pcfgkit.kernels.packs import padded
from pcfgkit.kernels.scratch import Request, aligned_zeros, borrowed, bytes_for
from pcfgkit.kernels.sparse.backtrace import WORD, Found
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.grammar import Grammar


class DenseBestLayout:
    def __init__(self, symbols: Symbols, shape: DenseShape, grammar: Grammar) -> None:
        table, logs, size = symbols.table, log_weights(grammar), shape.phrasal + shape.tags

        def child(rules: Ints, place: int) -> Ints:
            children: Ints = symbols.children[table.offsets[rules] + place]
            return children - shape.has_root

        pairs = child(shape.binary, 0) * size + child(shape.binary, 1)
        places = pairs * padded(shape.phrasal) + symbols.parents(shape.binary) - shape.has_root
        weights = aligned_zeros(size * size * padded(shape.phrasal))
        weights[:] = -np.inf
        rules = np.zeros(len(weights), np.int64)
        weights[places], rules[places] = logs[shape.binary], shape.binary
        root_weights, root_rules = np.full(size, -np.inf), np.full(size, WORD)
        root_weights[child(shape.roots, 0)] = logs[shape.roots]
        root_rules[child(shape.roots, 0)] = shape.roots
        if not shape.has_root:
            root_weights[0] = 0
        entries = np.append(logs, 0.0)[symbols.entry_rule].view(BEST)
        self._table = Table(
            shape.phrasal,
            size,
            weights.view(BEST),
            rules,
            root_weights.view(BEST),
            root_rules,
            symbols.lexicon(indices(symbols.entry_symbol - shape.has_root), entries),
            np.where(symbols.entry_rule < len(table), symbols.entry_rule, WORD),
        )

    def seconds(self, lengths: Ints) -> Floats:
        phrasal, words = self._table.phrasal, lengths + 1.0
        per_word = self._table.symbols**2 + words * phrasal * (phrasal / 2 + words / 6)
        return 1e-6 + 6e-11 * padded(phrasal) * words * per_word

    def job_size(self, wanted: int, length: int) -> int:
        return wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        return bytes_for(self._requests(length))

    def _requests(self, length: int) -> list[Request]:
        """The arrays of `Cells`."""
        phrasal, symbols = self._table.phrasal, self._table.symbols
        spans = length * (length + 1) // 2 * padded(symbols)
        rows = length * symbols, length * phrasal, SPANS * phrasal
        sizes = spans, *(each * padded(phrasal) for each in rows)
        return [*((size, BEST) for size in sizes), (3 * length, np.dtype(np.int64))]

    def best_trees(self, job: Job) -> Found:
        count, rules = len(job.offsets) - 1, np.empty(3 * len(job.tokens), np.int64)
        found = Found(np.zeros(count), rules, np.zeros(count, np.int64))
        with borrowed(self._requests(int(job.offsets[1]))) as memory:
            kernel(dense_best_trees, "best")(self._table, job, Cells(*memory), found)
        return found
