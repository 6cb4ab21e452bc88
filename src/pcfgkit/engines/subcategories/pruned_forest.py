"""The first pruning of a sentence: its likely edges under the unsplit grammar."""

import numpy as np

from pcfgkit.engines.charts import leaf_rules
from pcfgkit.engines.subcategories.arrays import EDGE, UNIT, Forest
from pcfgkit.engines.subcategories.forest import Candidates, grow_forest
from pcfgkit.engines.subcategories.levels import Levels
from pcfgkit.engines.symbols import Symbols
from pcfgkit.inference.decoding.posteriors import Posteriors
from pcfgkit.model.arrays import Ints, row_of_each
from pcfgkit.runtime.limits import require_memory
from pcfgkit.simd.jit import kernel

_USUAL_EDGES_PER_ITEM = 32


def pruned_forest(
    levels: Levels, symbols: Symbols, tokens: Ints, chart: Posteriors, least: float
) -> Forest | None:
    """The edges with a posterior of at least `least`, or None if they make no tree."""
    candidates, rules = _candidates(levels, symbols, tokens, chart, least), levels.phrasal_rules
    count, grow = len(candidates.category), kernel(grow_forest, "plain")
    room, size = 0, _USUAL_EDGES_PER_ITEM * count + 1
    while size > room:
        room = size
        require_memory(4 * EDGE.itemsize * room, len(tokens))
        edges, items = np.empty(room, EDGE), np.full(count + 1, UNIT)
        size = grow(rules, candidates, np.log(least), items, np.ones(count, bool), edges)
    root = items[candidates.place[len(tokens) * rules.categories + levels.unsplit.start_index]]
    if root == UNIT:
        return None
    return Forest(edges[: edges["parent"][:size].searchsorted(root, "right")], np.array([root]))


def _candidates(
    levels: Levels, symbols: Symbols, tokens: Ints, chart: Posteriors, least: float
) -> Candidates:
    grammar, side = levels.unsplit, len(tokens) + 1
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
