"""The engine that takes any grammar and any batch."""

from functools import partial

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.engines.base import FORESTS, NEED_OUTSIDE, Cost, Engine, Query, Result, Want
from pcfgkit.engines.charts import (
    chart_prefixes,
    chart_sums,
    entropies_by_counts,
    prepare,
    spans_for,
)
from pcfgkit.engines.leaves import Leaves, leaves_of
from pcfgkit.engines.precision import Precision
from pcfgkit.engines.rewritten import Rewritten
from pcfgkit.engines.sparse.arrays import Parts, SparseGrammar, work_requests
from pcfgkit.engines.sparse.best import SparseBest, best_of, choices_of, log_weights
from pcfgkit.engines.sparse.forest import Filled, SparseForest
from pcfgkit.engines.sparse.parts import nested, outline_of, whole_sentences
from pcfgkit.engines.sparse.prefixes import prefixes_of
from pcfgkit.engines.sparse.rewritings import with_gates, with_twins
from pcfgkit.engines.sparse.sums import SparseSums, sums_of
from pcfgkit.model.arrays import Bools, Ints
from pcfgkit.model.batch import ANY, Batch
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import bears, node_label
from pcfgkit.model.rewriting import rewritten, with_tagged_words
from pcfgkit.runtime.scratch import bytes_for

_BY_MAXIMA = Want.BEST_TREE | Want.BEST_FOREST


class SparseEngine:
    """`gates` and `twins` are those of `rewritings`, if the grammar is one of them."""

    def __init__(
        self, grammar: Grammar, gates: Ints | None = None, twins: Ints | None = None
    ) -> None:
        self._grammar, self._gates, self._twins = grammar, gates, twins

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        if Want.STATES in query.want:
            return None
        if Want.PREFIXES in query.want:
            prefixes, lengths = prefixes_of(self._grammar), batch.lengths
            return Cost(
                prefixes.sparse.plan.seconds(lengths),
                lambda start, _: bytes_for(prefixes.requests(int(lengths[start]), Precision.FLUSH)),
            )
        if inner := self._rewritten(batch):
            return inner.cost(batch, query)
        weights = self._weights(batch, query)
        lengths = widest = batch.lengths
        seconds, entry_bytes = weights.plan.seconds(lengths), 0 * lengths
        if batch.brackets and batch.requires_nodes and len(lengths):
            first, (offsets, _), *_ = outline_of(batch, batch.brackets)
            widest = np.maximum.reduceat(np.diff(offsets), first[:-1])
            seconds = np.add.reduceat(1.5 * weights.plan.seconds(np.diff(offsets)), first[:-1])
            entry_bytes = 80 * weights.symbols.phrasal * np.diff(first)
        arrays = _arrays(weights, Precision.WIDE if query.wide else Precision.FLUSH)

        def memory(start: int, end: int) -> int:
            length, outside = int(widest[start:end].max()), bool(query.want & NEED_OUTSIDE)
            return bytes_for(work_requests(arrays, length, outside)) + int(
                entry_bytes[start:end].sum()
            )

        return Cost(seconds, memory)

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        grammar, want = self._grammar, query.want
        if Want.PREFIXES in want:
            own = prefixes_of(grammar)
            leaves, weigh = leaves_of(grammar, own.symbols, batch), partial(own.prefixes, precision)
            if query.forward is not None:
                return own.forward_weights(leaves, query.forward, precision, stop)
            return chart_prefixes(own.sparse, leaves, precision, stop, weigh, own.flushes_weights)
        if inner := self._rewritten(batch):
            return inner.run(batch, query, precision, stop)
        if Want.ENTROPY in want:
            return entropies_by_counts(self, grammar, batch, precision, stop, self._gates)
        weights = self._weights(batch, query)
        if want & (_BY_MAXIMA | FORESTS):
            precision = Precision.BEST if want & _BY_MAXIMA else Precision.WIDE
        elif Want.SPAN_INSIDES in want and batch.requires_nodes:
            precision = Precision.WIDE  # In float64 a bracket has a scale that no position holds.
        leaves, parts = self._parts(weights, batch, precision)
        if isinstance(weights, SparseSums) and not want & FORESTS:
            return chart_sums(grammar, weights, leaves, batch, query, precision, stop, parts=parts)
        job = prepare(leaves, batch.repeats, precision, False, stop).job
        spans, plan = spans_for(weights.symbols, batch, query, precision), weights.plan
        if isinstance(weights, SparseSums):
            choices = choices_of(plan, np.zeros(len(plan.splits.rule)), np.zeros(0, np.int64))
        elif want & FORESTS:
            choices = weights.choices
        else:
            return weights.best_trees(leaves, job, parts, spans, query.every_prefix)
        arrays, logs = _arrays(weights, precision), log_weights(grammar)
        forest = SparseForest(Filled(plan, arrays, choices, logs, leaves, job, parts, spans))
        return Result(np.array([forest.log_weight]), forests=[forest])

    def _weights(self, batch: Batch, query: Query) -> SparseSums | SparseBest:
        """A tag covers one word and is in no closure. Where that will not do, all are phrasal."""
        all_phrasal = (
            Want.SPAN_OUTSIDES in query.want
            or batch.has_wide_edges
            or (batch.requires_nodes and bool(batch.labels))
            or _weighs_one_word(batch)
        )
        return (best_of if query.want & _BY_MAXIMA else sums_of)(self._grammar, all_phrasal)

    def _rewritten(self, batch: Batch) -> Engine | None:
        """The engine of another grammar, if this batch needs one."""
        if batch.is_plain:
            return None
        table, start, gates, twins = self._grammar.table, self._grammar.start_index, None, None
        if batch.has_wide_edges and np.any(
            table.lengths[table.rule_of_child[table.children < 0]] > 1
        ):
            rewriting = with_tagged_words(table, start)
        elif batch.weighs_spans and self._gates is None:
            on_tags = batch.has_wide_edges or _weighs_one_word(batch)
            rewriting, gates = with_gates(table, start, batch.span_labels, on_tags)
        elif self._twins is None and (labels := _repeated_labels(batch)):
            rewriting, twins = with_twins(table, start, labels)
        else:
            return None
        inner = SparseEngine(rewritten(self._grammar, rewriting), gates, twins)
        return Rewritten(self._grammar, rewriting, inner)

    def _parts(
        self, weights: SparseSums | SparseBest, batch: Batch, precision: Precision
    ) -> tuple[Leaves, Parts]:
        symbols, grammar = weights.symbols, self._grammar
        leaves = leaves_of(grammar, symbols, batch)
        if not (batch.brackets and batch.requires_nodes):
            parts = whole_sentences(len(batch.repeats), precision)
            if self._gates is None:
                return leaves, parts
            gate = symbols.spread(self._gates)[: symbols.phrasal]
            steps = np.flatnonzero(gate[_arrays(weights, precision).closure.target] >= 0)
            return leaves, parts._replace(gate=gate, gate_steps=steps)
        names, twin = batch.span_labels, None
        is_node = np.ones(symbols.phrasal, bool)
        if self._twins is not None:
            twin = symbols.spread(np.append(symbols.of_nonterminal, -1)[self._twins])
            is_node[twin[twin >= 0]] = False

        def meeting(label: int) -> Bools:
            return (
                bears(grammar.table, names[label])[symbols.nonterminal_of[: len(is_node)]] & is_node
            )

        def closure_below(label: int) -> Closure:
            return _closure_below(grammar, weights, meeting(label).tobytes())

        outline = outline_of(batch, batch.brackets)
        return nested(leaves, outline, precision, meeting, closure_below, twin)


