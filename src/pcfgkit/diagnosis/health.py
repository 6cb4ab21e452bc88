"""What is wrong with a grammar, and the figures that describe its language."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pcfgkit.analysis.fixed_points import neumann_solver, products
from pcfgkit.analysis.graphs import components, derivable, per_child, rules_where_all, spread
from pcfgkit.analysis.masses import masses
from pcfgkit.analysis.usage import Usage, usage
from pcfgkit.engines.sparse.sums import sums_of
from pcfgkit.errors import DivergenceError
from pcfgkit.model.arrays import Bools, sum_by
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.simd.wide import over, to_float, to_log, wide

TOLERANCE = 1e-9
"""A sum this close to 1 is not reported."""
# A branching process that magnifies by more than this is critical, but for rounding.
_CRITICAL_GAIN = 1e14


class GrammarReport(NamedTuple):
    """A rule of weight 0 counts as absent throughout."""

    unnormalized: dict[str, float]
    """Each parent whose weights do not sum to 1, with their sum."""
    undefined: tuple[str, ...]
    """Nonterminals that are children, and have no rules."""
    unproductive: tuple[str, ...]
    """Those with no finite tree, the undefined ones among them."""
    unreachable: tuple[str, ...]
    """Those to which no chain of rules leads from the start symbol."""
    stranded: tuple[str, ...]
    """Those that are productive and reachable, but only beside an unproductive one."""
    nullable: tuple[str, ...]
    """Those that can derive no words."""
    cycles: tuple[tuple[str, ...], ...]
    """Groups of symbols that can derive one another and nothing else, by unary and empty rules."""
    divergence: str | None
    """Why sentences have infinite weight, if they do."""
    total_mass: float
    log_total_mass: float
    expected_length: float | None
    """Words per finite tree, by weight. None if the mass is 0 or infinite."""

    @property
    def ok(self) -> bool:
        """Whether the grammar is a distribution over finite trees that can use every symbol."""
        faults = self.unnormalized, self.unproductive, self.unreachable, self.divergence
        return not any(faults) and abs(self.total_mass - 1) <= TOLERANCE


@takes_grammar
def check_grammar(grammar: Grammar) -> GrammarReport:
    """Examine any grammar. One that diverges or derives nothing gets a report, not an error."""
    table, names, use = grammar.table, grammar.nonterminals, usage(grammar)

    def named(flags: Bools) -> tuple[str, ...]:
        return tuple(names[index] for index in np.flatnonzero(flags))

    totals = grammar.parent_totals
    has_rules = np.bincount(table.parents, minlength=len(names)) > 0
    is_off = has_rules & (np.abs(totals - 1) > TOLERANCE)
    reachable = _reachable(grammar)
    nullable = derivable(table, rules_where_all(table, table.children >= 0) & (grammar.weights > 0))
    cycles, mass = _cycles(grammar, nullable), masses(grammar)[grammar.start_index :][:1]
    log_mass = float(to_log(mass)[0])
    return GrammarReport(
        unnormalized=dict(zip(named(is_off), totals[is_off].tolist(), strict=True)),
        undefined=named(~has_rules),
        unproductive=named(~use.productive),
        unreachable=named(~reachable),
        stranded=named(reachable & use.productive & ~use.used),
        nullable=named(nullable),
        cycles=cycles,
        divergence=_divergence(grammar) if cycles else None,
        total_mass=float(to_float(mass)[0]),
        log_total_mass=log_mass,
        expected_length=_expected_length(grammar, use) if math.isfinite(log_mass) else None,
    )


def _reachable(grammar: Grammar) -> Bools:
    table = grammar.table
    entries = (grammar.weights > 0)[table.rule_of_child] & (table.children >= 0)
    is_start = (np.arange(len(grammar.nonterminals)) == grammar.start_index).astype(np.int64)
    parents = table.parents[table.rule_of_child[entries]]
    return spread(parents, table.children[entries], is_start) > 0


def _cycles(grammar: Grammar, nullable: Bools) -> tuple[tuple[str, ...], ...]:
    table, rule_of = grammar.table, grammar.table.rule_of_child
    needs_words = ~per_child(table, nullable, False)
    siblings_need = np.bincount(rule_of[needs_words], minlength=len(table))[rule_of] > needs_words
    steps = ~siblings_need & (table.children >= 0) & (grammar.weights > 0)[rule_of]
    parents, children = table.parents[rule_of[steps]], table.children[steps]
    component = components(parents, children, len(nullable))
    groups = defaultdict(list)
    for symbol in np.unique(parents[component[parents] == component[children]]):
        groups[component[symbol]].append(grammar.nonterminals[symbol])
    return tuple(map(tuple, groups.values()))


def _divergence(grammar: Grammar) -> str | None:
    try:
        sums_of(grammar, False)
    except DivergenceError as error:
        return str(error)
    return None


def _expected_length(grammar: Grammar, use: Usage) -> float:
    """Finite trees are a branching process, in which each rule has its share of its parent's mass.

    Symbols that never emit a word are left out: their trees may be of infinite expected size.
    """
    table, mass, size = grammar.table, masses(grammar), len(grammar.nonterminals)
    matters, is_symbol = use.used & use.emits, table.children >= 0
    rules, children = table.rule_of_child[is_symbol], table.children[is_symbol]
    terms = products(wide(grammar.weights), rules, mass[children])
    live, shares = matters[table.parents], np.zeros(len(table))
    shares[live] = to_float(over(terms[live], mass[table.parents[live]]))
    solve = neumann_solver(table.parents[rules], children, shares[rules] * matters[children], size)
    if solve is None or solve(np.ones(size)).max() > _CRITICAL_GAIN:
        return math.inf
    emitting = table.rule_of_child[~is_symbol]
    words = sum_by(table.parents[emitting], shares[emitting], size)
    return float(solve(words)[grammar.start_index])
