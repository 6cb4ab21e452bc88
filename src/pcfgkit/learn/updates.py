"""From counts to weights: the M-steps, and the prior's part in each one's objective."""

import math

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.learn.ties import tied_weights
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.grammar import Grammar


def parent_sums(grammar: Grammar, values: Floats) -> Floats:
    """For each rule, the sum of the values over its parent's rules."""
    parents = grammar.table.parents
    return sum_by(parents, values, len(grammar.nonterminals))[parents]


def _free_mass(grammar: Grammar) -> Floats | float:
    """For each rule, what its parent's frozen rules leave."""
    if not grammar.constraints.frozen.any():
        return 1.0
    return (1 - parent_sums(grammar, grammar.weights * grammar.constraints.frozen)).clip(min=0)


def most_likely(grammar: Grammar, counts: Floats) -> Floats:
    """The weights that maximise Σ count · ln weight: each count over its parent's total.

    Negative counts are taken as 0. A parent with no count keeps its weights.
    """
    counts = np.where(grammar.constraints.frozen, 0.0, counts)
    if grammar.constraints.tie_names:
        return tied_weights(grammar, counts)
    counts = counts.clip(min=0)
    totals = parent_sums(grammar, counts)
    moves = (totals > 0) & ~grammar.constraints.frozen
    return np.divide(counts * _free_mass(grammar), totals, grammar.weights.copy(), where=moves)


def starting_weights(grammar: Grammar) -> Floats:
    """The nearest weights that sum to 1, with frozen ones as they are and tied ones equal."""
    if not grammar.constraints.exist:
        return grammar.normalized().weights
    frozen_mass = parent_sums(grammar, grammar.weights * grammar.constraints.frozen)
    if frozen_mass.max() > 1 + 1e-9:
        raise UsageError(
            f"the frozen rules of {grammar.rules[int(frozen_mass.argmax())].parent} weigh "
            f"{frozen_mass.max():g} together; lower them to 1 or less"
        )
    return most_likely(grammar, grammar.weights)


def log_prior(grammar: Grammar, pseudocounts: Floats) -> float:
    """Σ pseudo-count · ln weight. An M-step raises the sum of this and the log likelihood."""
    if not pseudocounts.any():
        return 0.0
    can_move = ~grammar.constraints.frozen & (_free_mass(grammar) > 0)
    rules = np.flatnonzero((pseudocounts != 0) & can_move)
    weights, pseudocounts = grammar.weights[rules], pseudocounts[rules]
    if np.any((weights == 0) & (pseudocounts > 0)):
        return -math.inf
    return float(np.sum(pseudocounts[weights > 0] * np.log(weights[weights > 0])))


def _expected_logs(grammar: Grammar, posterior: Floats) -> Floats:
    """E[ln weight] under a Dirichlet per parent; -inf where the concentration is not positive."""
    from scipy.special import digamma

    posterior = np.where(grammar.constraints.frozen, 0.0, posterior.clip(min=0))
    live, logs = posterior > 0, np.full(len(posterior), -math.inf)
    logs[live] = digamma(posterior[live]) - digamma(parent_sums(grammar, posterior)[live])
    return logs


def mean_field(grammar: Grammar, posterior: Floats) -> Floats:
    """Variational Bayes's weights, exp E[ln weight], which sum to less than 1."""
    weights = np.exp(_expected_logs(grammar, posterior)) * _free_mass(grammar)
    return np.where(grammar.constraints.frozen, grammar.weights, weights)


def dirichlet_divergence(grammar: Grammar, posterior: Floats, prior: Floats) -> float:
    """KL(posterior ‖ prior) over all parents, which the variational bound subtracts."""
    from scipy.special import gammaln

    free = np.flatnonzero(~grammar.constraints.frozen)

    def log_normaliser(concentrations: Floats) -> float:
        totals = sum_by(grammar.table.parents[free], concentrations[free], 0)
        return float(gammaln(concentrations[free]).sum() - gammaln(totals[totals > 0]).sum())

    expected = np.sum((posterior - prior)[free] * _expected_logs(grammar, posterior)[free])
    return float(expected) + log_normaliser(prior) - log_normaliser(posterior)


def tempered(grammar: Grammar, temperature: float) -> Grammar:
    """Weights under which each tree's is raised to the power 1 / temperature."""
    return (
        grammar if temperature == 1 else grammar.with_weights(grammar.weights ** (1 / temperature))
    )
