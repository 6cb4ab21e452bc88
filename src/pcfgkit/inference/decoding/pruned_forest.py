"""The first pruning of a sentence: its likely edges, as rules of the unsplit grammar."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pcfgkit.compile.compiled import Compiled
from pcfgkit.compile.levels import Levels, phrasal_rules
from pcfgkit.compile.memory import require_memory
from pcfgkit.compile.symbols import Symbols
from pcfgkit.inference.decoding.posteriors import Posteriors, posteriors
from pcfgkit.inference.encoding import Batch
from pcfgkit.inference.passes import leaf_rules
from pcfgkit.inference.scores import expected_counts
from pcfgkit.kernels.blocks.arrays import EDGE, UNIT, Forest
from pcfgkit.kernels.blocks.forest import Candidates, Rules, grow_forest
from pcfgkit.kernels.jit import kernel
from pcfgkit.model.arrays import Bools, Ints, row_of_each
from pcfgkit.model.grammar import Grammar

_USUAL_EDGES_PER_ITEM = 32
_NO_THRESHOLD = 1e-300

Pruner = Callable[[float], Forest | None]
"""From the least posterior to keep, to what is left of a sentence; None if that is no tree."""


def coarse_pruner(levels: Levels, sentence: Batch, stop: Bools) -> Pruner | None:
    """Keeps the edges that are likely under the unsplit grammar. None if there is no tree."""
    chart = posteriors(Compiled.of(levels.unsplit), sentence, stop)
    return chart and partial(_forest, levels.unsplit, levels.phrasal_rules, sentence.tokens, chart)


def exact_pruner(grammar: Grammar, sentence: Batch, stop: Bools) -> Pruner | None:
    """Keeps all edges among the nodes that are likely under the grammar itself.

    This is slow, but sees the weights only through the posterior, so their scale cannot matter.
    """
    levels, words = Levels.of(grammar), [grammar.words[token] for token in sentence.tokens]
    exact = posteriors(Compiled.of(grammar), sentence, stop)
    if exact is None:
        return None
    # This grammar says where unary cycles are weakest.
    unsplit = levels.fitted(expected_counts(grammar, [words], threads=1).counts)
    chart, rules = posteriors(Compiled.of(unsplit), sentence, stop), phrasal_rules(unsplit)
    if chart is None:
        return None
    nodes = np.zeros((len(unsplit.nonterminals), len(exact.nodes)))
    np.add.at(nodes, levels.category[_columns(grammar, exact)], exact.nodes.T)
    nodes = nodes[_columns(unsplit, chart)].T
    nodes[chart.ends - chart.starts == 1] = np.inf  # A chart has no column for a mere tag.

    def forest(least: float) -> Forest | None:
        kept = chart._replace(nodes=chart.nodes * (nodes >= least))
        return _forest(unsplit, rules, sentence.tokens, kept, _NO_THRESHOLD)

    return forest


def _columns(grammar: Grammar, chart: Posteriors) -> Ints:
    """The nonterminal of each column of `chart.nodes`."""
    return Compiled.of(grammar).sparse.symbols.nonterminal_of[: chart.nodes.shape[1]]


def _forest(
    unsplit: Grammar, rules: Rules, tokens: Ints, chart: Posteriors, least: float
) -> Forest | None:
    """The edges with a posterior of at least `least`, or None if they make no tree."""
    candidates = _candidates(unsplit, Compiled.of(unsplit).sparse.symbols, tokens, chart, least)
    count, grow = len(candidates.category), kernel(grow_forest, "plain")
    room, size = 0, _USUAL_EDGES_PER_ITEM * count + 1
    while size > room:
        room = size
        require_memory(4 * EDGE.itemsize * room, len(tokens))
        edges, items = np.empty(room, EDGE), np.full(count + 1, UNIT)
        size = grow(rules, candidates, np.log(least), items, np.ones(count, bool), edges)
    root = items[candidates.place[len(tokens) * rules.categories + unsplit.start_index]]
    if root == UNIT:
        return None
    return Forest(edges[: edges["parent"][:size].searchsorted(root, "right")], np.array([root]))


def _candidates(
    grammar: Grammar, symbols: Symbols, tokens: Ints, chart: Posteriors, least: float
) -> Candidates:
    side = len(tokens) + 1
    categories = len(grammar.nonterminals)
    spans, phrases = np.nonzero(chart.nodes >= least)
    phrase_keys = (chart.starts * side + chart.ends)[spans] * categories
    phrase_keys += symbols.nonterminal_of[phrases]
    lexical = leaf_rules(symbols, tokens)
    word_keys = (row_of_each(symbols.entry_count[tokens]) * (side + 1) + 1) * categories
    word_keys += grammar.table.parents[lexical]
    tags = np.flatnonzero((symbols.parents(lexical) >= symbols.phrasal) & (chart.leaves >= least))

    keys = np.append(phrase_keys, word_keys[tags])
    log_inside = np.append(chart.log_inside(spans, phrases), np.log(grammar.weights[lexical[tags]]))
    log_outside = np.log(np.append(chart.nodes[spans, phrases], chart.leaves[tags])) - log_inside
    order = np.argsort(keys)
    span, category = np.divmod(keys[order], categories)
    place = np.full(side * side * categories, -1, np.int32)
    place[keys[order]] = np.arange(len(keys))
    lexical_rule = np.full(len(keys) + 1, -1)  # The last place is for pruned tags.
    lexical_rule[place[word_keys]] = lexical
    count = np.bincount(span, minlength=side * side)
    logs = log_inside[order], log_outside[order]
    return Candidates(side - 1, count.cumsum() - count, count, category, *logs, lexical_rule, place)
