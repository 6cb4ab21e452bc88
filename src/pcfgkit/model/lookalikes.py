"""What a word that the grammar lacks may have been meant as."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np

from pcfgkit.model.table import RuleTable
from pcfgkit.model.unknown import is_class
from pcfgkit.model.vocabulary import word_numbers

_UNSPACED_SCRIPTS = "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "CJK", "HIRAGANA", "KATAKANA"
_MOST_NEAREST, _SHORTLIST, _LEAST_LIKENESS = 3, 25, 0.6
_WORD_OR_MARK = re.compile(r"\w+|[^\w\s\u200b\ufeff]")


def unknown_words(table: RuleTable, words: Iterable[str]) -> set[str]:
    """Those that the grammar has in no equivalent spelling, whether or not a class stands in."""
    missing = list(set(words).difference(table.word_index))
    return {
        word
        for word, number in zip(missing, word_numbers(table, missing).tolist(), strict=True)
        if number < 0 or is_class(table.words[number])
    }


def is_unspaced_script(text: str) -> bool:
    """Whether the text has letters of a script that puts no spaces between words."""
    return any(unicodedata.name(each, "").startswith(_UNSPACED_SCRIPTS) for each in set(text))


def _folded(word: str) -> str:
    return unicodedata.normalize("NFKD", word).casefold()


def _grams(folded: str) -> set[str]:
    padded = f" {folded} "
    return {*folded, *(padded[place : place + 2] for place in range(len(folded) + 1))}


class Vocabulary:
    def __init__(self, words: Iterable[str]) -> None:
        self._words = [word for word in words if not is_class(word)]
        self._known = set(self._words)
        self._lengths = sorted(set(map(len, self._words)) - {0}, reverse=True)

    @cached_property
    def _index(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The words that hold each letter and pair of letters, and how many each word holds."""
        holders, sizes = defaultdict(list), []
        for number, word in enumerate(self._words):
            grams = _grams(_folded(word))
            sizes.append(len(grams))
            for gram in grams:
                holders[gram].append(number)
        return {gram: np.array(each) for gram, each in holders.items()}, np.array(sizes)

    def nearest(self, word: str) -> tuple[str, ...]:
        """The closest spellings, led by those that differ only in case or Unicode form."""
        (holders, sizes), folded = self._index, _folded(word)
        grams = _grams(folded)
        hits = [holders[gram] for gram in grams if gram in holders]
        if not hits:
            return ()
        # Comparing with every word is too slow, so shared letters pick the few to compare with.
        overlap = np.bincount(np.concatenate(hits), minlength=len(sizes)) / (sizes + len(grams))
        least = np.partition(overlap, -min(_SHORTLIST, len(sizes)))[-min(_SHORTLIST, len(sizes))]
        best = np.flatnonzero(overlap >= least)
        matcher, likeness = SequenceMatcher(b=folded), {}
        for number in best[np.argsort(-overlap[best], kind="stable")][:_SHORTLIST]:
            matcher.set_seq1(_folded(self._words[number]))
            if matcher.real_quick_ratio() >= _LEAST_LIKENESS <= (ratio := matcher.ratio()):
                likeness[self._words[number]] = ratio
        return tuple(sorted(likeness, key=lambda each: -likeness[each])[:_MOST_NEAREST])

    def split_at_marks(self, text: str) -> tuple[str, ...]:
        """The text cut at punctuation and unusual spaces, if that leaves only known words."""
        pieces = tuple(_WORD_OR_MARK.findall(text))
        return pieces if self._known.issuperset(pieces) else ()

    def split_anywhere(self, text: str) -> tuple[str, ...]:
        """The fewest known words that spell the text, or none."""
        best = {len(text): (0, 0)}  # From each place: the number of words, and the first's end.
        for start in reversed(range(len(text))):
            ends = (start + length for length in self._lengths if start + length in best)
            ways = [(best[end][0] + 1, end) for end in ends if text[start:end] in self._known]
            if ways:
                best[start] = min(ways, key=lambda way: way[0])
        pieces, start = [], 0
        while start in best and start < len(text):
            pieces.append(text[start : best[start][1]])
            start = best[start][1]
        return tuple(pieces)
