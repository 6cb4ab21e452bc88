"""A sentence's chart as a graph of choices, read lazily from the sparse kernel's rows."""

import heapq
import math
from collections.abc import Iterable
from enum import Enum, auto
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.engines.base import Options, Step, ranked
from pcfgkit.engines.job import Job, Spans
from pcfgkit.engines.leaves import Leaves
from pcfgkit.engines.sparse import arrays
from pcfgkit.engines.sparse.backtrace import Choices
from pcfgkit.engines.sparse.parts import with_own_gates
from pcfgkit.engines.sparse.passes import fill_part
from pcfgkit.engines.sparse.plan import SparsePlan
from pcfgkit.engines.sparse.strings import extend_strings
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import bytes_for
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.vectors import TILE, Values
from pcfgkit.simd.wide import is_infinite, to_log


class Kind(Enum):
    SYMBOL = auto()
    PAIR = auto()  # The rules A → γ Y of one A and Y.
    STRING = auto()  # A trie node.


class Item(NamedTuple):
    kind: Kind
    number: int
    start: int
    end: int
    part: int
    middle: int = 0  # Where a pair's Y starts.


def _logs(values: Values) -> Floats:
    if values.dtype == BEST:
        return values["log"]
    # A divergent sum belongs to no tree, or the grammar had been refused.
    return np.where(is_infinite(values), -np.inf, to_log(values))


class Filled(NamedTuple):
    """One sentence's job, in the arithmetic of the forest."""

    plan: SparsePlan
    grammar: arrays.SparseGrammar
    choices: Choices
    rule_logs: Floats
    leaves: Leaves
    job: Job
    parts: arrays.Parts
    spans: Spans


class SparseForest:
    """A `Forest`. It makes each part's chart when a tree first reaches it."""

    def __init__(self, filled: Filled) -> None:
        self._filled = filled._replace(grammar=with_own_gates(filled.grammar, filled.parts))
        self._charts: dict[int, _Chart] = {}
        self._options: dict[Item, Options] = {}
        self._best: dict[Item, int] = {}
        root = len(filled.parts.token) - 1
        if root:  # The brackets' weights are needed first.
            _, grammar, *_, job, parts, spans = self._filled
            with arrays.work_for(grammar, job) as work:
                for part in range(root):
                    kernel(fill_chart, _variant(grammar))(grammar, job, parts, spans, work, part)
        chart = self._chart(root)
        self.root = Item(Kind.SYMBOL, 0, 0, chart.length, root)
        self.log_weight = float(chart.inside([0], 0, chart.length)[0])

    def _chart(self, part: int) -> "_Chart":
        if part not in self._charts:
            self._charts[part] = _Chart(self._filled, part)
        return self._charts[part]

    def options(self, item: Item) -> Options:
        if item not in self._options:
            self._options[item] = self._chart(item.part).options(item)
        return self._options[item]

    def best(self, item: Item) -> int:
        if item.kind is not Kind.SYMBOL:
            return 0
        if item not in self._best:
            (self._choose_chain if item.start < item.end else self._choose_empty)(item)
        return self._best[item]

    def _choose_empty(self, item: Item) -> None:
        step, rule = self.options(item).step, self._filled.choices.empty_rule[item.number]
        self._best[item] = next(rank for rank in count() if step(rank).codes[0] == rule)

    def _choose_chain(self, top: Item) -> None:
        """Dijkstra's search down unary chains, until a step adds words or meets a chosen chain."""
        arrival, seen = count(), set()
        queue: list[tuple[float, bool, int, Item, list[tuple[Item, int]]]]
        queue = [(0.0, True, next(arrival), top, [])]
        while True:
            loss, goes_on, _, item, chain = heapq.heappop(queue)
            if not goes_on or item in self._best:
                break
            if item in seen:
                continue
            seen.add(item)
            options, least = self.options(item), math.inf
            for rank, log in enumerate(options.logs):
                if (lost := loss + options.logs[0] - log) > least:
                    break
                below = self._same_span(options.step(rank).items)
                entry = lost, bool(below), next(arrival), below or item, [*chain, (item, rank)]
                heapq.heappush(queue, entry)
                least = least if below else lost
        self._best.update(chain)

    def _same_span(self, items: Iterable[Any]) -> Item | None:
        """Of a symbol's step, the phrasal child that takes all of its words, if one does."""
        for kind, pair, start, end, part, middle in items:
            if kind is Kind.PAIR and middle == start:
                last = int(self._filled.plan.splits.pair_last[pair])
                if last < self._filled.grammar.phrasal:
                    return Item(Kind.SYMBOL, last, start, end, part)
        return None


