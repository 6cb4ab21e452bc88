"""Prunes a sentence's forest with ever finer subcategories (Petrov and Klein 2007)."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.base import Query, Result, SpanValues, Want
from pcfgkit.engines.choose import choose
from pcfgkit.engines.exact import exact
from pcfgkit.engines.executor import subtotal
from pcfgkit.engines.subcategories.arrays import EDGE, UNIT, BlockGrammar, Forest
from pcfgkit.engines.subcategories.blocks import passes
from pcfgkit.engines.subcategories.forest import Candidates, grow_forest
from pcfgkit.engines.subcategories.levels import Levels, levels_of, phrasal_rules
from pcfgkit.model.arrays import Floats, grouped
from pcfgkit.model.batch import Batch
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.limits import require_memory
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.wide import to_log

# The factors of the threshold, tried in turn until some tree is left.
_RETRIES = 1.0, 1e-3, 1e-9
_NO_THRESHOLD = 1e-300
_USUAL_EDGES_PER_ITEM = 32


class Weighed(NamedTuple):
    """A forest whose edges are rules of the unsplit grammar, under the finest subcategories."""

    forest: Forest
    log_prob: float
    posteriors: Floats  # As [member, edge].


def first_pass(grammar: Grammar) -> tuple[Grammar, Query]:
    """What `pruned_forests` needs to have been asked, and of which grammar."""
    levels = levels_of(grammar)
    if levels.has_probabilities:
        return levels.unsplit, _unsplit_query(levels)
    # This is slow, but sees the weights only through the posterior, so their scale cannot matter.
    return grammar, Query(Want.SPAN_POSTERIORS, levels.category, len(levels.unsplit.nonterminals))


def _unsplit_query(levels: Levels) -> Query:
    size = len(levels.unsplit.nonterminals)
    want = Want.SPAN_POSTERIORS | Want.SPAN_INSIDES | Want.LEAF_POSTERIORS
    return Query(want, np.arange(size), size)


def pruned_forests(
    grammar: Grammar, first: Result, batch: Batch, at: int, prune: float
) -> Iterator[Weighed]:
    """What is left of one sentence of a `first_pass`, and then with ever less pruning."""
    levels = levels_of(grammar)
    unsplit, nodes = levels.unsplit, None
    words = batch.edges.part(at, at + 1).values if batch.edges else None
    if not levels.has_probabilities:
        nodes, sentence, at = first.spans[at].posteriors, batch.part(at, at + 1), 0
        # The grammar that the sentence's own counts give says where unary cycles are weakest.
        counts = subtotal([_answer(grammar, sentence, Query(Want.RULE_COUNTS))], len(grammar.table))
        unsplit = levels.fitted(counts.counts)
        first = _answer(unsplit, sentence, _unsplit_query(levels))
    for factor in _RETRIES:
        least = each_edge = max(prune * factor, _NO_THRESHOLD)
        spans = first.spans[at]
        if nodes is not None:
            spans, each_edge = (
                spans._replace(posteriors=spans.posteriors * (nodes >= least)),
                _NO_THRESHOLD,
            )
        candidates = _likely_items(spans, first.leaves[at], words, len(unsplit.table), each_edge)
        if (forest := _likely_edges(unsplit, candidates, each_edge)) is None:
            continue
        if words is not None:
            forest = forest._replace(leaves=np.append(1, words["weight"]))
        for members in levels.finer[:-1]:
            is_kept = _weighed(members, forest).posteriors.max(axis=0) >= least
            forest = forest._replace(edges=forest.edges[is_kept])
        if (left := _weighed(levels.finer[-1], forest)).log_prob > -math.inf:
            yield left


def _answer(grammar: Grammar, batch: Batch, query: Query) -> Result:
    return exact(grammar, choose(grammar, batch, query).engine, batch, query, np.zeros(1, bool))


def _likely_items(
    spans: SpanValues, leaves: NDArray[Any], words: NDArray[Any] | None, rules: int, least: float
) -> Candidates:
    """Those with a posterior of at least `least`. The columns of `spans` are the categories.

    `words` are the sentence's edges, if it is a lattice, and `rules` is the number of rules.
    """
    side, _, categories = spans.posteriors.shape
    keys = np.flatnonzero(spans.posteriors >= least)
    span, category = np.divmod(keys, categories)
    log_inside = to_log(spans.wide_inside(*np.divmod(span, side), category))
    log_outside = np.log(spans.posteriors.ravel()[keys]) - log_inside
    place = np.full(spans.posteriors.size, -1, np.int32)
    place[keys] = np.arange(len(keys))
    edge, tag, rule = leaves["edge"], leaves["symbol"], leaves["rule"]
    start, end = (edge, edge + 1) if words is None else (words["start"][edge], words["end"][edge])
    reader = place[(start * side + end) * categories + tag].astype(np.int64)
    kept = np.flatnonzero((reader >= 0) & (leaves["chance"] > 0))
    order, first = grouped(reader[kept], len(keys))
    leaf, size = (np.full_like(edge, UNIT), 1) if words is None else (edge + 1, len(words) + 1)
    readings = first, np.where(rule < rules, rule, rules + tag)[kept[order]], leaf[kept[order]]
    count = np.bincount(span, minlength=side * side)
    by_span = side - 1, count.cumsum() - count, count
    return Candidates(*by_span, category, log_inside, log_outside, *readings, size, place)


def _likely_edges(unsplit: Grammar, candidates: Candidates, least: float) -> Forest | None:
    """Those with a posterior of at least `least`, or None if they make no tree."""
    rules, count, grow = (
        phrasal_rules(unsplit),
        len(candidates.category),
        kernel(grow_forest, "plain"),
    )
    room, size = 0, _USUAL_EDGES_PER_ITEM * count + 1
    while size > room:
        room = size
        require_memory(4 * EDGE.itemsize * room, candidates.length)
        edges, items = np.empty(room, EDGE), np.full(count + 1, UNIT)
        size = grow(rules, candidates, np.log(least), items, np.ones(count, bool), edges)
    root = items[candidates.place[candidates.length * rules.categories + unsplit.start_index]]
    if root == UNIT:
        return None
    return Forest(edges[: edges["parent"][:size].searchsorted(root, "right")], np.array([root]))


def _weighed(members: list[BlockGrammar], forest: Forest) -> Weighed:
    log_probs, rows = [], []
    for member in members:
        with passes(member, forest) as done:
            log_probs.append(done.log_probs[0])
            rows.append(done.posteriors)
    return Weighed(forest, float(np.logaddexp.reduce(log_probs)), np.array(rows))
