"""The best tree of each sentence: an inside pass with maxima, then a walk down its rows.

The pass keeps no back pointers. The walk finds each choice again, for the few items that the tree
uses, with the same additions in the same order. Of equal choices it takes the first.
"""

import math
from typing import NamedTuple

from pcfgkit.engines.base import WORD
from pcfgkit.engines.job import Found, Job, Spans, entry_width
from pcfgkit.engines.sparse.arrays import (
    NO_ROW,
    Parts,
    SpanRules,
    SparseGrammar,
    Work,
    gate_at,
    row_pitch,
    span_rules,
)
from pcfgkit.engines.sparse.passes import fill_part, inside_pass
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.simd.jit import step
from pcfgkit.simd.vectors import put


class Choices(NamedTuple):
    """The ways to expand each item. A split is a rule with the choice of its last child Y."""

    pair_start: Ints  # Symbol A has the pairs pairs[pair_start[A]:pair_start[A + 1]].
    pairs: Ints
    split_start: Ints  # Likewise the splits of each pair, heaviest first.
    splits: Ints
    rule: Ints  # Per split: its rule, and in `children` that rule's first child, Y, and end.
    first: Ints
    last: Ints
    stop: Ints
    children: Ints
    empty_rule: Ints  # Per phrasal symbol, its best empty tree's top rule and its children.
    empty_first: Ints
    empty_stop: Ints


class Walk(NamedTuple):
    stack: Ints  # The symbol, start and end of each item that is still to be expanded.
    rows: Floats  # Per child of one rule, the weight from each position on to Y.
    loss: Floats  # Per phrasal symbol, how much a unary chain down to it loses.
    via: Ints  # The pair by which that chain reaches it.
    onward: Ints  # Its best pair, or ~entry for a lexicon entry, and where Y starts.
    reached: Ints
    is_done: Ints
    borders: Ints  # Where each child of one rule starts.
    chosen: Ints  # Per position, the entry that the tree reads it by.
    entry_codes: Ints  # As `Leaves.entry_codes` gives them.


class _Chart(NamedTuple):
    """One part, whose rows are in `work`."""

    first: int
    pitch: int
    log: float  # Of its best tree, which a bracket's chart no longer holds.
    rules: SpanRules


def best_trees(
    grammar: SparseGrammar,
    choices: Choices,
    job: Job,
    parts: Parts,
    spans: Spans,
    work: Work,
    walk: Walk,
    found: Found,
    every_prefix: bool,
) -> bool:
    """Writes each sentence's parts from its root down, as trees of their own.

    Returns False if `found.codes` is too short. The stack must hold as many items.
    """
    count = written = 0
    for sentence in range(len(found.log_probs)):
        total = inside_pass(grammar, job, parts, spans, work, sentence, walk.rows)
        if job.stop[0]:
            break
        put(work.cell, 0, total)
        found.log_probs[sentence] = work.cell[0]["log"]
        for part in range(parts.first[sentence + 1] - 1, parts.first[sentence] - 1, -1):
            first, length = job.offsets[part], job.offsets[part + 1] - job.offsets[part]
            root, log = 0, found.log_probs[sentence]
            if log > -math.inf and parts.token[part] >= 0:
                fill_part(grammar, job, parts, spans, work, sentence, part)
                entry = walk.chosen[parts.token[part]]
                root, log = parts.source[entry] + 0, job.lexicon.weight[entry]["log"]
            for end in range(1 if every_prefix else length, length + 1):
                if every_prefix:
                    log = _log_inside(grammar, work, row_pitch(length), root, 0, end)
                if log == -math.inf or job.stop[0]:
                    break
                rules = span_rules(parts, spans, sentence, part, length)
                chart = _Chart(first, row_pitch(length), log, rules)
                walk.stack[0], walk.stack[1], walk.stack[2] = root, 0, end
                count = _trace(grammar, choices, job, chart, work, walk, found.codes, count)
                if count < 0:
                    return False
            found.ends[written] = count
            written += 1
    return True


@step
def _trace(
    grammar: SparseGrammar,
    choices: Choices,
    job: Job,
    chart: _Chart,
    work: Work,
    walk: Walk,
    out: Ints,
    n: int,
) -> int:
    """Write the tree of the stack's item at `out[n:]`. Returns its end, or -1 if too long."""
    stack, top = walk.stack, 3
    chain_start = chain_end = -1
    while top:
        top -= 3
        symbol, start, end = stack[top], stack[top + 1], stack[top + 2]
        if n + top // 3 + len(walk.borders) + 2 > len(out):
            return -1
        if start == end:
            out[n] = choices.empty_rule[symbol]
            n += 1
            for at in range(choices.empty_stop[symbol] - 1, choices.empty_first[symbol] - 1, -1):
                stack[top], stack[top + 1], stack[top + 2] = choices.children[at], start, start
                top += 3
            continue
        if symbol >= grammar.phrasal:
            pair, middle = ~_entry(job, chart.first, symbol, start, end), start
        else:
            # A chain is found once and then followed, so that it cannot loop.
            if start != chain_start or end != chain_end:
                _find_chain(grammar, choices, job, chart, work, walk, symbol, start, end)
                chain_start, chain_end = start, end
            pair, middle = walk.onward[2 * symbol], walk.onward[2 * symbol + 1]
        if pair < 0:
            walk.chosen[chart.first + end - 1], out[n] = ~pair, walk.entry_codes[~pair]
            n += out[n] != WORD
            out[n] = WORD
            n += 1
            continue
        split = _best_split(grammar, choices, work, walk, chart.pitch, pair, start, middle)
        out[n] = choices.rule[split]
        n += 1
        first, last = choices.first[split], choices.last[split]
        walk.borders[last - first + 1 : choices.stop[split] - first + 1] = end
        for at in range(choices.stop[split] - 1, first - 1, -1):
            stack[top] = choices.children[at]
            stack[top + 1], stack[top + 2] = walk.borders[at - first], walk.borders[at - first + 1]
            top += 3
    return n


