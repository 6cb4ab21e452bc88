"""Learns from a treebank's rare words which tags the words that it lacks would have."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from pcfgkit.model.smoothing import (
    CLASS_WEIGHT,
    LEAST_CLASS_SHARE,
    MOST_USES_TO_SMOOTH,
    WIDER_CLASS_WEIGHT,
    large_classes,
)
from pcfgkit.model.unknown import classes_of

_Tag = TypeVar("_Tag")

TagCounts = Mapping[str, Mapping[_Tag, float]]
"""For each word, how often it has each tag."""

_LEAST_GUESSED_SHARE = 0.01


def with_unknown_words(seen: TagCounts[_Tag]) -> TagCounts[_Tag]:
    """The counts with unknown-word classes added, and rare words drawn towards their class.

    The words seen least often (once, in any real treebank) stand for those never seen. Each counts
    again for the most specific of its classes that has enough such words.
    """
    if not seen:
        return seen
    uses = {word: sum(tags.values()) for word, tags in seen.items()}
    chains = {word: classes_of(word) for word in seen if uses[word] <= MOST_USES_TO_SMOOTH}
    fewest = min(uses.values())
    rarest = {word: chains.get(word) or classes_of(word) for word in seen if uses[word] == fewest}
    shares = _class_shares(seen, rarest)
    counts = dict(seen)
    for word, chain in chains.items():
        guess = _mixed(seen[word], shares[_class_in(chain, shares)], CLASS_WEIGHT)
        counts[word] = {
            tag: share * uses[word]
            for tag, share in guess.items()
            if share >= _LEAST_GUESSED_SHARE or tag in seen[word]
        }
    return counts | _class_counts(shares, rarest)


def class_counts(rarest: TagCounts[_Tag]) -> TagCounts[_Tag]:
    """The counts of the classes alone, given those of the words that stand for unseen ones."""
    chains = {word: classes_of(word) for word in rarest}
    return _class_counts(_class_shares(rarest, chains), chains)


def _class_in(chain: list[str], shares: TagCounts[_Tag]) -> str:
    return next(name for name in chain if name in shares)


def _class_counts(
    shares: TagCounts[_Tag], rarest: Mapping[str, list[str]]
) -> dict[str, Mapping[_Tag, float]]:
    members = Counter(_class_in(chain, shares) for chain in rarest.values())
    counts: dict[str, Mapping[_Tag, float]] = {}
    for name, tags in shares.items():
        least = min(LEAST_CLASS_SHARE, max(tags.values()))
        size = max(members[name], 1)
        counts[name] = {tag: share * size for tag, share in tags.items() if share >= least}
    return counts


def _class_shares(seen: TagCounts[_Tag], rarest: Mapping[str, list[str]]) -> TagCounts[_Tag]:
    """P(tag | class) for each class with enough words, drawn towards the next wider class."""
    shares: dict[str, dict[_Tag, float]] = {}
    for name, wider, words in large_classes(rarest):
        counts: Counter[_Tag] = Counter()
        for word in words:
            counts.update(seen[word])
        shares[name] = _mixed(counts, shares.get(wider, {}), WIDER_CLASS_WEIGHT if wider else 0)
    return shares


def _mixed(
    counts: Mapping[_Tag, float], prior: Mapping[_Tag, float], weight: float
) -> dict[_Tag, float]:
    total = sum(counts.values()) + weight
    return {
        tag: (counts.get(tag, 0) + weight * prior.get(tag, 0)) / total
        for tag in {**counts, **prior}
    }
