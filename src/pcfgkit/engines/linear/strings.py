"""Rules that are strings of words, as wide lexicon entries that an Aho–Corasick matcher finds.

A state is a word, or the start of some string. Each word of a sentence is replaced by the longest
state that ends there, and that token's entries are all the strings that the state ends with.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pcfgkit.engines.symbols import Symbols
from pcfgkit.model.arrays import Bools, Indices, Ints, grouped, indices, ranges, row_of_each
from pcfgkit.simd.jit import kernel, step

_NONE = -1


class Trie(NamedTuple):
    """The first states are the words. The rest are in order of their parents, and then words."""

    child_start: Indices
    word: Indices  # Each state's last.
    shorter: NDArray[np.int32]  # The longest other state that it ends with, or `_NONE`.


class Strings:
    """A lexicon of `rules`, and of the grammar's own entries for the symbols that `are_read`."""

    def __init__(self, symbols: Symbols, rules: Ints, are_read: Bools, forwards: bool) -> None:
        table, words, self._way = symbols.table, len(symbols.entry_count), 1 if forwards else -1
        lengths = table.lengths[rules]
        first = table.offsets[rules] + (lengths - 1) * (not forwards)
        state, growing = ~table.children[first], np.arange(len(rules))
        levels, size = [np.arange(words) - words], words  # As parent · words + word.
        for depth in range(1, int(lengths.max(initial=0))):
            growing = growing[lengths[growing] > depth]
            keys = state[growing] * words + ~table.children[first[growing] + self._way * depth]
            level, place = np.unique(keys, return_inverse=True)
            state[growing], size = size + place, size + len(level)
            levels.append(level)
        parent, word = np.divmod(np.concatenate(levels), words)
        child_start = indices(parent.searchsorted(np.arange(size + 1)))
        self._trie = Trie(child_start, indices(word), np.full(size, _NONE, np.int32))

        own = symbols.entry_symbol, symbols.entry_rule, np.ones_like(symbols.entry_rule)
        symbol, rule, width = map(np.append, own, (symbols.parents(rules), rules, lengths))
        kept = np.flatnonzero(are_read[symbol])
        order, start = grouped(np.append(row_of_each(symbols.entry_count), state)[kept], size)
        counts, ending = np.diff(start), np.full(size, _NONE)
        kernel(_link, "plain")(self._trie, parent, counts, ending)
        chain = [np.tile(np.arange(size), (2, 1))]  # States, and the strings that they end with.
        while chain[-1].size:
            states, shorter = chain[-1][0], ending[chain[-1][1]]
            chain.append(np.stack([states, shorter])[:, shorter != _NONE])
        states, strings = np.hstack(chain[::-1])
        by_state = states.argsort(kind="stable")
        entries = kept[order][ranges(start[strings[by_state]], counts[strings[by_state]])]
        self.counts = np.bincount(states, counts[strings]).astype(np.int64)
        self.symbol, self.rule, self.width = symbol[entries], rule[entries], indices(width[entries])

    def tokens(self, words: Ints, offsets: Ints) -> Ints:
        tokens = np.empty_like(words)
        kernel(_match, "plain")(self._trie, words, offsets, self._way, tokens)
        return tokens


def _link(trie: Trie, parent: Ints, counts: Ints, ending: Ints) -> None:
    """Fill `shorter`, and `ending` with the same for the states that have entries of their own."""
    for state in range(trie.child_start[0], len(parent)):
        shorter = trie.shorter[state] = _next(trie, trie.shorter[parent[state]], trie.word[state])
        ending[state] = shorter if counts[shorter] else ending[shorter]


def _match(trie: Trie, words: Ints, offsets: Ints, way: int, tokens: Ints) -> None:
    for sentence in range(len(offsets) - 1):
        start, end, state = offsets[sentence], offsets[sentence + 1], _NONE
        first = start if way > 0 else end - 1
        for read in range(end - start):
            state = tokens[first + way * read] = _next(trie, state, words[first + way * read])


@step
def _next(trie: Trie, state: int, word: int) -> int:
    while state != _NONE:
        child = trie.child_start[state] + 0
        count = trie.child_start[state + 1] - child
        while count > 1:
            child += count // 2 * (trie.word[child + count // 2] <= word)
            count -= count // 2
        if count and trie.word[child] == word:
            found: int = child
            return found
        state = trie.shorter[state]
    return word + 0