def _arrays(weights: SparseSums | SparseBest, precision: Precision) -> SparseGrammar:
    return weights.arrays(precision) if isinstance(weights, SparseSums) else weights.arrays


@per_grammar
def _closure_below(_: Grammar, weights: SparseSums | SparseBest, stops: bytes) -> Closure:
    """The unary closure with no steps up from the symbols that these flags mark."""
    plan, kept = weights.plan, weights.step_weights.copy()
    is_cut = np.frombuffer(stops, bool)[plan.step_child]
    if isinstance(weights, SparseBest):
        return plan.steps.close_best(np.where(is_cut, -np.inf, kept["log"]))[0]
    kept[is_cut] = 0
    return plan.steps.close(kept).closure


def _weighs_one_word(batch: Batch) -> bool:
    spans = batch.spans
    return bool(spans and np.any(spans.values["end"] == spans.values["start"] + 1))


def _repeated_labels(batch: Batch) -> tuple[str, ...]:
    """Those of the brackets that one node could meet together with the bracket right above."""
    if not (batch.brackets and batch.requires_nodes and batch.labels):
        return ()
    values, sentence = batch.brackets.values, batch.brackets.sentence
    family = np.unique([*map(node_label, batch.labels)], return_inverse=True)[1][values["label"]]
    rows = np.column_stack([sentence, values["start"], values["end"], family])
    is_repeat = (rows[1:] == rows[:-1]).all(axis=1) & (values["label"][1:] != ANY)
    return tuple(batch.labels[label] for label in np.unique(values["label"][1:][is_repeat]))
