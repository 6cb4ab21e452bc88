"""Reads each thing that can be wanted from a sentence's chart."""

import math
from decimal import Decimal, localcontext
from typing import Any

import numpy as np

from pcfgkit.analysis.divergence import refuse_gains, refuse_infinite_sums
from pcfgkit.analysis.empties import Empties
from pcfgkit.analysis.masses import finite_masses
from pcfgkit.analysis.usage import usage
from pcfgkit.engines import base
from pcfgkit.engines.base import Cost, Query, Result, SpanValues, Want
from pcfgkit.engines.precision import Precision
from pcfgkit.engines.reference.arithmetic import CONTEXT, INFINITY, MAX, ONE, SUM, ZERO, solve
from pcfgkit.engines.reference.chart import Chart, log
from pcfgkit.engines.reference.terms import Item, Terms, Word, rules_of
from pcfgkit.model.arrays import Bools, Floats, Ints
from pcfgkit.model.batch import Batch
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.simd.vectors import Values
from pcfgkit.simd.wide import INFINITE_EXPONENT, is_infinite, wide


class ReferenceEngine:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar

    def cost(self, batch: Batch, query: Query) -> Cost:
        size, sides = (
            len(self._grammar.table) + len(self._grammar.table.children),
            batch.lengths + 1,
        )
        return Cost(1e-6 * size * sides**3.0, lambda start, _: 200 * size * int(sides[start]) ** 2)

    def run(self, batch: Batch, query: Query, precision: Precision, stop: Bools) -> Result:
        result = Result(np.zeros(len(batch.repeats)))
        with localcontext(CONTEXT):
            for at, repeats in enumerate(batch.repeats.tolist()):
                terms = Terms(self._grammar, batch.part(at, at + 1))
                result.log_probs[at] = _answer(terms, repeats, query, stop, result)
        return result


def _answer(terms: Terms, repeats: float, query: Query, stop: Bools, result: Result) -> float:
    """Append what is wanted to the result's lists, and return the sentence's log weight."""
    grammar, table, want, length = terms.grammar, terms.grammar.table, query.want, terms.length
    size, by_maxima = len(table), bool(want & (Want.BEST_TREE | Want.BEST_FOREST))
    empty = _empty_weights(grammar, by_maxima)
    chart = Chart(terms, MAX if by_maxima else SUM, empty, length, stop)
    total = chart.inside(chart.root)
    alpha = chart.outside() if want & base.NEED_OUTSIDE else {}
    uses = [*chart.uses(alpha)] if total else []
    reads = [(item, term.codes, used) for item, term, used in uses if not term.children]
    if stop[0]:
        return -math.inf
    if want & (Want.RULE_COUNTS | Want.ENTROPY):
        counts = _counts_in_empty_trees(chart, alpha)
        expected = sum(
            counts[rule] * math.log(grammar.weights[rule]) for rule in counts.nonzero()[0]
        )
        for _, term, used in uses:
            counts[[code for code in term.codes if 0 <= code < size]] += used
            expected += used * log(term.weight)
        if Want.ENTROPY in want:
            result.entropies.append(log(total) - expected if total else 0.0)
        else:
            result.uses.append((np.arange(len(counts)), repeats * counts))
    if Want.LEAF_POSTERIORS in want:
        leaves = [
            (-2 - edge, *((item.symbol, min(*rule, size)) if rule else (-1, size)), repeats * used)
            for item, (*rule, edge), used in reads
        ]
        result.leaves.append(np.array(leaves, base.LEAF))
    if Want.STATES in want:
        states = np.unique(table.parents[table.rule_of_child[table.children < 0]])
        result.states.append(rows := np.zeros((length, len(states))))
        for (symbol, start, end, _), _, used in reads:
            rows[start:end, states.searchsorted(getattr(symbol, "parent", symbol))] += used
    if want & base.SPAN_VALUES:
        result.spans.append(_span_values(chart, alpha, query))
    if Want.BEST_TREE in want:
        result.trees.append(_best_tree(chart))
    if want & base.FORESTS:
        result.forests.append(chart)
    if Want.PREFIXES in want:
        masses = _decimals(finite_masses(grammar, "prefix probabilities"))
        charts = (Chart(terms, SUM, empty, end + 1, stop, masses) for end in range(length))
        result.prefixes.append(np.array([*(log(c.inside(c.root)) for c in charts), log(total)]))
    return log(total)


