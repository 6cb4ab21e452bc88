"""A tree as the spans that scoring compares."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import accumulate, compress
from typing import NamedTuple

from pcfgkit.model.tree import Tree

Span = tuple[int, int, str]
"""The start and end of `words[start:end]`, and the label over them."""


class Spans(NamedTuple):
    words: list[str]
    tags: list[str]
    brackets: list[Span]
    """Of every node but the preterminals, parents first."""

    @classmethod
    def of(cls, tree: Tree | None) -> "Spans":
        words: list[str] = []
        tags: list[str] = []
        brackets: list[Span] = []
        path: list[tuple[int, Iterator[Tree | str]]] = [(-1, iter([tree] if tree else []))]
        while path:
            place, unread = path[-1]
            for node in unread:
                if isinstance(node, str):
                    words.append(node)
                    tags.append(brackets[place][2])
                elif len(node.children) == 1 and isinstance(word := node.children[0], str):
                    words.append(word)
                    tags.append(node.label)
                else:
                    path.append((len(brackets), iter(node.children)))
                    brackets.append((len(words), 0, node.label))
                    break
            else:
                path.pop()
                if path:
                    start, _, label = brackets[place]
                    brackets[place] = start, len(words), label
        return cls(words, tags, brackets)

    def respelt(self, spellings: Iterable[Sequence[str]]) -> "Spans":
        """With each word replaced by any number of words."""
        spellings = list(spellings)
        return Spans(
            [word for words in spellings for word in words],
            [tag for tag, words in zip(self.tags, spellings, strict=True) for _ in words],
            self._resized(map(len, spellings)),
        )

    def without(self, unwanted: Collection[str], tags: Sequence[str]) -> "Spans":
        """Without the words to which `tags` gives an unwanted tag."""
        kept = [tag not in unwanted for tag in tags]
        return Spans(
            [*compress(self.words, kept)], [*compress(self.tags, kept)], self._resized(kept)
        )

    def _resized(self, sizes: Iterable[int]) -> list[Span]:
        """The brackets once each word has become so many words. Those left empty go."""
        at = [*accumulate(sizes, initial=0)]
        return [(at[i], at[j], label) for i, j, label in self.brackets if at[i] < at[j]]

    def relabelled(self, label_of: Callable[[str], str]) -> "Spans":
        return self._replace(brackets=[(i, j, label_of(label)) for i, j, label in self.brackets])


def count_crossing(gold: Sequence[Span], test: Sequence[Span], length: int) -> int:
    """How many test brackets overlap a gold one, with neither inside the other.

    `gold` comes parents first. Only the smallest gold bracket around each end can be the first to
    be crossed, so this takes linear time.
    """
    around = [(0, length)] * (length + 1)
    unopened = list(reversed(gold))
    opened = [(0, length)]
    for place in range(length):
        while opened[-1][1] <= place:
            opened.pop()
        around[place] = opened[-1]
        while unopened and unopened[-1][0] == place:
            opened.append(unopened.pop()[:2])
    return sum(around[start][1] < end or around[end][0] > start for start, end, _ in test)
