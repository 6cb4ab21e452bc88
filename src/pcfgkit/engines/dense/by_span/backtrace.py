"""The best trees. The walk down finds each choice again, and of equal ones takes the first."""

import math
from typing import NamedTuple

from pcfgkit.engines.dense.by_span.cells import Cells, Table, cell_at, extent, fill_chart
from pcfgkit.engines.job import Job
from pcfgkit.engines.sparse.backtrace import WORD, Found
from pcfgkit.model.arrays import Ints
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import Values, padded


class Choices(NamedTuple):
    """The rule of each weight of a `Table`, or `WORD` for none."""

    rules: Ints
    root_rules: Ints
    entry_rules: Ints
    stack: Ints  # Room for the symbol, start and end of each node that is still to be expanded.


def table_best_trees(table: Table, choices: Choices, job: Job, cells: Cells, found: Found) -> None:
    """`found.rules` needs three places per word."""
    count = 0
    for sentence in range(len(found.log_probs)):
        words = job.tokens[job.offsets[sentence] : job.offsets[sentence + 1]]
        fill_chart(table, job, cells, job.offsets[sentence], len(words))
        if job.stop[0]:
            return
        best, root = -math.inf, 0
        for symbol in range(extent(table, len(words))):
            log = cells.spans[cell_at(table, 0, len(words)) + symbol]["log"]
            if log + table.root_weights[symbol]["log"] > best:
                best, root = log + table.root_weights[symbol]["log"], symbol
        if best > -math.inf:
            count = _walk(table, choices, cells, words, root, found.rules, count)
        found.log_probs[sentence], found.ends[sentence] = best, count


@step
def _walk(
    table: Table, choices: Choices, cells: Cells, words: Ints, root: int, out: Ints, count: int
) -> int:
    """Write the tree at `out[count:]`, and return where it ends."""
    stack, lexicon, top = choices.stack, table.lexicon, 3
    stack[0], stack[1], stack[2] = root, 0, len(words)
    out[count] = choices.root_rules[root]
    count += int(out[count] != WORD)
    while top:
        top -= 3
        symbol, start, end = stack[top], stack[top + 1], stack[top + 2]
        if end > start + 1:
            left, right, middle = _best_split(table, cells.spans, symbol, start, end)
            out[count] = choices.rules[
                (left * table.symbols + right) * padded(table.phrasal) + symbol
            ]
            stack[top], stack[top + 1], stack[top + 2] = right, middle, end
            stack[top + 3], stack[top + 4], stack[top + 5] = left, start, middle
            top += 6
        else:
            entry = lexicon.start[words[start]] + 0
            while lexicon.symbol[entry] != symbol:
                entry += 1
            out[count] = choices.entry_rules[entry]
            count += int(out[count] != WORD)
            out[count] = WORD
        count += 1
    return count


@step
def _best_split(
    table: Table, spans: Values, parent: int, start: int, end: int
) -> tuple[int, int, int]:
    best, choice, parents = -math.inf, (0, 0, 0), padded(table.phrasal)
    for middle in range(start + 1, end):
        before, after = cell_at(table, start, middle), cell_at(table, middle, end)
        for left in range(extent(table, middle - start)):
            own = spans[before + left]["log"]
            for right in range(extent(table, end - middle) * (own > -math.inf)):
                rule = table.weights[(left * table.symbols + right) * parents + parent]["log"]
                log = own + spans[after + right]["log"] + rule
                if log > best:
                    best, choice = log, (left, right, middle)
    return choice
