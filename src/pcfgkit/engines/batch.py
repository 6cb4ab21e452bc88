"""Sentences as word numbers."""

from collections.abc import Iterable
from itertools import repeat
from typing import NamedTuple

import numpy as np

from pcfgkit.model.arrays import Floats, Ints, offsets_of, ranges, row_of_each, sum_by
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.table import RuleTable
from pcfgkit.model.unknown import ANY_WORD, classes_of, composed, treebank_spelling, unspaced


class Batch(NamedTuple):
    """Distinct sentences, longest first."""

    tokens: Ints
    offsets: Ints
    repeats: Floats

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def part(self, start: int, end: int) -> "Batch":
        offsets = self.offsets[start : end + 1]
        tokens = self.tokens[offsets[0] : offsets[-1]]
        return Batch(tokens, offsets - offsets[0], self.repeats[start:end])

    def token_places(self, sentences: Ints) -> Ints:
        return ranges(self.offsets[sentences], self.lengths[sentences])

    def take(self, sentences: Ints) -> "Batch":
        tokens = self.tokens[self.token_places(sentences)]
        return Batch(tokens, offsets_of(self.lengths[sentences]), self.repeats[sentences])


class Encoded(NamedTuple):
    batch: Batch
    place: Ints  # Each original sentence's place in the batch, or -1 if it has an unknown word.


def word_numbers(table: RuleTable, words: Iterable[str]) -> Ints:
    """Each word's place in `table.words`, or -1.

    A word that is not there as spelt takes the place of an equivalent Unicode spelling or, failing
    that, of the most specific unknown-word class that the grammar has.
    """
    words = list(words)
    numbers = np.fromiter(map(table.word_index.get, words, repeat(-1)), np.int64, len(words))
    places = np.flatnonzero(numbers < 0)
    if len(places):
        missing = [words[place] for place in places.tolist()]
        stand_ins = _stand_ins(table, set(missing))
        numbers[places] = [stand_ins[word] for word in missing]
    return numbers


def _plain_spelling(word: str) -> str:
    return unspaced(composed(word))


def _stand_ins(table: RuleTable, words: set[str]) -> dict[str, int]:
    has_classes = ANY_WORD in table.word_index
    spelling = treebank_spelling if has_classes else _plain_spelling
    if spelling not in table.plans:
        table.plans[spelling] = {
            spelling(word): number for word, number in reversed(table.word_index.items())
        }
    index: dict[str, int] = table.plans[spelling]
    numbers = {word: index.get(spelling(word), -1) for word in words}
    for word, number in numbers.items():
        if number < 0 and has_classes:
            numbers[word] = next(index[name] for name in classes_of(word) if name in index)
    return numbers


def encode(table: RuleTable, sentences: Iterable[Sentence]) -> Encoded:
    corpus = Corpus.of(sentences)
    words, tokens, offsets, place = corpus.numbered
    numbers = word_numbers(table, words)
    batch = Batch(numbers[tokens], offsets, sum_by(place, corpus.weights, len(offsets) - 1))
    if numbers.min(initial=0) >= 0:
        return Encoded(batch, place)
    is_known = np.ones(len(batch.repeats), bool)
    is_known[row_of_each(batch.lengths)[batch.tokens < 0]] = False
    known_place = np.where(is_known, is_known.cumsum() - 1, -1)
    return Encoded(batch.take(np.flatnonzero(is_known)), known_place[place])
