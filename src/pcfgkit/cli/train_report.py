"""What `train` says as it goes."""

from __future__ import annotations

import pcfgkit as pk
from pcfgkit.cli import report
from pcfgkit.cli.console import say


def say_what_changed(fit: pk.Fit, previous: pk.Fit | None, settings: pk.Settings) -> None:
    if previous is None:
        if fit.iterations or fit.restart:
            say("resuming from the checkpoint")
        if fit.normalized:
            say("normalized the grammar: the weights of some parent did not sum to 1")
        if rules := int((fit.grammar.pseudocounts != 0).sum()):
            say(f"using the pseudo-counts of {report.counted(rules, 'rule')}")
    if settings.restarts > 1 and (previous is None or fit.restart != previous.restart):
        say(f"run {fit.restart + 1} of {settings.restarts}")
    if previous is None or fit.unparsed != previous.unparsed:
        report.say_unparsed(fit.unparsed)
    if fit.fell:
        say(f"warning: the {_objective(fit, settings)} fell in iteration {fit.iterations}")


def _objective(fit: pk.Fit, settings: pk.Settings) -> str:
    if settings.method == "vb":
        return "variational bound"
    name = "best trees' likelihood" if settings.method == "viterbi" else "likelihood"
    return f"{name} with its prior" if settings.prior or fit.grammar.pseudocounts.any() else name


def report_iteration(
    fit: pk.Fit, perplexity: pk.Perplexity, settings: pk.Settings, json: bool
) -> None:
    heldout = fit.heldout_log_likelihoods[-1] if fit.heldout_log_likelihoods else None
    if not json:
        parts = [f"iteration {fit.iterations}: {report.perplexity_text(perplexity)}"]
        if settings.method != "em" and fit.iterations:
            parts.append(f"{_objective(fit, settings)} {fit.objectives[-1]:.6f}")
        if heldout is not None:
            parts.append(f"held-out log likelihood {heldout:.6f} over {fit.rank[0]:,.0f} parsed")
        say("; ".join(parts))
        return
    row = report.json_line(
        iteration=fit.iterations,
        log_likelihood=fit.log_likelihoods[-1],
        objective=fit.objectives[-1],
        heldout_log_likelihood=heldout,
        restart=fit.restart,
        perplexity=perplexity.value,
        parsed=perplexity.parsed,
        sentences=perplexity.sentences,
        unparsed_lines=fit.unparsed,
        fell=fit.fell,
        converged=fit.converged,
    )
    report.write_results("-", [row])


def why_it_stopped(fit: pk.Fit, settings: pk.Settings) -> str:
    steps = report.counted(fit.iterations, "iteration")
    if fit.converged:
        return f"converged after {steps}: the relative gain was below --tol {settings.tol:g}"
    if fit.stopped_early:
        return f"stopped after {steps}: the last {settings.patience} did no better on held-out text"
    if fit.iterations < settings.warm_up:
        return (
            f"warning: stopped at the limit of {steps}, before annealing or the curriculum ended; "
            f"raise --iterations above {settings.warm_up}"
        )
    return f"stopped at the limit of {steps}; raise --iterations to go on"
