"""From a corpus to batches."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pcfgkit.model.arrays import Floats, Ints, offsets_of, row_of_each, sum_by
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.table import RuleTable
from pcfgkit.model.vocabulary import tokens_of, word_numbers


class Encoded(NamedTuple):
    batches: list[Batch]
    """One for each kind of sentence, so that each gets the engine that suits it."""
    place: Ints
    """Each original sentence's place in the batches taken end to end, or -1 if it is left out."""

    def select(self, subset: Ints, weights: Floats) -> "Encoded":
        """Some of the original sentences, given the weights of them all."""
        place = self.place[subset]
        is_kept = place >= 0
        distinct, place[is_kept] = np.unique(place[is_kept], return_inverse=True)
        repeats = sum_by(place[is_kept], weights[subset][is_kept], 0)
        batches, first = [], 0
        for batch in self.batches:
            own = slice(*distinct.searchsorted([first, first + len(batch.repeats)]))
            batches.append(batch.take(distinct[own] - first)._replace(repeats=repeats[own]))
            first += len(batch.repeats)
        return Encoded(batches, place)


def encode(table: RuleTable, sentences: Iterable[Sentence], keep_all: bool = False) -> Encoded:
    """Unless `keep_all`, a plain sentence with a word that the grammar lacks is left out."""
    corpus = Corpus.of(sentences)
    words, tokens, offsets, place, is_annotated = corpus.numbered
    if is_annotated:
        return _encode_by_kind(table, corpus)
    numbers = tokens_of(table, words) if keep_all else word_numbers(table, words)
    batch = Batch(numbers[tokens], offsets, sum_by(place, corpus.weights, len(offsets) - 1))
    if numbers.min(initial=0) >= 0:
        return Encoded([batch], place)
    is_known = np.ones(len(batch.repeats), bool)
    is_known[row_of_each(batch.lengths)[batch.tokens < 0]] = False
    known_place = np.where(is_known, is_known.cumsum() - 1, -1)
    return Encoded([batch.take(np.flatnonzero(is_known))], known_place[place])


def _encode_by_kind(table: RuleTable, corpus: Corpus) -> Encoded:
    sentences: list[Any] = list(corpus)
    members = defaultdict[object, list[int]](list)
    for at in sorted(range(len(sentences)), key=lambda at: -len(sentences[at])):
        members[getattr(sentences[at], "kind", None)].append(at)
    batches = []
    for kind, places in members.items():
        own = [sentences[at] for at in places]
        offsets = offsets_of(np.fromiter(map(len, own), np.int64))
        plain = Batch(tokens_of(table, chain.from_iterable(own)), offsets, corpus.weights[places])
        batches.append(plain if kind is None else own[0].batch(table, own, plain))
    return Encoded(batches, np.argsort([*chain.from_iterable(members.values())]))
