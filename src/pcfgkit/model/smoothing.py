"""How rare words stand for unseen ones, for treebanks' lexicons and imported ones alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TypeVar

from pcfgkit.model.unknown import ANY_WORD

_Word = TypeVar("_Word")

WIDER_CLASS_WEIGHT = 3.0
"""A class's tags are drawn towards the next wider class's, as if by this many words."""
CLASS_WEIGHT = 0.5
"""A rare word's tags are drawn towards its class's, as if by this many uses."""
MOST_USES_TO_SMOOTH = 10
LEAST_CLASS_SHARE = 0.002
_FEWEST_WORDS_IN_CLASS = 5


def large_classes(chains: Mapping[_Word, list[str]]) -> Iterator[tuple[str, str, list[_Word]]]:
    """Each class with enough words, the next wider one, and its words. Wider classes come first.

    `chains` has each word's `classes_of`. `ANY_WORD` always has enough, and `""` above it.
    """
    members = defaultdict[tuple[str, str], list[_Word]](list)
    for word, chain in chains.items():
        for link in pairwise(["", *reversed(chain)]):
            members[link].append(word)
    for (wider, name), words in members.items():
        if name == ANY_WORD or len(words) >= _FEWEST_WORDS_IN_CLASS:
            yield name, wider, words
