"""Any grammar as the sparse kernel's arrays in log weights, with maxima in place of sums."""

from itertools import pairwise

import numpy as np

from pcfgkit.analysis.divergence import refuse_gains
from pcfgkit.analysis.usage import usage
from pcfgkit.engines.base import WORD, Result, check_size
from pcfgkit.engines.job import Found, Job, Spans
from pcfgkit.engines.leaves import Leaves
from pcfgkit.engines.precision import logs_of
from pcfgkit.engines.sparse import arrays
from pcfgkit.engines.sparse.arrays import Parts, work_for
from pcfgkit.engines.sparse.backtrace import Choices, Walk, best_trees
from pcfgkit.engines.sparse.parts import with_own_gates
from pcfgkit.engines.sparse.plan import SparsePlan, plan_of
from pcfgkit.model.arrays import Bools, Floats, Ints, grouped, offsets_of, sum_by
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import kernel


def log_weights(grammar: Grammar) -> Floats:
    return logs_of(grammar.weights)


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
        empty_rules,
        table.offsets[empty_rules],
        table.offsets[empty_rules + 1],
    )


class SparseBest:
    """Refuses a grammar in which a cycle gains weight, since no tree is then the best."""

    def __init__(self, plan: SparsePlan, grammar: Grammar) -> None:
        self.plan, self.symbols = plan, plan.symbols
        logs = log_weights(grammar)
        if self._refresh(logs).any():
            logs[~usage(grammar).used[grammar.table.parents]] = -np.inf
            refuse_gains(grammar, self._refresh(logs))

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
        self.step_weights = (splits[plan.unary] + leading).view(BEST)
        closure, rising[phrasal] = plan.steps.close_best(self.step_weights["log"])
        self.arrays = arrays.SparseGrammar(
            symbols.phrasal,
            symbols.count,
            plan.trie._replace(rule_weight=splits.view(BEST)),
            plan.pairs,
            closure,
            empty[phrasal].view(BEST),
            prune=True,
        )
        self.choices = choices_of(plan, splits, empty_rules[phrasal])
        return rising

    def best_trees(
        self, leaves: Leaves, job: Job, parts: Parts, spans: Spans, every_prefix: bool
    ) -> Result:
        size, widest = self.symbols.phrasal, int(self.symbols.table.lengths.max())
        room = 8 * (len(job.tokens) + len(parts.token)) + widest + 64
        room += 4 * int(np.square(np.diff(job.offsets)).sum()) if every_prefix else 0
        grammar, run = with_own_gates(self.arrays, parts), kernel(best_trees, "best")
        with work_for(grammar, job) as work:
            while True:
                walk = Walk(
                    stack=np.empty(3 * room, np.int64),
                    rows=np.empty((widest + 1) * len(work.positions)),
                    loss=np.full(size, np.inf),
                    via=np.zeros(size, np.int64),
                    onward=np.zeros(2 * size, np.int64),
                    reached=np.zeros(size, np.int64),
                    is_done=np.zeros(size, np.int64),
                    borders=np.zeros(widest + 1, np.int64),
                    chosen=np.empty_like(job.tokens),
                    entry_codes=leaves.entry_codes(),
                )
                codes, ends = np.empty(room, np.int64), np.zeros_like(parts.token)
                found = Found(np.zeros(len(job.repeats)), codes, ends)
                if run(grammar, self.choices, job, parts, spans, work, walk, found, every_prefix):
                    break
                check_size(room - int(ends.max()))
                room *= 4
        result = leaves.trees(found, job.stop)
        if leaves.parts and not job.stop[0]:
            own = pairwise(parts.first.tolist())
            result.trees = [_spliced(result.trees[start:end]) for start, end in own]
        return result


def _spliced(trees: list[Ints]) -> Ints:
    """One tree from those of a sentence's parts, in which `WORD` stands for the next of them."""
    unread, codes = (iter(each.tolist()) for each in trees), []
    path = [next(unread)]
    while path:
        code = next(path[-1], None)
        if code is None:
            path.pop()
        elif code == WORD:
            path.append(next(unread))
        else:
            codes.append(code)
    return np.array(codes, np.int64)


@per_grammar
def best_of(grammar: Grammar, all_phrasal: bool) -> SparseBest:
    return SparseBest(plan_of(grammar.table, grammar.start_index, all_phrasal), grammar)
