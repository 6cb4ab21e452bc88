"""Learns from a treebank's rare words which tags the words that it lacks would have."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TypeVar

from pcfgkit.model.unknown import ANY_WORD, classes_of

_Tag = TypeVar("_Tag")

TagCounts = Mapping[str, Mapping[_Tag, float]]
"""For each word, how often it has each tag."""

_FEWEST_WORDS_IN_CLASS = 5
_WIDER_CLASS_WEIGHT = 3.0
_MOST_USES_TO_SMOOTH = 10
_CLASS_WEIGHT = 0.5
_LEAST_CLASS_SHARE = 0.002
_LEAST_GUESSED_SHARE = 0.01


def with_unknown_words(seen: TagCounts[_Tag]) -> TagCounts[_Tag]:
    """The counts with unknown-word classes added, and rare words drawn towards their class.

    The words seen least often (once, in any real treebank) stand for those never seen. Each counts
    again for the most specific of its classes that has enough such words.
    """
    if not seen:
        return seen
    uses = {word: sum(tags.values()) for word, tags in seen.items()}
    chains = {word: classes_of(word) for word in seen if uses[word] <= _MOST_USES_TO_SMOOTH}
    fewest = min(uses.values())
    rarest = {word: chains.get(word) or classes_of(word) for word in seen if uses[word] == fewest}
    shares = _class_shares(seen, rarest)

    def class_in(chain: list[str]) -> str:
        return next(name for name in chain if name in shares)

    counts = dict(seen)
    for word, chain in chains.items():
        guess = _mixed(seen[word], shares[class_in(chain)], _CLASS_WEIGHT)
        counts[word] = {
            tag: share * uses[word]
            for tag, share in guess.items()
            if share >= _LEAST_GUESSED_SHARE or tag in seen[word]
        }
    members = Counter(map(class_in, rarest.values()))
    for name, tags in shares.items():
        least = min(_LEAST_CLASS_SHARE, max(tags.values()))
        size = max(members[name], 1)
        counts[name] = {tag: share * size for tag, share in tags.items() if share >= least}
    return counts


def _class_shares(seen: TagCounts[_Tag], rarest: Mapping[str, list[str]]) -> TagCounts[_Tag]:
    """P(tag | class) for each class with enough words, drawn towards the next wider class."""
    sizes = Counter(name for chain in rarest.values() for name in chain)
    counts: defaultdict[str, Counter[_Tag]] = defaultdict(Counter)
    wider: dict[str, str] = {}
    for word, chain in rarest.items():
        counts[ANY_WORD].update(seen[word])
        for name, above in zip(chain[-2::-1], chain[::-1], strict=False):
            if sizes[name] >= _FEWEST_WORDS_IN_CLASS:
                counts[name].update(seen[word])
                wider[name] = above
    shares = {ANY_WORD: _mixed(counts[ANY_WORD], {}, 0)}
    for name, above in wider.items():  # Wider classes come first.
        shares[name] = _mixed(counts[name], shares[above], _WIDER_CLASS_WEIGHT)
    return shares


def _mixed(
    counts: Mapping[_Tag, float], prior: Mapping[_Tag, float], weight: float
) -> dict[_Tag, float]:
    total = sum(counts.values()) + weight
    return {
        tag: (counts.get(tag, 0) + weight * prior.get(tag, 0)) / total
        for tag in {**counts, **prior}
    }
