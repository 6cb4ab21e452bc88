"""Exact results from float64 kernels: checks each one, and redoes it in wide precision if needed.

Flushing to zero only lowers values, so a sentence's result stands at the first of these to hold:

1. Nothing underflowed.
2. The weights are probabilities, which bounds the effect of each flushed value, and the sentence's
   probability is far above that.
3. A second pass, which rounds everything up instead, gives the same results.

Whatever an outside pass loses is missing from some word's posterior, so those must also sum to 1.
"""

import math
from collections.abc import Iterator

import numpy as np

from pcfgkit.engines.base import Engine, Query, Result, Want, joined
from pcfgkit.engines.choose import choose
from pcfgkit.engines.precision import Precision
from pcfgkit.model.arrays import Bools, Floats
from pcfgkit.model.batch import Batch
from pcfgkit.model.derived import per_grammar, per_table
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rewriting import Rewriting
from pcfgkit.model.table import RuleTable

# A flushed value is below 2^-1022. The margin covers 2^70 of them, to a precision of 2^-50.
_SAFE_LOG = (-1022 + 120) * math.log(2)
# Gradients below this can be added across any number of jobs.
_LARGEST_GRADIENT = 1e280
_LEAST_DRIFT = 4e-12


def exact(grammar: Grammar, engine: Engine, batch: Batch, query: Query, stop: Bools) -> Result:
    """The engine's result, with the sentences that it cannot vouch for redone."""
    if query.wide:
        return _wide(grammar, engine, batch, query, stop)
    low = engine.run(batch, query, Precision.FLUSH, stop)
    if stop[0]:
        return low
    with np.errstate(all="ignore"):
        stands = _is_sound(low, batch)
        if stands.all() and not np.count_nonzero(low.underflowed):
            return low
        in_doubt = stands & low.underflowed & (low.log_probs < _SAFE_LOG + low.leverage)
    # In small trees, those that were lost hold no more of the counts than they do of the weight.
    by_totals = not query.want or (
        query.want is Want.RULE_COUNTS and _has_small_trees(grammar.table)
    )
    counts_stand = by_totals and stands.all()
    if in_doubt.any():
        own = in_doubt if by_totals else np.ones_like(in_doubt)
        part = batch.take(np.flatnonzero(own))
        high = engine.run(part, Query(Want.TOTAL) if by_totals else query, Precision.ROUND_UP, stop)
        if stop[0]:
            return low
        compared = Result(low.log_probs[own], drift=low.drift) if by_totals else low
        with np.errstate(all="ignore"):
            stands[own] &= ~in_doubt[own] | _agree(compared, high, part, in_doubt[own])
    if stands.all():
        return low
    good, bad = np.flatnonzero(stands), np.flatnonzero(~stands)
    redone = _wide(grammar, engine, batch.take(bad), query, stop)
    if not len(good) or stop[0]:
        return redone
    # A sentence that seemed to have no tree added nothing to the counts. Any other may have.
    if not query.want or (counts_stand and np.all(low.log_probs[bad] == -np.inf)):
        low.log_probs[bad] = redone.log_probs
        low.uses += redone.all_uses()
        return low
    return joined([(good, exact(grammar, engine, batch.take(good), query, stop)), (bad, redone)])


@per_table
def _has_small_trees(table: RuleTable) -> bool:
    """Whether no rule is empty and no unary rule can follow another."""
    unary = np.flatnonzero(table.lengths == 1)
    children = table.children[table.offsets[unary]]
    chains = np.isin(children, table.parents[unary[children >= 0]])
    return bool(table.lengths.all() and not chains.any())


def _wide(grammar: Grammar, engine: Engine, batch: Batch, query: Query, stop: Bools) -> Result:
    query = query._replace(wide=True)
    if not ((cost := engine.cost(batch, query)) and cost.is_wide):
        # Weights that are out of range come from long training, which leaves most rules at 0.
        if batch.is_plain and not batch.rewrite and grammar.weights.astype(bool).mean() < 0.5:
            batch = batch._replace(rewrite=lambda *_: _without_zeros(grammar))
        engine = choose(grammar, batch, query).engine
    return engine.run(batch, query, Precision.WIDE, stop)


@per_grammar
def _without_zeros(grammar: Grammar) -> Rewriting:
    table, symbols = grammar.table, np.arange(len(grammar.nonterminals))
    kept = np.flatnonzero((grammar.weights > 0) | (table.parents == grammar.start_index))
    return Rewriting(table.only(kept), grammar.start, kept, symbols, symbols >= 0, symbols >= 0)


def _by_sentence(result: Result) -> Iterator[tuple[int, Floats]]:
    """The figures, other than its weight and its counts, that are each sentence's own."""
    yield from enumerate(result.prefixes)
    yield from enumerate(result.states)
    yield from enumerate(np.array([each]) for each in result.entropies)
    yield from enumerate(each.posteriors for each in result.spans)


def _is_sound(result: Result, batch: Batch) -> Bools:
    """Whether nothing overflowed, and the outside pass lost nothing."""
    is_sound = result.log_probs < np.inf
    if result.covered is not None:
        lengths = batch.lengths
        expected = lengths * batch.repeats * (result.log_probs > -np.inf)
        is_sound &= abs(result.covered - expected) <= (1e-11 + 1e-15 * lengths) * expected
    if result.prefixes and np.concatenate(result.prefixes).max() < np.inf:
        return is_sound  # Sentences can be many and short, so most are passed at once.
    for sentence, figures in _by_sentence(result):
        is_sound[sentence] &= figures.max(initial=0) < np.inf
    if result.gradient and is_sound.all():
        is_sound &= result.gradient.values.max(initial=0) < _LARGEST_GRADIENT
    return is_sound


def _agree(low: Result, high: Result, batch: Batch, in_doubt: Bools) -> Bools:
    """Whether rounding up moved nothing by more than rounding does."""
    drift = _LEAST_DRIFT + low.drift * batch.lengths

    def are_close(below: Floats, above: Floats, room: Floats | float) -> Bools:
        return np.asarray((above == below) | (abs(above - below) <= room + abs(np.spacing(below))))

    agrees = are_close(low.log_probs, high.log_probs, drift)
    for (at, below), (_, above) in zip(_by_sentence(low), _by_sentence(high), strict=True):
        # An entropy is a difference of two large sums, and is as exact as they are.
        size = max(abs(low.log_probs[at]), 1) if low.entropies and below.any() else 1
        agrees[at] &= are_close(below, above, drift[at] * size).all()
    # If one sentence is redone, it alone may have moved the gradient, and the rest run again.
    if low.gradient and high.gradient and agrees[in_doubt].all():
        # Unary and empty rules' counts depend on values that the sentence's weight does not.
        below, above = (each.values * each.weights for each in (low.gradient, high.gradient))
        agrees &= are_close(below, above, drift[0] * below.clip(min=1)).all()
    return agrees