@step
def _log_inside(
    grammar: SparseGrammar, work: Work, pitch: int, symbol: int, start: int, end: int
) -> float:
    log: float = -math.inf
    if symbol < grammar.phrasal:
        log = work.inside.chart[(end * grammar.phrasal + symbol) * pitch + start]["log"]
    elif end == start + 1:
        log = work.inside.tags[(symbol - grammar.phrasal) * pitch + start]["log"]
    return log


@step
def _log_pair(grammar: SparseGrammar, work: Work, pair: int, start: int, middle: int) -> float:
    slot = middle * len(grammar.pairs.parent) + pair
    if work.pair_row[slot] == NO_ROW or start < work.pair_skip[slot]:
        return -math.inf
    return float(work.inside.pairs[work.pair_row[slot] + start]["log"])


@step
def _find_chain(
    grammar: SparseGrammar,
    choices: Choices,
    job: Job,
    chart: _Chart,
    work: Work,
    walk: Walk,
    symbol: int,
    start: int,
    end: int,
) -> None:
    """Fill `walk.onward` for the symbol, and for those below it on the same span.

    Dijkstra's search finds the unary chain that loses least, and ends on cycles that cost nothing.
    """
    pitch, rules = chart.pitch, chart.rules
    walk.reached[0], walk.loss[symbol], walk.via[symbol] = symbol, 0.0, -1
    count, least = 1, math.inf
    best_symbol = best_pair = best_middle = 0
    while True:
        current, loss = -1, least
        for other in walk.reached[:count]:
            if not walk.is_done[other] and walk.loss[other] < loss:
                current, loss = other, walk.loss[other]
        if current < 0:
            break
        walk.is_done[current] = 1
        own = _log_inside(grammar, work, pitch, current, start, end)
        if own == -math.inf:
            own = chart.log
        if len(rules.gate_steps) and rules.gate[current] >= 0:
            own -= rules.weights[gate_at(rules, current, start, end)]["log"]
        entry = _entry(job, chart.first, current, start, end)
        if entry >= 0:
            lost = loss + max(own - job.lexicon.weight[entry]["log"], 0.0)
            if lost < least:
                least, best_symbol, best_pair, best_middle = lost, current, ~entry, start
        for pair in choices.pairs[choices.pair_start[current] : choices.pair_start[current + 1]]:
            last = grammar.pairs.last[pair]
            for middle in range(start if last < grammar.phrasal else end - 1, end):
                log = _log_inside(grammar, work, pitch, last, middle, end)
                if log == -math.inf:
                    continue
                log += _log_pair(grammar, work, pair, start, middle)
                lost = loss + max(own - log, 0.0)
                if middle > start or last >= grammar.phrasal:
                    if lost < least:
                        least, best_symbol, best_pair, best_middle = lost, current, pair, middle
                elif lost < walk.loss[last]:
                    if walk.loss[last] == math.inf:
                        walk.reached[count] = last
                        count += 1
                    walk.loss[last], walk.via[last] = lost, pair
    for other in walk.reached[:count]:
        walk.loss[other], walk.is_done[other] = math.inf, 0
    while True:
        walk.onward[2 * best_symbol], walk.onward[2 * best_symbol + 1] = best_pair, best_middle
        if best_symbol == symbol:
            return
        best_pair, best_middle = walk.via[best_symbol], start
        best_symbol = grammar.pairs.parent[best_pair]


@step
def _entry(job: Job, first: int, symbol: int, start: int, end: int) -> int:
    lexicon, token = job.lexicon, job.tokens[first + end - 1]
    if end == start + 1 or len(lexicon.width):
        for entry in range(lexicon.start[token] + 0, lexicon.start[token + 1] + 0):
            if lexicon.symbol[entry] == symbol and entry_width(lexicon, entry) == end - start:
                return entry
    return -1


@step
def _best_split(
    grammar: SparseGrammar,
    choices: Choices,
    work: Work,
    walk: Walk,
    pitch: int,
    pair: int,
    start: int,
    end: int,
) -> int:
    """The split that gives F(start, end). Leaves the starts of γ's symbols and Y in `borders`."""
    wanted, rows = _log_pair(grammar, work, pair, start, end), walk.rows
    split = size = 0
    for split in choices.splits[choices.split_start[pair] : choices.split_start[pair + 1]]:
        size = choices.last[split] - choices.first[split]
        rows[size * pitch + start : size * pitch + end] = -math.inf
        rows[size * pitch + end] = 0.0
        for place in range(size - 1, -1, -1):
            symbol, row = choices.children[choices.first[split] + place], place * pitch
            rows[row + start : row + end + 1] = -math.inf
            for middle in range(start, end + 1):
                rest = rows[row + pitch + middle]
                if rest > -math.inf:
                    for left in range(start, middle + 1 if place else start + 1):
                        log = _log_inside(grammar, work, pitch, symbol, left, middle) + rest
                        rows[row + left] = max(rows[row + left], log)
        if grammar.trie.rule_weight[split]["log"] + rows[start] >= wanted:
            break
    walk.borders[0] = start
    for place in range(size):
        symbol, row = choices.children[choices.first[split] + place], place * pitch
        left = middle = walk.borders[place]
        while middle < end:
            log = _log_inside(grammar, work, pitch, symbol, left, middle)
            if log + rows[row + pitch + middle] >= rows[row + left]:
                break
            middle += 1
        walk.borders[place + 1] = middle
    return split
