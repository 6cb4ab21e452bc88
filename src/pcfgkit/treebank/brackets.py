"""A tree as the spans that scoring compares."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from pcfgkit.model.tree import Tree
from pcfgkit.treebank.clean import is_tag

Bracket = tuple[int, int, str]
"""The start and end of `words[start:end]`, and the label over them."""


class Bracketing(NamedTuple):
    words: list[str]
    tags: list[str]
    brackets: list[Bracket]
    """Of every node but the preterminals, parents first."""

    @classmethod
    def of(cls, tree: Tree | None) -> "Bracketing":
        words: list[str] = []
        tags: list[str] = []
        brackets: list[Bracket] = []
        path: list[int] = []
        pending: list[Tree | str | None] = [] if tree is None else [tree]
        while pending:
            node = pending.pop()
            if node is None:
                place = path.pop()
                start, _, label = brackets[place]
                brackets[place] = start, len(words), label
            elif isinstance(node, str):
                words.append(node)
                tags.append(brackets[path[-1]][2])
            elif is_tag(node):
                words.append(str(node.children[0]))
                tags.append(node.label)
            else:
                path.append(len(brackets))
                brackets.append((len(words), 0, node.label))
                pending += [None, *reversed(node.children)]
        return cls(words, tags, brackets)

    def respelt(self, spellings: Iterable[Sequence[str]]) -> "Bracketing":
        """With each word replaced by any number of words. Brackets left empty go."""
        spellings = list(spellings)
        places = [0, *accumulate(map(len, spellings))]
        return Bracketing(
            [word for words in spellings for word in words],
            [tag for tag, words in zip(self.tags, spellings, strict=True) for _ in words],
            [
                (places[i], places[j], label)
                for i, j, label in self.brackets
                if places[i] < places[j]
            ],
        )

    def without(self, unwanted: Collection[str], tags: Sequence[str]) -> "Bracketing":
        """Without the words to which `tags` gives an unwanted tag."""
        pairs = zip(self.words, tags, strict=True)
        return self.respelt(() if tag in unwanted else (word,) for word, tag in pairs)

    def relabelled(self, label_of: Callable[[str], str]) -> "Bracketing":
        return self._replace(brackets=[(i, j, label_of(label)) for i, j, label in self.brackets])


def count_crossing(gold: Sequence[Bracket], test: Sequence[Bracket], length: int) -> int:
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