def fill_chart(
    grammar: arrays.SparseGrammar,
    job: Job,
    parts: arrays.Parts,
    spans: Spans,
    work: arrays.Work,
    part: int,
) -> None:
    fill_part(grammar, job, parts, spans, work, 0, part)


def _variant(grammar: arrays.SparseGrammar) -> str:
    return "best" if grammar.empty.dtype == BEST else "wide"


class _Chart:
    def __init__(self, filled: Filled, part: int) -> None:
        self._filled, self._part = filled, part
        self._plan, self._grammar, *_, job, parts, spans = filled
        self.length = length = int(job.offsets[part + 1] - job.offsets[part])
        requests = arrays.work_requests(self._grammar, length, False)
        require_memory(bytes_for(requests), length)
        self._work = arrays.work_from([np.empty(size + TILE, dtype) for size, dtype in requests])
        self._pitch, run = arrays.row_pitch(length), kernel(fill_chart, _variant(self._grammar))
        run(self._grammar, job, parts, spans, self._work, part)
        self._columns: dict[int, tuple[Ints, Floats]] = {}

    def _symbol(self, symbol: int, start: int, end: int) -> Item:
        return Item(Kind.SYMBOL, symbol, start, end, self._part)

    def options(self, item: Item) -> Options:
        kind, number, start, end, _, middle = item
        if kind is Kind.PAIR:
            return self._of_pair(number, start, middle, end)
        if kind is Kind.STRING:
            return self._of_string(number, start, end)
        return self._of_symbol(number, start, end) if start < end else self._of_empty(number, end)

    def _of_symbol(self, symbol: int, start: int, end: int) -> Options:
        choices, job, parts, spans = self._filled.choices, *self._filled[5:]
        is_tag = symbol >= self._grammar.phrasal
        first, stop = (0, 0) if is_tag else choices.pair_start[symbol : symbol + 2]
        pairs, middles = choices.pairs[first:stop, None], np.arange(start, end)
        slots = middles * len(choices.pairs) + pairs
        rows = self._work.pair_row[slots]
        is_stored = (rows != arrays.NO_ROW) & (start >= self._work.pair_skip[slots])
        logs = np.full(rows.shape, -np.inf)
        logs[is_stored] = _logs(self._work.inside.pairs[rows[is_stored] + start])
        logs += self.inside(self._plan.splits.pair_last[pairs], middles, end)
        if len(parts.gate_steps) and not is_tag and parts.gate[symbol] >= 0:
            cell = start * (self.length + 1) + end
            logs += _logs(spans.weights[cell * spans.labels + parts.gate[symbol] :][:1])
        lexicon, token = job.lexicon, job.tokens[job.offsets[self._part] + end - 1]
        entries = np.arange(*lexicon.start[token : token + 2])
        widths = lexicon.width[entries] if len(lexicon.width) else 1
        entries = entries[(lexicon.symbol[entries] == symbol) & (widths == end - start)]

        def step(option: int) -> Step:
            if option < len(entries):
                return self._leaf(int(entries[option]), token)
            pair, offset = divmod(option - len(entries), end - start)
            own = Item(Kind.PAIR, int(pairs[pair, 0]), start, end, self._part, start + offset)
            return Step((), (own,))

        return ranked(np.append(_logs(lexicon.weight[entries]), logs), step)

    def _leaf(self, entry: int, token: int) -> Step:
        *_, leaves, job, parts, _ = self._filled
        for part in np.flatnonzero(parts.token == token).tolist():
            length = int(job.offsets[part + 1] - job.offsets[part])
            return Step((), (Item(Kind.SYMBOL, int(parts.source[entry]), 0, length, part),))
        return Step(leaves.leaf_codes(entry), ())

    def _of_pair(self, pair: int, start: int, middle: int, end: int) -> Options:
        choices = self._filled.choices
        splits = choices.splits[choices.split_start[pair] : choices.split_start[pair + 1]]
        nodes = self._plan.splits.node[splits]

        def step(option: int) -> Step:
            split, node = splits[option], int(nodes[option])
            last, *empty = choices.children[choices.last[split] : choices.stop[split]].tolist()
            items = (
                *self._string(node, start, middle),
                self._symbol(last, middle, end),
                *(self._symbol(symbol, end, end) for symbol in empty),
            )
            return Step((int(choices.rule[split]),), items)

        row_of, rows = self._column(middle)
        weights = _logs(self._grammar.trie.rule_weight[splits])
        return ranked(weights + rows[row_of[nodes], start], step)

    def _of_string(self, node: int, start: int, end: int) -> Options:
        symbol, rest = (
            int(self._plan.splits.node_symbol[node]),
            int(self._plan.splits.node_parent[node]),
        )

        def step(offset: int) -> Step:
            first = self._symbol(symbol, start, start + offset)
            return Step((), (first, *self._string(rest, start + offset, end)))

        row_of, rows = self._column(end)
        firsts = self.inside(symbol, start, np.arange(start, end + 1))
        return ranked(firsts + rows[row_of[rest], start:], step)

    def _of_empty(self, symbol: int, at: int) -> Options:
        symbols, table = self._plan.symbols, self._plan.symbols.table
        is_own = table.parents == symbols.nonterminal_of[symbol]
        rules = np.flatnonzero(self._plan.empties.rules & is_own)
        children = [symbols.children[table.offsets[r] : table.offsets[r + 1]] for r in rules]

        def step(option: int) -> Step:
            items = (self._symbol(child, at, at) for child in children[option].tolist())
            return Step((int(rules[option]),), tuple(items))

        below = [_logs(self._grammar.empty[each]).sum() for each in children]
        return ranked(self._filled.rule_logs[rules] + below, step)

    def _string(self, node: int, start: int, end: int) -> tuple[Item, ...]:
        return (Item(Kind.STRING, node, start, end, self._part),) if node else ()

    def inside(self, symbol: ArrayLike, start: ArrayLike, end: ArrayLike) -> Floats:
        symbols, starts, ends = np.broadcast_arrays(symbol, start, end)
        phrasal, (chart, tags, _, _) = self._grammar.phrasal, self._work.inside
        logs = np.full(symbols.shape, -np.inf)
        own = symbols < phrasal
        logs[own] = _logs(chart[((ends * phrasal + symbols) * self._pitch + starts)[own]])
        own = ~own & (ends == starts + 1)
        logs[own] = _logs(tags[((symbols - phrasal) * self._pitch + starts)[own]])
        return logs

    def _column(self, end: int) -> tuple[Ints, Floats]:
        """Each trie node's row, and the rows of the strings that end here. Row -1 has no weight."""
        if end not in self._columns:
            work, step = self._work, arrays.row_pitch(end) + arrays.GUARD
            run = kernel(extend_strings, _variant(self._grammar))
            count = run(self._grammar, work, end, self._pitch)
            row_of = np.full(len(self._plan.splits.node_parent), -1)
            row_of[work.queue[:count]] = np.arange(count)
            rows = _logs(work.inside.nodes[: count * step].reshape(count, step)[:, : end + 1])
            self._columns[end] = row_of, np.vstack([rows, [-np.inf] * (end + 1)])
        return self._columns[end]
