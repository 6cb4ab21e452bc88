"""A left- or right-linear grammar as a hidden Markov model."""

from collections import Counter

import numpy as np

from pcfgkit.engines.leaves import entries_of
from pcfgkit.engines.linear.plan import plan_of
from pcfgkit.engines.linear.sums import sums_of
from pcfgkit.engines.precision import Precision
from pcfgkit.errors import GrammarError, LimitError, UsageError
from pcfgkit.model.arrays import Floats
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.hmm import Hmm

MOST_STATES = 4096


@takes_grammar
def to_hmm(grammar: Grammar) -> Hmm:
    """A model that gives each sentence of one word or more the grammar's weight.

    Each state is named after the nonterminal whose rule holds its word. Emissions sum to 1, and
    `end` is None if every state ends with weight 1.
    """
    if not (plan := plan_of(grammar.table, grammar.start_index, False)):
        raise UsageError(
            "the grammar is not left- or right-linear; write it so that only the last child "
            "of each rule, or only the first, is a phrase"
        )
    automaton, symbols = plan.automaton, plan.symbols
    network = sums_of(grammar, plan).network(Precision.FLUSH)
    emitter = symbols.nonterminal_of[automaton.arc_parent]
    places = np.column_stack([emitter, automaton.arc_target, automaton.arc_source])
    states, arc_state = np.unique(places, axis=0, return_inverse=True)
    if not len(states):
        raise GrammarError(f"{grammar.start!r} derives no words; add a rule that has one")
    if len(states) > MOST_STATES:
        raise LimitError(
            f"the model would have {len(states):,} states, and the limit is {MOST_STATES:,}; "
            "use the grammar itself"
        )
    emitter, target, source = states.T

    arcs, entries, words = plan.readings()
    emissions = np.zeros((len(states), len(grammar.words)))
    cells = arc_state.ravel()[arcs], words
    np.add.at(
        emissions, cells, network.arcs.weight[arcs] * entries_of(grammar, symbols).weight[entries]
    )
    totals = emissions.sum(axis=1)
    emissions /= np.where(totals > 0, totals, 1)[:, None]

    # The weight with which each node reaches each state, or the end, without reading a word.
    reach: Floats = np.zeros((automaton.nodes, len(states) + 1))
    reach[target, np.arange(len(states))], reach[0, -1] = totals, 1
    for parent, child, factor in zip(*network.closure.steps, strict=True):
        reach[parent] += factor * reach[child]
    start, transitions, end = reach[automaton.root, :-1], reach[source, :-1], reach[source, -1]
    if automaton.is_mirrored:
        start, transitions, end = end, transitions.T, start
    names = _numbered([grammar.nonterminals[index] for index in emitter])
    stop = None if np.all(end == 1) else end
    return Hmm(start, transitions, emissions, stop, words=grammar.words, states=names)


def _numbered(names: list[str]) -> list[str]:
    """The names, with a number after each that is shared."""
    uses, taken = Counter(names), set(names)
    numbers: Counter[str] = Counter()
    result = []
    for name in names:
        own = name
        while uses[name] > 1 and own in taken:
            numbers[name] += 1
            own = f"{name}_{numbers[name]}"
        result.append(own)
    return result
