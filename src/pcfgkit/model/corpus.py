"""Sentences, and where each came from."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Floats, Ints, offsets_of
from pcfgkit.model.batch import Annotated

Sentence = str | Sequence[str]
"""A sequence of words, or a string to split on ASCII whitespace."""

_WORD = re.compile(r"[^ \t\n\r\f\v]+")


def words_of(sentence: Sentence) -> tuple[str, ...]:
    """A sentence's words. Other spaces, such as U+00A0, belong to the word that holds them."""
    if isinstance(sentence, str):
        return tuple(_WORD.findall(sentence))
    if isinstance(sentence, Annotated):
        return sentence
    try:
        if type(sentence) not in (list, tuple) and _is_keyed(sentence, Mapping | Set):
            raise TypeError
        words = tuple(sentence)
        "".join(words)  # The quickest check that every word is a string.
    except TypeError:
        raise UsageError(
            f"{sentence!r:.80} is not a sentence; pass a string or a sequence of strings"
        ) from None
    return words


def _is_keyed(given: object, kinds: Any) -> bool:
    """Whether going through it gives keys or a table's column names, and not its contents."""
    return isinstance(given, kinds) or hasattr(given, "columns")


class Numbered(NamedTuple):
    """Distinct sentences, longest first, as places in their own list of words."""

    words: list[str]
    tokens: Ints
    offsets: Ints
    place: Ints  # Of each original sentence among the distinct ones.
    is_annotated: bool  # Whether some sentence says more than its words.

    @classmethod
    def of(cls, sentences: Sequence[tuple[str, ...]]) -> "Numbered":
        distinct: defaultdict[tuple[str, ...], int] = defaultdict(count().__next__)
        first_seen = np.fromiter(map(distinct.__getitem__, sentences), np.int64)
        lengths = np.fromiter(map(len, distinct), np.int64, len(distinct))
        order = (-lengths).argsort(kind="stable")
        offsets = offsets_of(lengths[order])
        words: defaultdict[str, int] = defaultdict(count().__next__)
        in_order = chain.from_iterable(map(list(distinct).__getitem__, order.tolist()))
        tokens = np.fromiter(map(words.__getitem__, in_order), np.int64, offsets[-1])
        is_annotated = any(issubclass(each, Annotated) for each in set(map(type, sentences)))
        return cls(list(words), tokens, offsets, order.argsort()[first_seen], is_annotated)


@dataclass(frozen=True)
class Corpus:
    """Sentences as tuples of words, with the line (from 1) on which each was written."""

    sentences: Sequence[tuple[str, ...]]
    lines: Sequence[int]
    counts: Sequence[float] | None = None
    """How many times each sentence counts in likelihoods and expected counts, if not once."""
    skipped_blank: str | None = field(default=None, kw_only=True, compare=False, repr=False)
    """The file and line of the first blank line, if such lines were skipped unasked."""

    def __post_init__(self) -> None:
        if self.counts is not None:
            weights = self.weights
            if len(weights) != len(self) or not np.all((weights >= 0) & (weights < np.inf)):
                raise UsageError("give each sentence one finite count of 0 or more")

    @property
    def weights(self) -> Floats:
        """`counts` as an array, with 1 for each sentence if there are none."""
        return np.ones(len(self)) if self.counts is None else np.array(self.counts, np.float64)

    @property
    def numbered(self) -> Numbered:
        """Kept for the next grammar, unless the sentences can change or are too many for memory."""
        numbered: Numbered = vars(self).get("_numbered") or Numbered.of(self.sentences)
        if isinstance(self.sentences, tuple):
            vars(self)["_numbered"] = numbered
        return numbered

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> "Corpus":
        """These sentences, numbered from 1 unless they are a `Corpus` already."""
        if isinstance(sentences, Corpus):
            return sentences
        if isinstance(sentences, str | bytes | os.PathLike):
            raise UsageError(
                f"expected many sentences but got the single {type(sentences).__name__} "
                f"{sentences!r:.80}; put one sentence in a list, or read a file with read_corpus"
            )
        if isinstance(sentences, Annotated):
            raise UsageError("expected many sentences but got one; put it in a list")
        if _is_keyed(sentences, Mapping) or not isinstance(sentences, Iterable):
            raise UsageError(
                f"expected sentences but got a {type(sentences).__name__}; pass a list of them, "
                "or one column of a table, such as table['sentence']"
            )
        split = tuple(map(words_of, sentences))
        return cls(split, range(1, len(split) + 1))

    def __len__(self) -> int:
        return len(self.sentences)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        return iter(self.sentences)
