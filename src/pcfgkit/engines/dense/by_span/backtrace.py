"""The best trees. The walk down finds each choice again, and of equal ones takes the first."""

import math
from typing import NamedTuple

from pcfgkit.analysis.closure import LOG_ROUNDING
from pcfgkit.engines.base import WORD
from pcfgkit.engines.dense.by_span.cells import SpanChart, SpanGrammar, cell_at, extent, fill_chart
from pcfgkit.engines.job import Found, Job, Spans
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Values, padded


class Choices(NamedTuple):
    """The code of each weight of a `SpanGrammar`, or `WORD` for none, and the unary rules."""

    codes: Ints
    root_codes: Ints
    entry_codes: Ints
    unary_codes: Ints
    unary_parent: Ints
    unary_child: Ints
    unary_logs: Floats


class Walk(NamedTuple):
    stack: Ints  # Room for the symbol, start and end of each node that is still to be expanded,
    logs: Floats  # and for `best_chains`.
    first_step: Ints


def dense_best_trees(
    grammar: SpanGrammar,
    choices: Choices,
    job: Job,
    spans: Spans,
    chart: SpanChart,
    walk: Walk,
    found: Found,
) -> None:
    count = 0
    for sentence in range(len(found.log_probs)):
        words = job.tokens[job.offsets[sentence] : job.offsets[sentence + 1]]
        fill_chart(grammar, job, spans, chart, sentence)
        if job.stop[0]:
            return
        best, root = -math.inf, 0
        for symbol in range(extent(grammar, len(words))):
            log = chart.inside[cell_at(grammar, 0, len(words)) + symbol]["log"]
            if log + grammar.root_weights[symbol]["log"] > best:
                best, root = log + grammar.root_weights[symbol]["log"], symbol
        if best > -math.inf:
            count = _walk(grammar, choices, job, chart, walk, words, root, found.codes, count)
        found.log_probs[sentence], found.ends[sentence] = best, count


@step
def best_chains(choices: Choices, logs: Floats, first_step: Ints) -> None:
    """From a cell's `logs` before unary rules, the rule that starts each best chain, or -1.

    A rule must gain more than rounding can, so these never lead round a cycle.
    """
    first_step[:] = -1
    for _ in range(len(logs)):
        has_changed = False
        for rule, parent in enumerate(choices.unary_parent):
            child = choices.unary_child[rule]
            log = choices.unary_logs[rule] + logs[child] if child < len(logs) else -math.inf
            if log - len(logs) * 2.0**-52 * abs(log) - 2 * LOG_ROUNDING > logs[parent]:
                logs[parent], first_step[parent], has_changed = log, rule, True
        if not has_changed:
            return


@step
def _walk(
    grammar: SpanGrammar,
    choices: Choices,
    job: Job,
    chart: SpanChart,
    walk: Walk,
    words: Ints,
    root: int,
    out: Ints,
    count: int,
) -> int:
    """Write the tree at `out[count:]`, and return where it ends."""
    stack, top = walk.stack, 3
    stack[0], stack[1], stack[2] = root, 0, len(words)
    out[count] = choices.root_codes[root]
    count += int(out[count] != WORD)
    while top:
        top -= 3
        symbol, start, end = stack[top], stack[top + 1], stack[top + 2]
        if len(choices.unary_codes):
            logs = walk.logs[: extent(grammar, end - start)]
            for at in range(len(logs)):
                logs[at] = chart.feet[cell_at(grammar, start, end) + at]["log"]
            best_chains(choices, logs, walk.first_step)
            while walk.first_step[symbol] >= 0:
                rule = walk.first_step[symbol]
                out[count], symbol = choices.unary_codes[rule], choices.unary_child[rule]
                count += 1
        if end > start + 1:
            left, right, middle = _best_split(grammar, chart.inside, symbol, start, end)
            pair = left * grammar.symbols + right
            out[count] = choices.codes[pair * padded(grammar.phrasal) + symbol]
            stack[top], stack[top + 1], stack[top + 2] = right, middle, end
            stack[top + 3], stack[top + 4], stack[top + 5] = left, start, middle
            top += 6
        else:
            entry = job.lexicon.start[words[start]] + 0
            while job.lexicon.symbol[entry] != symbol + grammar.skipped:
                entry += 1
            out[count] = choices.entry_codes[entry]
            count += int(out[count] != WORD)
            out[count] = WORD
        count += 1
    return count


@step
def _best_split(
    grammar: SpanGrammar, beta: Values, parent: int, start: int, end: int
) -> tuple[int, int, int]:
    best, choice, parents = -math.inf, (0, 0, 0), padded(grammar.phrasal)
    for middle in range(start + 1, end):
        before, after = cell_at(grammar, start, middle), cell_at(grammar, middle, end)
        for left in range(extent(grammar, middle - start)):
            own = beta[before + left]["log"]
            for right in range(extent(grammar, end - middle) * (own > -math.inf)):
                rule = grammar.weights[(left * grammar.symbols + right) * parents + parent]["log"]
                log = own + beta[after + right]["log"] + rule
                if log > best:
                    best, choice = log, (left, right, middle)
    return choice
