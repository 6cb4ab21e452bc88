"""Fixed points and components over a grammar's rules."""

from collections.abc import Iterator

import numpy as np

from pcfgkit.model.arrays import Bools, Ints, grouped, ranges
from pcfgkit.model.table import RuleTable


def spread(sources: Ints, targets: Ints, marks: Ints) -> Ints:
    """Each node's bits joined with those of every node that has a path to it."""
    order, offsets = grouped(sources, len(marks))
    marks, changed = marks.copy(), np.flatnonzero(marks)
    while len(changed):
        edges = order[ranges(offsets[changed], offsets[changed + 1] - offsets[changed])]
        reached = np.unique(targets[edges])
        before = marks[reached]
        np.bitwise_or.at(marks, targets[edges], marks[sources[edges]])
        changed = reached[marks[reached] != before]
    return marks


def components(sources: Ints, targets: Ints, size: int) -> Ints:
    """Each node's strongly connected component, numbered so that no edge leads to a later one."""
    # Imported here because it takes a fifth of a warm start, and dense grammars never need it.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(sources), bool), (sources, targets)), shape=(size, size))
    count, labels = connected_components(graph, connection="strong")
    sources, targets = labels[sources].astype(np.int64), labels[targets].astype(np.int64)
    crossing = sources != targets
    waves = _waves(np.arange(count), sources[crossing], targets[crossing], count)
    rank = np.empty(count, np.int64)
    rank[np.concatenate(list(waves))] = np.arange(count)
    return rank[labels]


def derivable(table: RuleTable, allowed: Bools) -> Bools:
    """The nonterminals that have a finite tree made only of the allowed rules."""
    rules = np.flatnonzero(allowed)
    needs = (table.children >= 0) & allowed[table.rule_of_child]
    needed_by = np.searchsorted(rules, table.rule_of_child[needs])
    result = np.zeros(len(table.nonterminals), bool)
    for wave in _waves(table.parents[rules], needed_by, table.children[needs], len(result)):
        result[wave] = True
    return result


def _waves(heads: Ints, needed_by: Ints, needed: Ints, size: int) -> Iterator[Ints]:
    """Nodes in the order they are proved: clause c proves `heads[c]` once all that it needs is."""
    order, offsets = grouped(needed, size)
    missing = np.bincount(needed_by, minlength=len(heads))
    proved, ready = np.zeros(size, bool), np.flatnonzero(missing == 0)
    while len(ready):
        wave = np.unique(heads[ready])
        wave = wave[~proved[wave]]
        proved[wave] = True
        yield wave
        clauses = needed_by[order[ranges(offsets[wave], offsets[wave + 1] - offsets[wave])]]
        np.subtract.at(missing, clauses, 1)
        ready = clauses[missing[clauses] == 0]


def rules_where_all(table: RuleTable, child_passes: Bools) -> Bools:
    """The rules whose children all pass, given a verdict for each entry of `table.children`."""
    result = np.ones(len(table), bool)
    result[table.rule_of_child[~child_passes]] = False
    return result


def per_child(table: RuleTable, per_nonterminal: Bools, for_words: bool) -> Bools:
    """A property of nonterminals, for each entry of `table.children`."""
    return np.where(table.children < 0, for_words, per_nonterminal[table.children.clip(min=0)])
