"""Sentences as arrays, with all that is known about them. This is every engine's one input."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pcfgkit.model.arrays import Floats, Ints, offsets_of, ranges, row_of_each
from pcfgkit.model.rewriting import Rewriting
from pcfgkit.model.table import RuleTable

ANY = -1
"""In place of a label's number, when any label will do."""
NO_WORD = -1
"""For an edge that leads straight to its tag, with no rule's weight."""

_PLACE = [("start", np.int64), ("end", np.int64), ("label", np.int64)]
BRACKET = np.dtype(_PLACE)
SPAN = np.dtype([*_PLACE, ("weight", np.float64)])
EDGE = np.dtype([*_PLACE, ("weight", np.float64), ("word", np.int64)])


class Rows(NamedTuple):
    """Sentence s has the records `values[offsets[s]:offsets[s + 1]]`."""

    values: NDArray[Any]
    offsets: Ints

    @staticmethod
    def of(sentences: Sequence[Sequence[tuple[Any, ...]]], dtype: np.dtype[Any]) -> Rows:
        lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
        return Rows(np.fromiter(chain.from_iterable(sentences), dtype), offsets_of(lengths))

    @property
    def sentence(self) -> Ints:
        """The sentence of each record."""
        return row_of_each(np.diff(self.offsets))

    def part(self, start: int, end: int) -> Rows:
        offsets = self.offsets[start : end + 1]
        return Rows(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, sentences: Ints) -> Rows:
        lengths = self.offsets[sentences + 1] - self.offsets[sentences]
        return Rows(self.values[ranges(self.offsets[sentences], lengths)], offsets_of(lengths))


class Batch(NamedTuple):
    """Sentences, longest first. Positions count from 0 in each.

    A tree weighs the product of its rules, its edges and its spans. A span's weight counts once if
    the user's tree has a node on exactly that span, with its label if it has one. Hidden symbols,
    such as those of binarisation, are no nodes of that tree.
    """

    tokens: Ints
    """The word at each position, by its number in the grammar."""
    offsets: Ints
    repeats: Floats
    """How many times each sentence counts."""
    edges: Rows | None = None
    """`EDGE`s that take the place of the tokens. One with a label is read only by that tag."""
    spans: Rows | None = None
    """`SPAN`s, each at most once. Weight 0 forbids one."""
    brackets: Rows | None = None
    """`BRACKET`s that must be nodes, outermost first. They go with no spans and no wide edges."""
    non_crossing: bool = False
    """Whether brackets only give weight 0 to each span that crosses one."""
    labels: tuple[str, ...] = ()
    """The names of the spans' or the brackets' labels,"""
    tags: tuple[str, ...] = ()
    """and of the edges'."""
    rewrite: Callable[[RuleTable, int], Rewriting] | None = None
    """If set, the words are those of this rewriting of the rules and the start symbol."""

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def size(self) -> int:
        """About how many bytes it holds."""
        known = (rows.values.nbytes for rows in (self.edges, self.spans, self.brackets) if rows)
        return self.tokens.nbytes + 2 * self.offsets.nbytes + sum(known)

    @property
    def is_plain(self) -> bool:
        return self.edges is self.spans is self.brackets is None

    @property
    def requires_nodes(self) -> bool:
        return bool(self.brackets and len(self.brackets.values)) and not self.non_crossing

    @property
    def weighs_spans(self) -> bool:
        return self.spans is not None or self.non_crossing

    @property
    def span_labels(self) -> tuple[str | None, ...]:
        """What the last axis of `span_weights` runs over."""
        return (*self.labels, None)

    @property
    def has_wide_edges(self) -> bool:
        if self.edges is None:
            return False
        return bool(np.any(self.edges.values["end"] > self.edges.values["start"] + 1))

    def part(self, start: int, end: int) -> Batch:
        if end - start == len(self.repeats):
            return self
        return self._cut(lambda rows: rows.part(start, end), self.repeats[start:end])

    def take(self, sentences: Ints) -> Batch:
        return self._cut(lambda rows: rows.take(sentences), self.repeats[sentences])

    def _cut(self, cut: Callable[[Rows], Rows], repeats: Floats) -> Batch:
        edges, spans, brackets = (rows and cut(rows) for rows in self[3:6])
        tokens, offsets = cut(Rows(self.tokens, self.offsets))
        return Batch(tokens, offsets, repeats, edges, spans, brackets, *self[6:])

    def span_weights(self) -> Floats:
        """Each sentence's weights as [start, end, span label], flat and end to end."""
        sides = self.lengths + 1
        firsts = offsets_of(sides**2)
        weights = np.ones((firsts[-1], len(self.span_labels)))
        if self.spans:
            spans, own = self.spans.values, self.spans.sentence
            cells = firsts[own] + spans["start"] * sides[own] + spans["end"]
            weights[cells, spans["label"]] = spans["weight"]
        if self.brackets and self.non_crossing:
            weights[:, ANY] *= _crosses_none(self.brackets, sides)
        return weights.ravel()


def _crosses_none(brackets: Rows, sides: Ints) -> Floats:
    """A span may not leave the narrowest bracket that its start, or its end, is strictly inside."""
    firsts, (starts, ends) = offsets_of(sides), (brackets.values[name] for name in ("start", "end"))
    inner = ranges(firsts[brackets.sentence] + starts + 1, ends - starts - 1)
    lowest, highest = np.zeros(firsts[-1], np.int64), sides.repeat(sides)
    np.maximum.at(lowest, inner, starts.repeat(ends - starts - 1))
    np.minimum.at(highest, inner, ends.repeat(ends - starts - 1))
    first, side = firsts[:-1].repeat(sides), sides.repeat(sides)
    position, end = np.arange(firsts[-1]) - first, ranges(first, side)
    is_clear = (position[end] <= highest.repeat(side)) & (position.repeat(side) >= lowest[end])
    return is_clear.astype(float)


def label_numbers() -> defaultdict[str | None, int]:
    """Numbers labels as they come. `[*numbers][1:]` is then a batch's `labels` or `tags`."""
    return defaultdict(count().__next__, {None: ANY})


class Annotated(tuple[str, ...]):
    """A sentence's words, with more that is known about it. It equals the tuple of those words.

    A new kind of input is a subclass that can say it as a `Batch`.
    """

    annotation: Any
    """What it says, as plain values."""
    stored_as: ClassVar[str] = ""
    """Checkpoints hash this with the annotations, so it must never change."""

    def __new__(cls, words: Iterable[str], annotation: Any) -> Self:
        sentence = tuple.__new__(cls, words)
        sentence.annotation = annotation
        return sentence

    def __reduce__(self) -> tuple[Any, ...]:
        return Annotated.__new__, (type(self), tuple(self), self.annotation)

    @property
    def kind(self) -> object:
        """Sentences of one kind share a batch. None if this one says no more than its words."""
        return type(self)

    @classmethod
    def batch(cls, table: RuleTable, sentences: Sequence[Self], plain: Batch) -> Batch:
        """Add what these sentences say to the batch of their words alone."""
        raise NotImplementedError

    def words_on(self, edges: Iterable[int]) -> Sequence[str]:
        """The words of a tree whose leaves are these edges."""
        return self

    def why_no_parse(self, table: RuleTable) -> str | None:
        """A cause that the words alone do not show, with its remedy."""
        return None
