"""An automaton that is a hidden Markov model, as the full tables of `hmm_passes`."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pcfgkit.engines.base import NEED_OUTSIDE, Cost, Gradient, Query, Result, Uses, Want
from pcfgkit.engines.charts import entropies_by_counts
from pcfgkit.engines.job import Lexicon
from pcfgkit.engines.leaves import ONE_WIDE
from pcfgkit.engines.linear.hmm_passes import (
    BAND,
    GROUP,
    Band,
    Model,
    Parameters,
    hmm_passes,
    pitch_for,
)
from pcfgkit.engines.linear.plan import LinearPlan, job_of
from pcfgkit.engines.linear.sums import fewest_sentences, result_of, states_for
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.model.arrays import Bools, Indices, Ints, offsets_of
from pcfgkit.model.batch import Batch
from pcfgkit.model.derived import per_grammar, per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable
from pcfgkit.runtime.scratch import Request, aligned_zeros, borrowed, bytes_for
from pcfgkit.simd.arithmetic import PLAIN, WIDE
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import TILE, Values
from pcfgkit.simd.wide import times, to_float, wide

# Past this the moves leave the second cache, and it pays to take many sentences at once.
_MOST_STATES = 256
# A table may have this many cells per weight, beyond a few that cost nothing.
_MOST_PADDING, _FREE_CELLS = 16, 1024
# Sentences take turns only while their rows have this few cells, and so stay in the cache.
_BAND_CELLS = 1 << 12
_NO_LEXICON = Lexicon(ONE_WIDE, ONE_WIDE, np.zeros(0), ONE_WIDE)


class HmmPlan(NamedTuple):
    """A state is a pair of nodes that arcs join, and a move is one edge or none."""

    states: int
    rules: Ints  # Of each parameter. Past the last rule come one of weight 1 and one of weight 0.
    spans: list[slice]
    emitters: tuple[int, Indices]  # As `LinearPlan.states`, by state.

    def parameters(self, values: Values) -> Parameters:
        return Parameters(*[values[span] for span in self.spans])


@per_table
def _plan_of(_: RuleTable, plan: LinearPlan) -> HmmPlan | None:
    """None if an edge can follow an edge, or if the tables would be mostly zeros."""
    automaton, symbols = plan.automaton, plan.symbols
    nodes, words, one = automaton.nodes, len(symbols.entry_count), len(symbols.table)
    pairs = automaton.arc_target * nodes + automaton.arc_source
    ends, example, arc_state = np.unique(pairs, return_index=True, return_inverse=True)
    size = len(ends)
    if not 0 < size <= _MOST_STATES or np.isin(automaton.edge_source, automaton.edge_target).any():
        return None
    states = -(-size // GROUP) * GROUP
    pitch = pitch_for(states)
    arcs, entries, word = plan.readings()
    if (
        words * pitch > _MOST_PADDING * len(arcs) + _FREE_CELLS
        or states * pitch > _MOST_PADDING * len(automaton.edge_rule) + _FREE_CELLS
    ):
        return None

    # Either an arc has a rule or its word's entry has, never both.
    emissions = np.full((words, pitch), one + 1)
    rules = np.minimum(automaton.arc_rule[arcs], symbols.entry_rule[entries])
    emissions[word, arc_state[arcs]] = rules
    # Node 0 comes before the first word, and the root after the last.
    target, source = np.divmod(ends, nodes)
    used, (left, right) = _renumbered(np.append(target, 0), np.append(source, automaton.root))
    links = np.where(np.eye(len(used), dtype=bool), one, one + 1)
    is_used = np.isin(automaton.edge_source, used) & np.isin(automaton.edge_target, used)
    cells = used.searchsorted([automaton.edge_source[is_used], automaton.edge_target[is_used]])
    links[*cells] = automaton.edge_rule[is_used]
    if (emissions <= one).sum() < len(arcs) or (links < one).sum() < is_used.sum():
        return None  # Two rules would share a cell.
    links = links[np.ix_(left, right)]
    moves = np.full((states + 2, pitch), one + 1)
    moves[:size, :size], moves[-2:, :size] = links[:-1, :-1], (links[-1, :-1], links[:-1, -1])
    borders = offsets_of(np.array([words * pitch, states * pitch, pitch, pitch, 1])).tolist()
    return HmmPlan(
        states,
        np.concatenate([emissions.ravel(), moves.ravel(), links[-1, -1:]]),
        [slice(*pair) for pair in pairwise(borders)],
        (plan.states[0], plan.states[1][example]),
    )


def _renumbered(*nodes: Ints) -> tuple[Ints, Ints]:
    used = np.unique(nodes)
    return used, used.searchsorted(nodes)


class HmmSums:
    def __init__(self, grammar: Grammar, plan: HmmPlan, reads_forwards: bool) -> None:
        self._grammar, self._plan, self._pitch = grammar, plan, pitch_for(plan.states)
        self._weights = weights = aligned_zeros(len(plan.rules))
        np.concatenate([grammar.weights, (1.0, 0.0)]).take(plan.rules, out=weights, mode="clip")
        self._flushes_weights = any_flushed(grammar.weights)
        parameters, states = plan.parameters(weights), plan.states
        back = aligned_zeros(len(parameters.moves))
        back.reshape(states, -1)[:, :states] = parameters.moves.reshape(states, -1)[:, :states].T
        few = (0,) * states if states <= TILE else ()
        self._model = Model(states, few, reads_forwards, parameters, back)

    def _requests(self, length: int, outside: bool, dtype: np.dtype[Any]) -> list[Request]:
        rows = max(length, _BAND_CELLS // self._pitch) if outside else 2 * BAND
        return [*[(rows * self._pitch, dtype)] * 2, (rows, dtype)]

    def cost(self, batch: Batch, query: Query) -> Cost | None:
        lengths, outside, weights = batch.lengths, bool(query.want & NEED_OUTSIDE), self._weights
        seconds, gradient = 6e-9 + 2e-11 * self._plan.states * self._pitch, weights.nbytes * outside
        return Cost(
            seconds * (lengths + 1.0),
            lambda at, _: bytes_for(self._requests(int(lengths[at]), outside, PLAIN)) + gradient,
            lambda wanted, length: max(wanted, fewest_sentences(weights, seconds, length)),
        )

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        if Want.ENTROPY in query.want:
            return entropies_by_counts(self, self._grammar, batch, precision, stop)
        plan, model, outside = self._plan, self._model, bool(query.want)
        if precision is Precision.WIDE:
            weights = plan.parameters(in_precision(self._weights, precision))
            model = model._replace(weights=weights, moves_back=wide(model.moves_back))
        job, report = job_of(batch.tokens, batch, _NO_LEXICON, precision, outside, stop)
        dtype, (count, of_state) = job.repeats.dtype, plan.emitters
        gradient = aligned_zeros(len(self._weights) * outside * dtype.itemsize // 8).view(dtype)
        states = states_for(
            count * (Want.STATES in query.want), of_state, len(job.tokens), gradient
        )
        run = kernel(hmm_passes, f"{precision.variant}_{len(model.few)}")
        with borrowed(self._requests(int(job.offsets[1]), outside, dtype)) as memory:
            run(model, job, Band(*memory), report, plan.parameters(gradient), states)
        result = result_of(report, states, batch, self._flushes_weights)
        if outside and dtype == WIDE:
            result.uses = [self._uses(gradient)]
        elif outside:
            result.gradient = Gradient(gradient, self._weights, self._uses)
        return result

    def _uses(self, gradient: Values) -> Uses:
        weights, rules = self._weights, self._plan.rules.clip(max=len(self._grammar.table))
        is_wide = gradient.dtype == WIDE
        return rules, to_float(times(wide(weights), gradient)) if is_wide else weights * gradient


@per_grammar
def hmm_of(grammar: Grammar, linear: LinearPlan) -> HmmSums | None:
    plan = None if linear.strings else _plan_of(grammar.table, linear)
    return plan and HmmSums(grammar, plan, linear.automaton.is_mirrored)
