"""What a grammar expects after a prefix: the next tag, and the next word.

A word's tag is the label of the symbol whose rule has that word alone. A word of a longer rule is a
tag of its own, spelt in quotes. The end of the sentence is one more tag, and one more word.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.engines.leaves import entries_of
from pcfgkit.engines.symbols import symbols_of
from pcfgkit.model.arrays import Floats, Ints, grouped, ranges, row_of_each
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Sentence
from pcfgkit.model.derived import per_grammar
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.markov import node_label
from pcfgkit.simd.wide import over, to_float, to_log, wide, wide_sum_by

if TYPE_CHECKING:
    from scipy.sparse import csr_array

END = "</s>"
_VALUES_AT_ONCE = 1 << 17


def entropy_terms(probs: Floats) -> Floats:
    """−p · log₂ p."""
    return np.asarray(probs * -np.log2(probs.clip(1e-300, 1)))


class Emitters:
    """The symbols that read a word, in the order of their tags, and then the end."""

    def __init__(self, grammar: Grammar) -> None:
        symbols = symbols_of(grammar.table, grammar.start_index, False)
        entries = entries_of(grammar, symbols)
        is_live = entries.weight > 0
        words, weights = row_of_each(entries.counts)[is_live], wide(entries.weight[is_live])
        own, first, emitter = np.unique(
            entries.symbol[is_live], return_index=True, return_inverse=True
        )
        names = [
            node_label(grammar.nonterminals[symbols.nonterminal_of[symbol]])
            if symbol < len(grammar.nonterminals)
            else f"'{grammar.words[word]}'"
            for symbol, word in zip(own.tolist(), words[first].tolist(), strict=True)
        ]
        number = {name: at for at, name in enumerate(dict.fromkeys(names))}
        self.tags = [*number, END]
        tag = np.array([*map(number.__getitem__, names), len(number)])
        order, self._tag_start = grouped(tag, len(self.tags))
        totals = wide_sum_by(emitter, weights, len(own))
        self.symbols = np.append(own, symbols.count)[order]
        self._log_totals = np.append(to_log(totals), 0)[order]
        # The lexicon, by word.
        self._word_start = np.searchsorted(words, np.arange(len(grammar.words) + 2))
        self._emitter, self._tag = np.argsort(order)[emitter], tag[emitter]
        self._share = to_float(over(weights, totals[emitter]))

    def log_probs(self, forward: Floats) -> Floats:
        """From log weights as [position, emitter], how likely each is to read the next word."""
        logs = forward + self._log_totals
        return np.asarray(logs - np.nan_to_num(_log_sums(logs), neginf=0)[:, None])

    def tag_probs(self, logs: Floats) -> Floats:
        return np.add.reduceat(np.exp(logs), self._tag_start[:-1], axis=1)

    def tag_entropy(self, logs: Floats, _: Ints) -> Floats:
        return np.asarray(entropy_terms(self.tag_probs(logs)).sum(axis=1))

    def word_entropy(self, logs: Floats, _: Ints) -> Floats:
        shares, repeats = self._kinds_of_word
        probs, step = np.exp(logs), _VALUES_AT_ONCE // (len(repeats) + 1) + 1
        blocks = np.split(probs[:, :-1], range(step, len(probs), step))
        terms = [
            (entropy_terms(shares @ block.T).T.copy() * repeats).sum(axis=1) for block in blocks
        ]
        return np.asarray(np.concatenate(terms) + entropy_terms(probs[:, -1]))

    def syntactic(self, logs: Floats, words: Ints) -> Floats:
        """−log₂ of the probability that the next tag is one that each word can have."""
        counts = np.diff(self._word_start)[words]
        can_have = np.zeros((len(words), len(self.tags)), bool)
        can_have[row_of_each(counts), self._tag[ranges(self._word_start[words], counts)]] = True
        counted = np.where(can_have.repeat(np.diff(self._tag_start), axis=1), logs, -np.inf)
        return np.asarray(-_log_sums(counted) / np.log(2))

    @cached_property
    def _kinds_of_word(self) -> tuple["csr_array", Ints]:
        """P(word | emitter), once for all the words that have the same, as most rare ones do."""
        from scipy.sparse import csr_array

        shape = len(self._word_start) - 1, len(self.symbols) - 1
        shares = csr_array((self._share, self._emitter, self._word_start), shape=shape)
        both, seen = np.column_stack([self._share, self._emitter]), dict[bytes, int]()
        spans = enumerate(pairwise(self._word_start.tolist()))
        first = [seen.setdefault(both[a:b].tobytes(), word) for word, (a, b) in spans]
        kinds, repeats = np.unique(first, return_counts=True)
        return shares[kinds], repeats


def _log_sums(logs: Floats) -> Floats:
    top = np.nan_to_num(logs.max(axis=1), neginf=0)
    with np.errstate(divide="ignore"):
        return np.asarray(top + np.log(np.exp(logs - top[:, None]).sum(axis=1)))


@per_grammar
def emitters_of(grammar: Grammar) -> Emitters:
    return Emitters(grammar)


Figure = Callable[[Emitters, Floats, Ints], Floats]
"""A value for each position, from its `log_probs` and the word that comes next."""


def predicted(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    figures: list[Figure],
    threads: int | None,
    progress: Progress | None,
) -> Floats:
    """As [figure, position], for the positions before, between and after each sentence's words."""
    emitters = emitters_of(grammar)

    def read(result: Result, batch: Batch, _: Ints) -> list[Floats]:
        logs = emitters.log_probs(np.concatenate(result.prefixes))
        words = np.insert(batch.tokens, batch.offsets[1:], len(grammar.words))
        values = np.array([figure(emitters, logs, words) for figure in figures])
        ends = batch.offsets + np.arange(len(batch.offsets))
        return [values[:, start:end] for start, end in pairwise(ends.tolist())]

    encoded = encode(grammar.table, sentences, keep_all=True)
    query = Query(Want.PREFIXES, forward=emitters.symbols)
    found = for_each(grammar, encoded, query, read, threads, progress, "sparse")
    return np.hstack([each for each in found if each is not None])
