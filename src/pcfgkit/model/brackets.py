"""Spans of a sentence that its trees must have as phrases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import starmap
from operator import index
from typing import Any, NamedTuple, Self

from pcfgkit.errors import UsageError
from pcfgkit.model.batch import BRACKET, Annotated, Batch, Rows, label_numbers
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.markov import bears
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tree import Tree


class Bracket(NamedTuple):
    """Some node covers exactly `words[start:end]`, and has this label if one is given."""

    start: int
    end: int
    label: str | None = None


class Bracketed(Annotated):
    """Words whose trees must have a node for each bracket."""

    annotation: tuple[Bracket, ...]
    stored_as, non_crossing = "_PreparedBrackets", False

    @property
    def kind(self) -> object:
        return type(self) if self.annotation else None

    @classmethod
    def batch(cls, table: RuleTable, sentences: Sequence[Self], plain: Batch) -> Batch:
        number = label_numbers()
        rows = [[(a, b, number[label]) for a, b, label in each.annotation] for each in sentences]
        labels: Any = tuple(number)[1:]
        brackets = Rows.of(rows, BRACKET)
        return plain._replace(brackets=brackets, labels=labels, non_crossing=cls.non_crossing)

    def why_no_parse(self, table: RuleTable) -> str | None:
        for *_, label in self.annotation:
            if label is not None and not bears(table, label).any():
                return f"the grammar lacks its label {label!r}; read the brackets without labels"
        if self.annotation and not self.non_crossing:
            return (
                "each bracket must be one whole phrase, not just some children of a longer rule; "
                "check the rules, or ask only that no phrase cross one (--non-crossing)"
            )
        return None

    def is_met_by(self, tree: Tree) -> bool:
        """Whether the tree has a node for each bracket, if it must."""
        nodes = iter(brackets_of(tree, True)[1])
        return self.non_crossing or all(
            any(node[:2] == own[:2] and own.label in (None, node.label) for node in nodes)
            for own in self.annotation
        )


class Uncrossed(Bracketed):
    """Words whose trees may have no node that crosses a bracket (Pereira and Schabes 1992)."""

    stored_as, non_crossing = "Uncrossed", True


@dataclass(frozen=True)
class BracketedCorpus(Corpus):
    """Sentences, each with its brackets, outermost first. `bracketed` makes one."""

    brackets: tuple[tuple[Bracket, ...], ...] = ()
    non_crossing: bool = False

    def __post_init__(self) -> None:
        kind = Uncrossed if self.non_crossing else Bracketed
        both = zip(self.sentences, self.brackets, strict=True)
        vars(self)["sentences"] = tuple(starmap(kind, both))
        super().__post_init__()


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
