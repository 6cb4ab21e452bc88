"""Any grammar as the sparse kernel's arrays in log weights, with maxima in place of sums."""

from typing import Protocol

import numpy as np

from pcfgkit.analysis.empties import name_some
from pcfgkit.analysis.usage import usage
from pcfgkit.engines.base import Costs
from pcfgkit.engines.job import Job
from pcfgkit.engines.sparse import arrays
from pcfgkit.engines.sparse.backtrace import WORD, Choices, Found, Walk, best_trees
from pcfgkit.engines.sparse.plan import SparsePlan
from pcfgkit.errors import DivergenceError, LimitError
from pcfgkit.model.arrays import Bools, Floats, Ints, grouped, offsets_of, sum_by
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import borrowed, bytes_for
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import kernel

MOST_NODES = 1_000_000
"""In one tree. Empty rules can make a tree exponentially larger than its grammar."""


class Decoder(Costs, Protocol):
    def best_trees(self, job: Job) -> Found:
        """The heaviest tree of each sentence of a `best_job`."""


def best_job(tokens: Ints, offsets: Ints, stop: Bools) -> Job:
    ones = np.zeros(len(tokens), BEST)
    return Job(tokens, offsets, ones, ones, False, False, stop)


def check_size(nodes: int) -> None:
    if nodes > MOST_NODES:
        raise LimitError(
            f"a tree has more than {MOST_NODES:,} nodes; "
            "look for empty rules or unary cycles that multiply nodes without adding words"
        )


def log_weights(grammar: Grammar) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(grammar.weights)


def choices_of(plan: SparsePlan, split_logs: Floats, empty_rules: Ints) -> Choices:
    symbols, splits, table = plan.symbols, plan.splits, plan.symbols.table
    pairs, pair_start = grouped(splits.pair_parent, symbols.phrasal)
    return Choices(
        pair_start,
        pairs,
        offsets_of(np.bincount(splits.pair)),
        np.lexsort((-split_logs, splits.pair)),
        splits.rule,
        table.offsets[splits.rule],
        splits.last_entry,
        table.offsets[splits.rule + 1],
        symbols.children,
        np.where(symbols.entry_rule < len(table), symbols.entry_rule, WORD),
        empty_rules,
        table.offsets[empty_rules],
        table.offsets[empty_rules + 1],
    )


class BestLayout:
    """Refuses a grammar in which a cycle gains weight, since no tree is then the best."""

    def __init__(self, plan: SparsePlan, grammar: Grammar) -> None:
        self.plan, self.symbols = plan, plan.symbols
        logs = log_weights(grammar)
        if self._refresh(logs).any():
            logs[~usage(grammar).used[grammar.table.parents]] = -np.inf
            if (rising := self._refresh(logs)).any():
                raise DivergenceError(
                    f"{name_some(grammar.table, rising)} can gain weight without end through unary "
                    "or empty rules, so no tree is the best; lower those rules' weights, or "
                    "normalise the grammar (--normalize)"
                )

    def _refresh(self, logs: Floats) -> Bools:
        """Set the arrays. Returns the nonterminals that gain weight without end."""
        plan, symbols = self.plan, self.symbols
        phrasal = symbols.nonterminal_of[: symbols.phrasal]
        empty, empty_rules, rising = plan.empties.best(logs)
        if rising.any():
            return rising
        splits = logs[plan.splits.rule]
        splits += sum_by(plan.trailing[0], empty[plan.trailing[1]], len(splits))
        leading = sum_by(plan.leading[0], empty[plan.leading[1]], len(plan.unary))
        closure, rising[phrasal] = plan.steps.close_best(splits[plan.unary] + leading)
        entries = np.append(logs, 0.0)[symbols.entry_rule]
        self.arrays = arrays.SparseGrammar(
            symbols.phrasal,
            symbols.count,
            plan.trie._replace(rule_weight=splits.view(BEST)),
            plan.pairs,
            closure,
            empty[phrasal].view(BEST),
            symbols.lexicon(plan.entry_symbol, entries.view(BEST)),
            prune=True,
        )
        self.choices = choices_of(plan, splits, empty_rules[phrasal])
        return rising

    def seconds(self, lengths: Ints) -> Floats:
        return self.plan.seconds(lengths)

    def job_size(self, wanted: int, length: int) -> int:
        return wanted

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        return bytes_for(arrays.work_requests(self.arrays, length, False))

    def best_trees(self, job: Job) -> Found:
        length, count, size = int(job.offsets[1]), len(job.offsets) - 1, self.symbols.phrasal
        widest = int(self.symbols.table.lengths.max())
        room = 8 * (len(job.tokens) + count) + widest + 64
        with borrowed(arrays.work_requests(self.arrays, length, False)) as memory:
            work = arrays.work_from(memory)
            while True:
                walk = Walk(
                    np.empty(3 * room, np.int64),
                    np.empty((widest + 1) * arrays.row_pitch(length)),
                    np.full(size, np.inf),
                    *(np.zeros(n, np.int64) for n in (size, 2 * size, size, size, widest + 1)),
                )
                found = Found(np.zeros(count), np.empty(room, np.int64), np.zeros(count, np.int64))
                if kernel(best_trees, "best")(self.arrays, self.choices, job, work, walk, found):
                    return found
                check_size(room - int(found.ends.max()))
                room *= 4