@per_grammar
def _empty_weights(grammar: Grammar, by_maxima: bool) -> list[Decimal]:
    """Each nonterminal's weight of deriving nothing. Refuses a grammar that diverges."""
    use, empties = usage(grammar), Empties(grammar.table)
    if by_maxima:
        with np.errstate(divide="ignore"):
            logs = np.log(grammar.weights * use.used[grammar.table.parents])
        best, _, rising = empties.best(logs)
        refuse_gains(grammar, rising)
        empty = [Decimal(each).exp() for each in best]
    else:
        empty = _decimals(empties.weights(grammar.weights))
    steps, emitters = [], dict.fromkeys(np.flatnonzero(use.used & use.emits).tolist(), ONE)
    for parent in emitters:
        for _, weight, children in rules_of(grammar)[parent]:
            factors = [ZERO if isinstance(child, Word) else empty[child] for child in children]
            for at, child in enumerate(children):
                if child in emitters and all(others := factors[:at] + factors[at + 1 :]):
                    steps.append((parent, child, math.prod(others, start=weight)))
    # A symbol is on a cycle that diverges if chains to it, and chains from it, both do.
    on_cycle = np.ones(len(empty), bool)
    for own in steps, [(child, parent, weight) for parent, child, weight in steps]:
        chains = solve(MAX if by_maxima else SUM, emitters, own)
        on_cycle &= [chains.get(symbol) == INFINITY for symbol in range(len(empty))]
    if by_maxima:
        refuse_gains(grammar, on_cycle)
    else:
        refuse_infinite_sums(grammar, np.array([each == INFINITY for each in empty]), on_cycle)
    return empty


def _counts_in_empty_trees(chart: Chart, alpha: dict[Item, Decimal]) -> Floats:
    grammar, total = chart.terms.grammar, chart.inside(chart.root)
    counts, roots = np.zeros(len(grammar.table)), np.zeros(len(grammar.nonterminals))
    for item, above in alpha.items():
        if item.start == item.end and total and above and (below := chart.inside(item)):
            np.add.at(roots, np.array(item.symbol, np.int64), float(above * below / total))
    if roots.any():
        empties = Empties(grammar.table)
        empties.add_counts(counts, grammar.weights, empties.weights(grammar.weights), roots)
    return counts


def _span_values(chart: Chart, alpha: dict[Item, Decimal], query: Query) -> SpanValues:
    side, total, columns = chart.terms.length + 1, chart.inside(chart.root), query.columns
    assert columns is not None
    posteriors, inside, outside = np.full((3, side, side, query.width + 1), ZERO)  # -1 is spare.
    for item, above in alpha.items():
        if isinstance(item.symbol, int) and item.start < item.end and above:
            cell = item.start, item.end, columns[item.symbol]
            outside[cell] += above
            if total and (below := chart.inside(item)):
                posteriors[cell] += above * below / total
    columns = columns if query.inside_columns is None else query.inside_columns
    for start, end in np.transpose(np.triu_indices(side, 1)).tolist():
        for symbol, column in enumerate(columns):
            inside[start, end, column] += chart.inside(chart.terms.shown(symbol, start, end))
    values = posteriors[..., :-1].astype(float), _wide(inside[..., :-1]), _wide(outside[..., :-1])
    wanted = (
        v if w in query.want else v.ravel()[:0]
        for v, w in zip(values, base.SPAN_VALUES, strict=True)
    )
    return SpanValues(*wanted, np.zeros(side, np.int64))  # type: ignore[call-arg]


def _best_tree(chart: Chart) -> Ints:
    codes: list[int] = []
    pending: list[Any] = [chart.root] if chart.inside(chart.root) else []
    while pending:
        step = chart.options(item := pending.pop()).step(chart.best(item))
        codes += step.codes
        pending += reversed(step.items)
        base.check_size(len(codes))
    return np.array(codes, np.int64)


def _decimals(values: Values) -> list[Decimal]:
    both = zip(values.tolist(), is_infinite(values), strict=True)
    return [
        INFINITY if is_so else Decimal(m) * 2 ** Decimal(e if m else 0) for (m, e), is_so in both
    ]


def _wide(values: Any) -> Values:
    def split(value: Decimal) -> tuple[float, float]:
        if value == INFINITY:
            return 1.0, INFINITE_EXPONENT
        power = round(value.adjusted() * math.log2(10)) if value else 0
        return float(value / 2 ** Decimal(power)), power

    return wide(*np.vectorize(split, [float, float])(values))
