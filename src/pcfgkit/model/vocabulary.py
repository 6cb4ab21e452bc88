"""Finds a sentence's words among a grammar's."""

from collections.abc import Callable, Iterable
from itertools import repeat

import numpy as np

from pcfgkit.model.arrays import Ints
from pcfgkit.model.derived import per_table
from pcfgkit.model.table import RuleTable
from pcfgkit.model.unknown import ANY_WORD, classes_of, composed, treebank_spelling, unspaced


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


def tokens_of(table: RuleTable, words: Iterable[str]) -> Ints:
    """Word numbers, with a spare one that nothing emits for each unknown word."""
    return word_numbers(table, words) % (len(table.words) + 1)


def _plain_spelling(word: str) -> str:
    return unspaced(composed(word))


@per_table
def _index_by(table: RuleTable, spelling: Callable[[str], str]) -> dict[str, int]:
    return {spelling(word): number for word, number in reversed(table.word_index.items())}


def _stand_ins(table: RuleTable, words: set[str]) -> dict[str, int]:
    has_classes = ANY_WORD in table.word_index
    spelling = treebank_spelling if has_classes else _plain_spelling
    index = _index_by(table, spelling)
    numbers = {word: index.get(spelling(word), -1) for word in words}
    for word, number in numbers.items():
        if number < 0 and has_classes:
            numbers[word] = next(index[name] for name in classes_of(word) if name in index)
    return numbers
