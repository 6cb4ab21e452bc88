"""Sentences as their words, with the punctuation taken out and its places kept."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import IntFlag
from functools import lru_cache
from itertools import compress, count

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Bools, Ints, offsets_of, row_of_each
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.unknown import composed

_LONGEST = 100
_SEPARATOR = re.compile(r"COMMA$|STOP|COLON|QUESTION|EXCLAMATION|ELLIPSIS|DANDA")
_BRACKET = re.compile(r"-([LR])[RSC]B-")


class Mark(IntFlag):
    """The kinds of punctuation. Their names are their tags."""

    NONE = 0
    STOP = 1
    OPEN = 2
    CLOSE = 4
    QUOTE = 8
    JOIN = 16


@lru_cache(maxsize=2**16)
def mark_of(token: str) -> Mark:
    """Judged by Unicode's names and categories, so that no language needs a list."""
    if found := _BRACKET.fullmatch(token):
        return Mark.OPEN if found[1] == "L" else Mark.CLOSE
    if token in ("-", "\u2010", "/"):
        return Mark.JOIN
    marks = {*map(_mark_of_character, token)}
    return marks.pop() if len(marks) == 1 else Mark.NONE


def _mark_of_character(character: str) -> Mark:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if category in ("Pi", "Pf") or character in "\"'`" or "QUOTATION" in name:
        return Mark.QUOTE
    if category == "Pd" or (category == "Po" and _SEPARATOR.search(name)):
        return Mark.STOP
    return {"Ps": Mark.OPEN, "Pe": Mark.CLOSE}.get(category, Mark.NONE)


def sample_of(
    corpus: Corpus,
    tokens: float,
    is_preferred: Callable[[Sequence[str]], bool],
    rng: np.random.Generator,
) -> list[Sequence[str]]:
    """The sentences that can be learnt from, or a random choice of about this many tokens."""
    if np.any(corpus.weights != 1):
        raise UsageError("induce takes no counts; give each sentence as often as it occurs")
    lengths = np.fromiter(
        (len(each) * (len(each) <= _LONGEST and not all(map(mark_of, each))) for each in corpus),
        int,
    )
    if all(all(map(mark_of, each)) for each in corpus):
        raise UsageError("the corpus has no words; give some text, with a sentence per line")
    if not lengths.any():
        raise UsageError(
            f"every sentence with words has over {_LONGEST} tokens; give a sentence per line, or "
            "cut the lines with --split-sentences"
        )
    order = np.argsort(rng.random(len(corpus)) - np.fromiter(map(is_preferred, corpus), bool))
    is_chosen = np.zeros(len(corpus), bool)
    is_chosen[order[offsets_of(lengths[order])[:-1] < tokens]] = True
    return [*compress(corpus, is_chosen & (lengths > 0))]


class Text:
    """Arrays over gaps: a sentence of n words has n + 1, and gap g comes just before word g.

    A segment is a run of words between two breaks. If `mirrored`, each sentence is read backwards.
    """

    def __init__(self, sentences: Sequence[Sequence[str]], mirrored: bool = False) -> None:
        self.mirrored = mirrored
        self.sentences = [each[::-1] if mirrored else each for each in sentences]
        self.places: list[list[int]] = []
        """Where each sentence's words are among its tokens."""
        self.pairs: list[dict[tuple[int, int], tuple[int, int]]] = []
        """From the gaps that a pair of brackets is in, to the tokens that it covers."""
        marks = [mark for tokens in self.sentences for mark in self._read(tokens)]
        self.marks: Ints = np.array(marks)
        self.lengths: Ints = np.array([*map(len, self.places)])
        self.offsets = offsets_of(self.lengths + 1)
        self.sentence = row_of_each(self.lengths + 1)

        numbers = defaultdict[str, int](count(1).__next__)
        self.words: Ints = np.zeros(len(marks), np.int64)
        """The word after each gap, or 0 at the end of a sentence."""
        self.is_word: Bools = np.diff(self.sentence, append=-1) == 0
        both = zip(self.sentences, self.places, strict=True)
        self.words[self.is_word] = [
            numbers[composed(s[at]).lower()] for s, own in both for at in own
        ]
        self.vocabulary = ["", *numbers]
        self.counts = np.bincount(self.words, self.is_word)

        self.is_edge: Bools = ~(self.is_word & np.roll(self.is_word, 1))
        self.is_break = self.is_edge | self.has(Mark.STOP | Mark.OPEN | Mark.CLOSE)
        self.previous: Ints = np.where(self.is_break, 0, np.roll(self.words, 1))
        """Each word's neighbours within its segment, or 0."""
        self.next: Ints = np.roll(np.where(self.is_break, 0, self.words), -1)
        self.enclosure: Ints = np.zeros(len(marks), np.int64)
        """A number for the innermost pair of brackets around each gap, or 0."""
        number = count(1)
        for first, pairs in zip(self.offsets.tolist(), self.pairs, strict=False):
            for start, end in reversed(pairs):
                self.enclosure[first + start + 1 : first + end] = next(number)

    def has(self, marks: Mark) -> Bools:
        return (self.marks & int(marks)).astype(bool)

    def _read(self, tokens: Sequence[str]) -> list[int]:
        opener, closer = (Mark.OPEN, Mark.CLOSE)[:: -1 if self.mirrored else 1]
        places: list[int] = []
        marks, opened, pairs = [0], [], {}
        for place, mark in enumerate(map(mark_of, tokens)):
            if mark is Mark.NONE:
                places.append(place)
                marks.append(0)
                continue
            marks[-1] |= mark.value
            if mark is opener:
                opened.append((len(places), place))
            elif mark is closer and opened:
                gap, first = opened.pop()
                pairs[gap, len(places)] = first, place + 1
        self.places.append(places)
        self.pairs.append(pairs)
        return marks
