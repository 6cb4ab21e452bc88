"""Spans of a sentence that its trees must have as phrases."""

from collections.abc import Iterable, Sequence
from operator import index
from typing import Any, NamedTuple

from pcfgkit.errors import UsageError
from pcfgkit.model.tree import Tree


class Bracket(NamedTuple):
    """Some node covers exactly `words[start:end]`, and has this label if one is given."""

    start: int
    end: int
    label: str | None = None


def nested(spans: Iterable[Sequence[Any]], length: int) -> tuple[Bracket, ...]:
    """The brackets that say anything, outermost first. Labels on one span keep their order."""
    brackets = []
    for span in spans:
        try:
            start, end, label = Bracket(*span)
            start, end = index(start), index(end)
        except TypeError:
            raise UsageError(
                f"{span!r:.80} is not a bracket; write (start, end) or (start, end, label)"
            ) from None
        if not 0 <= start <= end <= length or not isinstance(label, str | None):
            raise UsageError(
                f"{span!r:.80} is not a bracket of this sentence; use 0 ≤ start ≤ end ≤ {length}, "
                "as in words[start:end], and a string for a label"
            )
        if start < end and (label is not None or 1 < end - start < length):
            brackets.append(Bracket(start, end, label))
    brackets.sort(key=lambda each: (each.start, -each.end, each.label is None))
    kept: list[Bracket] = []
    around: list[Bracket] = []
    for bracket in brackets:
        while around and around[-1].end <= bracket.start:
            around.pop()
        if around and around[-1].end < bracket.end:
            raise UsageError(f"the brackets {around[-1][:2]} and {bracket[:2]} cross; drop one")
        if not (around and bracket.label is None and around[-1][:2] == bracket[:2]):
            around.append(bracket)
            kept.append(bracket)
    return tuple(kept)


def brackets_of(tree: Tree, labelled: bool) -> tuple[list[str], list[Bracket]]:
    """A tree's words, and a bracket per node, parents first."""
    words: list[str] = []
    brackets: list[Bracket] = []
    pending: list[Tree | str | int] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            words.append(node)
        elif isinstance(node, int):
            start, _, label = brackets[node]
            brackets[node] = Bracket(start, len(words), label)
        else:
            pending += [len(brackets), *reversed(node.children)]
            brackets.append(Bracket(len(words), 0, (labelled and node.label) or None))
    return words, brackets
