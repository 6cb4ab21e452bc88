"""The prefixes of a dense grammar."""

import numpy as np

from pcfgkit.analysis.closure import Closure
from pcfgkit.analysis.masses import finite_masses
from pcfgkit.analysis.unary import Closed, UnarySteps
from pcfgkit.engines.charts import no_spans
from pcfgkit.engines.dense.by_span.prefix_passes import Predictions, dense_prefixes
from pcfgkit.engines.dense.by_span.weights import ZERO, chart_for, spread_out, weights_of
from pcfgkit.engines.dense.plan import DensePlan
from pcfgkit.engines.job import Job, Report
from pcfgkit.engines.precision import Precision, in_precision
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.scratch import borrowed
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import Values, padded
from pcfgkit.simd.wide import times, wide, wide_sum_by


@per_grammar
def left_corners(grammar: Grammar, plan: DensePlan) -> Closed:
    """The steps from each parent to its first child, with any second child summed out."""
    mass = wide(np.ones(plan.size + 1))  # The last is that of a unary rule's missing child.
    own = finite_masses(grammar, "prefix probabilities")
    mass[: plan.nodes] = own[plan.symbols.nonterminal_of[plan.has_root :]]
    rules = np.append(plan.binary, plan.unary)
    left, right = plan.children(rules), np.append(plan.children(plan.binary, 1), 0 * plan.unary - 1)
    # A symbol with no trees begins no prefix, and its left corners need not converge.
    weights = times(wide(grammar.weights[rules] * (mass["mantissa"][left] > 0)), mass[right])
    corners = wide_sum_by(
        left * plan.phrasal + plan.parents(rules), weights, plan.size * plan.phrasal
    )
    return UnarySteps(*np.divmod(np.arange(len(corners)), plan.phrasal), plan.size).close(corners)


@per_grammar
def _top_down(grammar: Grammar, plan: DensePlan, precision: Precision) -> tuple[Values, Closure]:
    rules, corners = plan.binary, left_corners(grammar, plan).closure
    by_parent = np.full((plan.phrasal, plan.size, padded(plan.size)), ZERO)
    by_parent[plan.parents(rules), plan.children(rules, 0), plan.children(rules, 1)] = rules
    weights = spread_out(weights_of(grammar, plan, precision).weights, by_parent)
    return weights, corners._replace(factor=in_precision(corners.factor, precision))


def weigh_prefixes(
    grammar: Grammar, plan: DensePlan, precision: Precision, job: Job, report: Report
) -> Values:
    """As `chart_prefixes` needs."""
    arrays, prefixes = weights_of(grammar, plan, precision).arrays, np.zeros_like(job.scales)
    rows, dtype = (1, int(job.offsets[1]) * plan.size), prefixes.dtype
    requests = [(count * padded(plan.size), dtype) for count in rows]
    with borrowed(requests) as room, chart_for(arrays, job) as chart:
        predictions = Predictions(*_top_down(grammar, plan, precision), *room)
        run = kernel(dense_prefixes, precision.variant)
        run(arrays, predictions, job, no_spans(dtype), chart, report, prefixes)
    return prefixes
