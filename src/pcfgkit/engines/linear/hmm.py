"""An automaton that is a hidden Markov model, as the full tables of `kernels.linear.chain`."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.linear.arrays import Results, Task
from pcfgkit.engines.linear.hmm_passes import (
    BAND,
    GROUP,
    Chain,
    Rows,
    Tables,
    chain_passes,
    pitch_for,
)
from pcfgkit.engines.linear.plan import LinearLayout, LinearPlan
from pcfgkit.engines.precision import Precision, any_flushed, in_precision
from pcfgkit.model.arrays import Indices, Ints, offsets_of
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import Request, aligned_zeros, borrowed, bytes_for
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import TILE, Values

# Past this the moves leave the second cache, and it pays to take many sentences at once.
_MOST_STATES = 256
# A table may have this many cells per weight, beyond a few that cost nothing.
_MOST_PADDING, _FREE_CELLS = 16, 1024
# Sentences take turns only while their rows have this few cells, and so stay in the cache.
_BAND_CELLS = 1 << 12


class ChainPlan(NamedTuple):
    """A state is a pair of nodes that arcs join, and a move is one edge or none."""

    linear: LinearPlan
    states: int
    rules: Ints  # Of each cell of the `Tables`, as `LinearLayout` takes them.
    spans: list[slice]
    emitters: Indices

    def tables(self, values: Values) -> Tables:
        return Tables(*[values[span] for span in self.spans])


def chain_of(plan: LinearPlan) -> ChainPlan | None:
    """None if an edge can follow an edge, or if the tables would be mostly zeros."""
    automaton, symbols = plan.automaton, plan.symbols
    nodes, words, one = automaton.nodes, len(symbols.table.words), len(symbols.table)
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
    return ChainPlan(
        plan,
        states,
        np.concatenate([emissions.ravel(), moves.ravel(), links[-1, -1:]]),
        [slice(*pair) for pair in pairwise(borders)],
        plan.states[1][example],
    )


def _renumbered(*nodes: Ints) -> tuple[Ints, Ints]:
    used = np.unique(nodes)
    return used, used.searchsorted(nodes)


class ChainLayout(LinearLayout):
    def __init__(self, plan: ChainPlan, grammar: Grammar) -> None:
        self._chain_plan, self._pitch = plan, pitch_for(plan.states)
        super().__init__(plan.linear, grammar, plan.rules, 6e-9 + 2e-11 * plan.states * self._pitch)
        self.flushes_weights = any_flushed(grammar.weights)
        moves = plan.tables(self.weights).moves.reshape(plan.states, -1)
        self._moves_back = aligned_zeros(moves.size)
        self._moves_back.reshape(moves.shape)[:, : plan.states] = moves[:, : plan.states].T
        self._plain = self._chain(Precision.FLUSH)

    def _chain(self, precision: Precision) -> Chain:
        plan, reads_forwards = self._chain_plan, self.plan.automaton.is_mirrored
        weights = plan.tables(in_precision(self.weights, precision))
        few = (0,) * plan.states if plan.states <= TILE else ()
        return Chain(
            plan.states, few, reads_forwards, weights, in_precision(self._moves_back, precision)
        )

    def _requests(self, length: int, outside: bool, like: Values) -> list[Request]:
        rows = max(length, _BAND_CELLS // self._pitch) if outside else 2 * BAND
        return [*[(rows * self._pitch, like.dtype)] * 2, (rows, like.dtype)]

    def memory(self, sentences: int, length: int, outside: bool) -> int:
        requests = self._requests(length, outside, self.weights)
        return bytes_for(requests) + self.weights.nbytes * outside

    def _emitters(self) -> Indices:
        return self._chain_plan.emitters

    def _fill(self, task: Task, precision: Precision, results: Results, gradient: Values) -> bool:
        is_wide = precision is Precision.WIDE
        chain = self._chain(precision) if is_wide else self._plain
        run = kernel(chain_passes, f"{'wide' if is_wide else 'plain'}_{len(chain.few)}")
        with borrowed(self._requests(int(task.offsets[1]), task.outside, gradient)) as memory:
            return bool(run(chain, task, Rows(*memory), results, self._chain_plan.tables(gradient)))
