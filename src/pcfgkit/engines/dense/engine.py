"""The engine for grammars that have most of their binary rules."""

from functools import partial

import numpy as np

from pcfgkit.engines.base import FORESTS, NEED_OUTSIDE, Cost, Query, Result, Want
from pcfgkit.engines.charts import chart_prefixes, chart_sums, prepare, spans_for
from pcfgkit.engines.dense import sums
from pcfgkit.engines.dense.by_span import weights
from pcfgkit.engines.dense.by_span.forest import DenseForest
from pcfgkit.engines.dense.by_span.prefixes import left_corners, weigh_prefixes
from pcfgkit.engines.dense.plan import plan_of, unary_maxima, unary_sums
from pcfgkit.engines.leaves import entries_of, leaves_of
from pcfgkit.engines.precision import Precision, any_flushed
from pcfgkit.model.arrays import Bools
from pcfgkit.model.batch import Batch
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import bears
from pcfgkit.runtime.scratch import bytes_for
from pcfgkit.simd.arithmetic import PLAIN, WIDE

_BY_MAXIMA = Want.BEST_TREE | Want.BEST_FOREST
_BY_SPAN = Want.BEST_TREE | FORESTS | Want.PREFIXES
_DECLINED = Want.SPAN_INSIDES | Want.SPAN_OUTSIDES | Want.STATES
# Binary rules. With fewer the sparse kernel is as quick on long sentences, or a sentence at a time.
_FEWEST_RULES, _FEWEST_RULES_BY_SPAN = 20, 200
# How much longer the sparse kernel takes over a bracket than this one would.
_SPARSE_SLOWDOWN = 8


class DenseEngine:
    """It leaves unary cycles that diverge to the sparse engine, which knows if they matter."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar, self._plan = grammar, plan_of(grammar.table, grammar.start_index)

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        """The grammar's arrays are not made yet, since they are huge if it is far from full."""
        plan, want, lengths = self._plan, query.want, batch.lengths
        if not (plan.fits and (query.insist or self._pays(batch, want))):
            return None
        if want & _DECLINED or not self._takes(batch) or self._diverges(want):
            return None
        by_span, outside = bool(want & _BY_SPAN), bool(want & NEED_OUTSIDE)
        dtype = WIDE if Want.SUMMED_FOREST in want else PLAIN

        def memory(start: int, end: int) -> int:
            if by_span:
                return bytes_for(
                    weights.chart_requests(plan.phrasal, plan.size, int(lengths[start]), dtype)
                )
            return sums.sums_of(self._grammar, plan).memory(
                end - start, int(lengths[start]), outside
            )

        if by_span:
            return Cost(weights.seconds(plan, lengths), memory)
        # Made here, since each thread that found it missing would make a large copy of its own.
        entries_of(self._grammar, plan.symbols).lexicon(Precision.FLUSH)
        return Cost(sums.seconds(plan, lengths), memory, sums.job_size, is_wide=False)

    def _pays(self, batch: Batch, want: Want) -> bool:
        plan, by_span = self._plan, want & _BY_SPAN
        fewest = _FEWEST_RULES_BY_SPAN if by_span else _FEWEST_RULES
        if not (plan.is_full and len(plan.binary) > fewest):
            return False
        if not (batch.brackets and batch.requires_nodes):
            return True
        # The sparse engine takes a bracket at a time, which is quickest if they are all alike.
        seconds, lengths = partial((weights if by_span else sums).seconds, plan), batch.lengths
        parts = np.diff(batch.brackets.offsets) + 1
        by_bracket = parts @ seconds((lengths + parts - 1) / parts)
        return bool(seconds(lengths).sum() < _SPARSE_SLOWDOWN * by_bracket)

    def _takes(self, batch: Batch) -> bool:
        """A span's weight is a factor on its cell only if every symbol there is a node."""
        if batch.has_wide_edges or batch.labels:
            return False
        if batch.spans is batch.brackets is None:
            return True
        if batch.brackets and batch.requires_nodes and self._plan.nodes < self._plan.size:
            brackets = batch.brackets.values  # A word of a longer rule would not meet its own.
            if np.any(brackets["end"] == brackets["start"] + 1):
                return False
        return bool(bears(self._grammar.table, None).all())

    def _diverges(self, want: Want) -> bool:
        grammar, plan = self._grammar, self._plan
        if want & _BY_MAXIMA:
            return bool(len(plan.unary) and unary_maxima(grammar, plan)[1].any())
        if unary_sums(grammar, plan).diverges.any():
            return True
        return Want.PREFIXES in want and bool(left_corners(grammar, plan).diverges.any())

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        grammar, plan, want = self._grammar, self._plan, query.want
        if batch.requires_nodes:
            # A binary tree has a node on each span that none of its own cross.
            batch = batch._replace(non_crossing=True)
        leaves = leaves_of(grammar, plan.symbols, batch)
        if want & (_BY_MAXIMA | FORESTS):
            precision = Precision.BEST if want & _BY_MAXIMA else Precision.WIDE
            own = weights.weights_of(grammar, plan, precision)
            job = prepare(leaves, batch.repeats, precision, False, stop).job
            spans = spans_for(plan.symbols, batch, query, precision)
            if Want.BEST_TREE in want:
                choices = own.choices._replace(entry_codes=leaves.entry_codes())
                return leaves.trees(weights.best_trees(own.arrays, choices, job, spans), stop)
            forest = DenseForest(own, leaves, job, spans)
            return Result(np.array([forest.log_weight]), forests=[forest])
        kernel = sums.sums_of(grammar, plan)
        if Want.PREFIXES in want:
            weigh = partial(weigh_prefixes, grammar, plan, precision)
            flushes = kernel.flushes_weights or any_flushed(
                left_corners(grammar, plan).closure.factor
            )
            return chart_prefixes(kernel, leaves, precision, stop, weigh, flushes)
        logs = np.zeros(len(batch.repeats) * (Want.ENTROPY in want))
        more = {"has_gradient": Want.RULE_COUNTS in want, "expected_logs": logs}
        result = chart_sums(grammar, kernel, leaves, batch, query, precision, stop, **more)
        if len(logs):
            with np.errstate(all="ignore"):  # What is out of range becomes NaN, and is redone.
                entropies = np.where(
                    np.isinf(logs), np.nan, result.log_probs - logs / batch.repeats
                )
            result.entropies = np.where(result.log_probs == -np.inf, 0, entropies).tolist()
        return result
