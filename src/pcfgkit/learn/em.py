"""Expectation–maximisation."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pcfgkit.compile.compiled import LayoutName
from pcfgkit.errors import NoParseError, UsageError
from pcfgkit.inference.encoding import encode
from pcfgkit.inference.scores import ExpectedCounts, Progress, log_likelihood, sweep
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar

EStep = Callable[[Grammar, bool], ExpectedCounts]
"""Gives the sentences' log probabilities, and their counts if the flag is set."""

# A smaller relative fall is rounding, not a change.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Fit:
    """The state of training after some number of steps."""

    grammar: Grammar
    log_likelihoods: list[float]
    """Over the sentences that parse: before any step, then after each."""
    log_probs: Floats = field(repr=False)
    """Each sentence's, under `grammar`."""
    unparsed: tuple[int, ...]
    """The lines of the sentences that have no parse."""
    normalized: bool
    """Whether the starting weights had to be normalised."""
    fell: bool
    """Whether the last step lowered the likelihood (times the prior), or lost a sentence."""
    converged: bool

    @property
    def iterations(self) -> int:
        return len(self.log_likelihoods) - 1


def train(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    iterations: int = 100,
    tol: float = 1e-6,
    threads: int | None = None,
    layout: LayoutName | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Re-estimate a grammar's weights, starting from its normalised ones.

    Stops after `iterations` steps, or at a step whose relative gain is below `tol`; 0 turns that
    test off. Raises `NoParseError` if no sentence parses.
    """
    steps = train_steps(
        grammar,
        sentences,
        iterations=iterations,
        tol=tol,
        threads=threads,
        layout=layout,
        progress=progress,
    )
    return deque(steps, maxlen=1)[0]


def train_steps(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    iterations: int = 100,
    tol: float = 1e-6,
    threads: int | None = None,
    layout: LayoutName | None = None,
    progress: Progress | None = None,
) -> Iterator[Fit]:
    """As `train`, but yields the fit before any step and after each one."""
    if iterations < 0 or not tol >= 0:
        raise UsageError(f"got iterations={iterations} and tol={tol}; both must be 0 or more")
    corpus = Corpus.of(sentences)
    encoded = encode(grammar.table, corpus)

    def e_step(current: Grammar, with_counts: bool) -> ExpectedCounts:
        return sweep(current, encoded, with_counts, threads, layout, progress)

    return _steps(grammar, corpus, e_step, iterations, tol)


def _steps(
    grammar: Grammar, corpus: Corpus, e_step: EStep, iterations: int, tol: float
) -> Iterator[Fit]:
    normalized = not grammar.is_normalized
    grammar = grammar.normalized()
    history: list[float] = []
    objective, missing = -math.inf, len(corpus)
    for iteration in range(iterations + 1):
        counts, log_probs = e_step(grammar, iteration < iterations)
        parses = np.isfinite(log_probs)
        if not parses.any():
            raise NoParseError(_no_parse_message(grammar, corpus))
        unparsed = tuple(corpus.lines[index] for index in np.flatnonzero(~parses).tolist())
        history.append(log_likelihood(corpus.weights, log_probs))
        before, objective = objective, history[-1] + _log_prior(grammar)
        gain, scale = objective - before, abs(objective)
        fell = gain < -_ROUNDING * max(scale, len(corpus)) or len(unparsed) > missing
        # A step that changes which sentences parse compares two different sums.
        converged = tol > 0 and not fell and len(unparsed) == missing and gain <= tol * scale
        missing = len(unparsed)
        yield Fit(grammar, history.copy(), log_probs, unparsed, normalized, fell, converged)
        if converged or iteration == iterations:
            return
        grammar = reestimate(grammar, counts)


def reestimate(grammar: Grammar, counts: Floats) -> Grammar:
    """The M-step: each rule's count and pseudo-count, over its parent's total.

    A parent whose total is 0 keeps its weights.
    """
    parents = grammar.table.parents
    counts = (counts + grammar.pseudocounts).clip(min=0)
    totals = sum_by(parents, counts, len(grammar.nonterminals))[parents]
    return grammar.with_weights(np.divide(counts, totals, grammar.weights.copy(), where=totals > 0))


def _log_prior(grammar: Grammar) -> float:
    """Σ pseudo-count · ln weight: with it added, the likelihood is what an M-step raises."""
    rules = np.flatnonzero(grammar.pseudocounts)
    rules = rules[grammar.weights[rules] > 0]
    return math.fsum(grammar.pseudocounts[rules] * np.log(grammar.weights[rules]))


def _no_parse_message(grammar: Grammar, corpus: Corpus) -> str:
    if not len(corpus):
        return "there are no sentences to train on; give at least one"
    for line, words in zip(corpus.lines, corpus, strict=True):
        for word in words:
            if word not in grammar.table.word_index:
                return (
                    f"none of the {len(corpus):,} sentences parses; for one thing, the grammar "
                    f"lacks the word {word!r} of line {line}. Add rules for the missing words"
                )
    return (
        f"none of the {len(corpus):,} sentences parses as {grammar.start!r}; "
        "check the start symbol and the rules"
    )
