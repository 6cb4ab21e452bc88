"""A sentence's chart as a graph of choices, read lazily from the sparse kernel's rows."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pcfgkit.engines.job import Job
from pcfgkit.engines.sparse import arrays
from pcfgkit.engines.sparse.backtrace import WORD, Choices
from pcfgkit.engines.sparse.passes import inside_pass
from pcfgkit.engines.sparse.plan import SparsePlan
from pcfgkit.engines.sparse.strings import extend_strings
from pcfgkit.model.arrays import Floats, Ints, row_of_each
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.scratch import bytes_for
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.jit import kernel
from pcfgkit.simd.packs import TILE, Values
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
    middle: int = 0  # Where a pair's Y starts.


class Step(NamedTuple):
    rules: tuple[int, ...]  # What it adds to the tree's rules and `WORD`s, parents first.
    items: tuple[Item, ...]  # What it leaves to expand, left to right.


class Options(NamedTuple):
    """The ways to expand an item that have weight, heaviest first."""

    logs: list[float]
    step: Callable[[int], Step]


def _logs(values: Values) -> Floats:
    if values.dtype == BEST:
        return values["log"]
    # A divergent sum belongs to no tree, or the grammar had been refused.
    return np.where(is_infinite(values), -np.inf, to_log(values))


def _ranked(logs: Floats, step: Callable[[int], Step]) -> Options:
    live = np.flatnonzero(logs > -np.inf)
    order = live[np.argsort(-logs[live], kind="stable")]
    return Options(logs[order].tolist(), lambda rank: step(int(order[rank])))


class Forest:
    """Each tree is one sequence of choices. An option weighs as its best tree or as all of them,
    as the arithmetic of `grammar` has it.
    """

    def __init__(
        self,
        plan: SparsePlan,
        grammar: arrays.SparseGrammar,
        choices: Choices,
        rule_logs: Floats,
        job: Job,
    ) -> None:
        self._plan, self._grammar, self.choices, self.rule_logs = plan, grammar, choices, rule_logs
        self._tokens, length = job.tokens, len(job.tokens)
        requests = arrays.work_requests(grammar, length, False)
        require_memory(bytes_for(requests), length)
        self._work = arrays.work_from([np.empty(size + TILE, dtype) for size, dtype in requests])
        self._pitch = arrays.row_pitch(length)
        self._variant = "best" if grammar.empty.dtype == BEST else "wide"
        kernel(inside_pass, self._variant)(grammar, job, self._work, 0, length)
        self._node_of_split = row_of_each(np.diff(plan.splits.split_start))
        self._node_parent = np.append(0, row_of_each(np.diff(plan.splits.child_start)))
        self._columns: dict[int, tuple[Ints, Floats]] = {}
        self._options: dict[Item, Options] = {}
        self.root = Item(Kind.SYMBOL, 0, 0, length)
        self.log_weight = float(self._inside([0], 0, length)[0])

    def options(self, item: Item) -> Options:
        if item not in self._options:
            self._options[item] = self._find_options(item)
        return self._options[item]

    def same_span(self, step: Step) -> Item | None:
        """Of a symbol's step, the phrasal child that takes all of its words, if one does."""
        for _, pair, start, end, middle in step.items:
            last = int(self._plan.splits.pair_last[pair])
            if middle == start and last < self._grammar.phrasal:
                return Item(Kind.SYMBOL, last, start, end)
        return None

    def _find_options(self, item: Item) -> Options:
        kind, number, start, end, middle = item
        if kind is Kind.PAIR:
            return self._of_pair(number, start, middle, end)
        if kind is Kind.STRING:
            return self._of_string(number, start, end)
        return self._of_symbol(number, start, end) if start < end else self._of_empty(number, end)

    def _of_symbol(self, symbol: int, start: int, end: int) -> Options:
        choices, lexicon = self.choices, self._grammar.lexicon
        is_tag = symbol >= self._grammar.phrasal
        first, stop = (0, 0) if is_tag else choices.pair_start[symbol : symbol + 2]
        pairs, middles = choices.pairs[first:stop, None], np.arange(start, end)
        slots = middles * len(choices.pairs) + pairs
        rows = self._work.pair_row[slots]
        is_stored = (rows != arrays.NO_ROW) & (start >= self._work.pair_skip[slots])
        logs = np.full(rows.shape, -np.inf)
        logs[is_stored] = _logs(self._work.inside.pairs[rows[is_stored] + start])
        logs += self._inside(self._plan.splits.pair_last[pairs], middles, end)
        word = self._tokens[start]
        entries = np.arange(*lexicon.start[word : word + 2])
        entries = entries[(lexicon.symbol[entries] == symbol) & (end == start + 1)]

        def step(option: int) -> Step:
            if option < len(entries):
                rule = int(choices.entry_rule[entries[option]])
                return Step((WORD,) if rule == WORD else (rule, WORD), ())
            pair, offset = divmod(option - len(entries), end - start)
            return Step((), (Item(Kind.PAIR, int(pairs[pair, 0]), start, end, start + offset),))

        return _ranked(np.append(_logs(lexicon.weight[entries]), logs), step)

    def _of_pair(self, pair: int, start: int, middle: int, end: int) -> Options:
        choices = self.choices
        splits = choices.splits[choices.split_start[pair] : choices.split_start[pair + 1]]
        nodes = self._node_of_split[splits]

        def step(option: int) -> Step:
            split, node = splits[option], int(nodes[option])
            last, *empty = choices.children[choices.last[split] : choices.stop[split]].tolist()
            items = (
                *self._string(node, start, middle),
                Item(Kind.SYMBOL, last, middle, end),
                *(Item(Kind.SYMBOL, symbol, end, end) for symbol in empty),
            )
            return Step((int(choices.rule[split]),), items)

        row_of, rows = self._column(middle)
        weights = _logs(self._grammar.trie.rule_weight[splits])
        return _ranked(weights + rows[row_of[nodes], start], step)

    def _of_string(self, node: int, start: int, end: int) -> Options:
        symbol, rest = int(self._plan.splits.node_symbol[node]), int(self._node_parent[node])

        def step(offset: int) -> Step:
            first = Item(Kind.SYMBOL, symbol, start, start + offset)
            return Step((), (first, *self._string(rest, start + offset, end)))

        row_of, rows = self._column(end)
        firsts = self._inside(symbol, start, np.arange(start, end + 1))
        return _ranked(firsts + rows[row_of[rest], start:], step)

    def _of_empty(self, symbol: int, at: int) -> Options:
        symbols, table = self._plan.symbols, self._plan.symbols.table
        is_own = table.parents == symbols.nonterminal_of[symbol]
        rules = np.flatnonzero(self._plan.empties.rules & is_own)
        children = [symbols.children[table.offsets[r] : table.offsets[r + 1]] for r in rules]

        def step(option: int) -> Step:
            items = (Item(Kind.SYMBOL, child, at, at) for child in children[option].tolist())
            return Step((int(rules[option]),), tuple(items))

        below = [_logs(self._grammar.empty[each]).sum() for each in children]
        return _ranked(self.rule_logs[rules] + below, step)

    @staticmethod
    def _string(node: int, start: int, end: int) -> tuple[Item, ...]:
        return (Item(Kind.STRING, node, start, end),) if node else ()

    def _inside(self, symbol: ArrayLike, start: ArrayLike, end: ArrayLike) -> Floats:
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
            count = kernel(extend_strings, self._variant)(self._grammar, work, end, self._pitch)
            row_of = np.full(len(self._node_parent), -1)
            row_of[work.queue[:count]] = np.arange(count)
            rows = _logs(work.inside.nodes[: count * step].reshape(count, step)[:, : end + 1])
            self._columns[end] = row_of, np.vstack([rows, [-np.inf] * (end + 1)])
        return self._columns[end]
