"""One iteration of training: evaluate the current weights, then find the next ones."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcfgkit.errors import DivergenceError, NoParseError, UsageError
from pcfgkit.inference.scores import log_likelihood
from pcfgkit.learn import updates
from pcfgkit.learn.acceleration import extrapolate
from pcfgkit.learn.data import Pass, TrainingSet
from pcfgkit.learn.fit import Fit
from pcfgkit.learn.settings import Settings, temperature_at
from pcfgkit.learn.state import State
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.grammar import Grammar

# A smaller relative fall is rounding, not a change.
_ROUNDING = 1e-12


class _Evaluation(NamedTuple):
    grammar: Grammar
    counts: Floats
    log_probs: Floats
    objective: float
    parsed: int
    zeroed: int


def _parsed(data: TrainingSet, log_probs: Floats) -> int:
    """A sentence whose count is 0 has no say in the weights, so losing it is no fall."""
    return int(np.count_nonzero(np.isfinite(log_probs) & (data.weights > 0)))


class Trainer:
    """`advance` depends on nothing but its state, so a run can be resumed from any."""

    def __init__(
        self, grammar: Grammar, data: TrainingSet, heldout: TrainingSet | None, settings: Settings
    ) -> None:
        if not len(data.lines):
            raise NoParseError("there are no sentences to train on; give at least one")
        if not data.weights.any():
            raise NoParseError("every sentence has the count 0; give at least one a higher count")
        if heldout is not None and not heldout.weights.any():
            raise NoParseError("there are no held-out sentences; give at least one, or drop them")
        self.grammar = grammar.with_weights(updates.starting_weights(grammar))
        self.data, self.heldout, self.settings = data, heldout, settings
        self._normalized = not np.allclose(self.grammar.weights, grammar.weights, 1e-12, 0)
        self._prior = grammar.pseudocounts + settings.prior
        self._counting: Pass = "viterbi" if settings.method == "viterbi" else "counts"
        if settings.method == "vb" and not np.all((self._prior > 0) | grammar.constraints.frozen):
            raise UsageError(
                "variational Bayes needs every rule's prior above 0; set prior (--prior)"
            )
        if settings.method == "vb" and grammar.constraints.tie_names:
            raise UsageError("tied rules have no Dirichlet posterior; untie them, or use EM")

    def start(self, restart: int = 0, kept: Fit | None = None) -> State:
        weights = self.grammar.weights
        if restart:
            noise = np.random.default_rng([self.settings.seed, restart]).exponential(
                size=len(weights)
            )
            weights = updates.most_likely(self.grammar, weights * noise)
        return State(weights, restart, kept=kept)

    def advance(self, state: State) -> tuple[Fit, State | None]:
        """The fit at this state, and the next state unless training is over."""
        settings, evaluation = self.settings, self._evaluate(state)
        # An overshoot can land as high as it began, so only a plain step may end the run.
        is_futile = self._fell(state, evaluation) or self._converged(state, evaluation)
        if state.momentum > 1 and state.plain is not None and is_futile:
            weights = self._weights_from(evaluation.grammar, state.plain)
            state = replace(
                state,
                weights=weights,
                statistics=state.plain,
                momentum=0,
                e_steps=state.e_steps + 1,
            )
            evaluation = self._evaluate(state)
        fit, state = self._judge(state, evaluation)
        if not (fit.converged or fit.stopped_early or fit.iterations >= settings.iterations):
            return fit, self._step(state, evaluation)
        if state.restart + 1 < settings.restarts:
            return fit, self.start(state.restart + 1, fit.best)
        return fit, None

    def _evaluate(self, state: State) -> _Evaluation:
        settings, data = self.settings, self.data
        grammar = self.grammar.with_weights(state.weights)
        temperature, subset = self._temperature(state.iteration), self._admitted(state.iteration)
        is_last = state.iteration >= settings.iterations
        needs_counts = not (is_last or (settings.batch_size and state.iteration))
        kind = self._counting if needs_counts or settings.method == "viterbi" else "inside"
        counts, scores = self._run(grammar, temperature, kind, subset)
        is_plain = temperature == 1 and subset is None and kind != "viterbi"
        log_probs = scores if is_plain else data.run(grammar, "inside").log_probs
        parsed = _parsed(data, log_probs)
        if not parsed:
            raise NoParseError(
                f"none of the {len(log_probs):,} sentences parses: {data.why_none_parses(grammar)}"
            )
        if np.any(
            np.isinf(scores) & np.isfinite(log_probs if subset is None else log_probs[subset])
        ):
            raise UsageError(
                f"at temperature {temperature:g}, weights that some sentences need are too small "
                "for a float; use a temperature nearer 1"
            )
        weights = data.weights if subset is None else data.weights[subset]
        objective = temperature * log_likelihood(weights, scores) + self._prior_term(grammar, state)
        zeroed = int(np.count_nonzero((self._prior < 0) & (state.weights == 0)))
        return _Evaluation(grammar, counts, log_probs, objective, parsed, zeroed)

    def _run(
        self, grammar: Grammar, temperature: float, kind: Pass, subset: Ints | None
    ) -> tuple[Floats, Floats]:
        try:
            return self.data.run(updates.tempered(grammar, temperature), kind, subset)
        except DivergenceError as error:
            cause = str(error).partition(";")[0]
            if temperature != 1:
                message = f"at temperature {temperature:g}, {cause}; use a lower temperature"
            else:
                message = f"training normalises the grammar, and then {error}"
            raise DivergenceError(message) from None

    def _prior_term(self, grammar: Grammar, state: State) -> float:
        if self.settings.method != "vb":
            return updates.log_prior(grammar, self._prior)
        if state.statistics is None:
            return -math.inf  # The starting weights are a point, not a posterior.
        return -updates.dirichlet_divergence(grammar, state.statistics, self._prior)

    def _temperature(self, iteration: int) -> float:
        fraction = iteration / self.settings.anneal_steps
        return temperature_at(fraction, self.settings.temperature) if fraction < 1 else 1.0

    def _admitted(self, iteration: int) -> Ints | None:
        """The curriculum's sentences: a growing share, with all those of the same length."""
        if iteration >= self.settings.curriculum:
            return None
        share = (iteration + 1) / (self.settings.curriculum + 1)
        return np.flatnonzero(self.data.lengths <= np.quantile(self.data.lengths, share))

    def _is_settled(self, state: State) -> bool:
        """Whether this iteration's objective is the same function as the last one's."""
        return state.iteration > self.settings.warm_up

    def _gain(self, state: State, evaluation: _Evaluation) -> float:
        """The last step's, with rounding taken as 0. NaN if the two sums have different terms."""
        terms = evaluation.parsed, evaluation.zeroed
        if not self._is_settled(state) or terms != (state.parsed, state.zeroed):
            return math.nan
        gain = evaluation.objective - state.objectives[-1]
        size = max(abs(state.objectives[-1]), self.data.weights.sum(), abs(self._prior).sum())
        return 0.0 if -_ROUNDING * size <= gain < 0 else gain

    def _fell(self, state: State, evaluation: _Evaluation) -> bool:
        return evaluation.parsed < state.parsed or self._gain(state, evaluation) < 0

    def _converged(self, state: State, evaluation: _Evaluation) -> bool:
        tol = self.settings.tol
        return tol > 0 and 0 <= self._gain(state, evaluation) <= tol * abs(evaluation.objective)

    def _judge(self, state: State, evaluation: _Evaluation) -> tuple[Fit, State]:
        """The fit, and the state with this iteration in its history."""
        settings, (grammar, _, log_probs, objective, parsed, zeroed) = self.settings, evaluation
        fell, is_settled = self._fell(state, evaluation), self._is_settled(state)

        rank, heldout, best = (float(parsed), objective), [], state.heldout_best
        if self.heldout:
            scores = self.heldout.run(grammar, "inside").log_probs
            heldout = [log_likelihood(self.heldout.weights, scores)]
            rank = float(_parsed(self.heldout, scores)), heldout[0]
            if not rank[0] and state.kept is None:
                raise NoParseError(
                    f"no held-out sentence parses after {state.iteration} steps: a prior keeps "
                    f"unseen rules alive; otherwise {self.heldout.why_none_parses(grammar)}"
                )
            if is_settled and (best is None or rank > best[:2]):
                best = *rank, state.iteration

        kept, is_scored = state.kept, is_settled or state.iteration >= settings.iterations
        fit = Fit(
            grammar=grammar,
            log_likelihoods=[*state.log_likelihoods, log_likelihood(self.data.weights, log_probs)],
            objectives=[*state.objectives, objective],
            heldout_log_likelihoods=state.heldout_log_likelihoods + heldout,
            log_probs=log_probs,
            unparsed=tuple(
                self.data.lines[i] for i in np.flatnonzero(log_probs == -np.inf).tolist()
            ),
            normalized=self._normalized,
            fell=fell,
            converged=self._converged(state, evaluation),
            stopped_early=best is not None and state.iteration - best[2] >= settings.patience,
            restart=state.restart,
            e_steps=state.e_steps,
            rank=rank,
            better=kept if kept and (kept.rank >= rank or not is_scored) else None,
        )
        return fit, replace(
            state,
            parsed=parsed,
            zeroed=zeroed,
            log_likelihoods=fit.log_likelihoods,
            objectives=fit.objectives,
            heldout_log_likelihoods=fit.heldout_log_likelihoods,
            heldout_best=best,
            kept=fit.best if self.heldout and is_settled else kept,
        )

    def _step(self, state: State, evaluation: _Evaluation) -> State:
        """The M-step. The state's history already holds the iteration that was evaluated."""
        grammar, iteration = evaluation.grammar, state.iteration - 1
        state = replace(state, e_steps=state.e_steps + 1)
        if self.settings.batch_size and state.statistics is not None:
            return self._online_pass(state, grammar, state.statistics, self.settings.batch_size)
        statistics = plain = self._with_prior(evaluation.counts, iteration)
        if self.settings.accelerate and iteration >= self.settings.warm_up:
            if state.momentum and state.plain is not None:
                statistics = extrapolate(plain, state.plain)
            state = replace(state, plain=plain, momentum=state.momentum + 1)
        return replace(
            state, weights=self._weights_from(grammar, statistics), statistics=statistics
        )

    def _online_pass(self, state: State, grammar: Grammar, statistics: Floats, size: int) -> State:
        """Blend each batch's counts, scaled up to the corpus, into the running ones."""
        settings, iteration, batches = self.settings, state.iteration - 1, state.batches
        admitted = self._admitted(iteration)
        rng = np.random.default_rng([settings.seed, state.restart, iteration])
        order = rng.permutation(np.arange(len(self.data.lines)) if admitted is None else admitted)
        for batch in np.array_split(order, math.ceil(len(order) / size)):
            counts, _ = self._run(
                grammar, self._temperature(iteration), self._counting, np.sort(batch)
            )
            fresh = self._with_prior(counts * (len(order) / len(batch)), iteration)
            share = (batches + 2) ** -settings.decay
            statistics = (1 - share) * statistics + share * fresh
            grammar = grammar.with_weights(self._weights_from(grammar, statistics))
            batches += 1
        return replace(state, weights=grammar.weights, statistics=statistics, batches=batches)

    def _with_prior(self, counts: Floats, iteration: int) -> Floats:
        if iteration < self.settings.curriculum:
            # One use per parent at the starting weights, or rules that only longer sentences need
            # would be dead by the time those arrive.
            counts = counts + self.grammar.weights
        return counts + self._prior

    def _weights_from(self, grammar: Grammar, statistics: Floats) -> Floats:
        update = updates.mean_field if self.settings.method == "vb" else updates.most_likely
        return update(grammar, statistics)
