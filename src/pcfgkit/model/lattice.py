"""Weighted edges over positions, which stand wherever a sentence does."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

from pcfgkit.errors import UsageError
from pcfgkit.model.batch import EDGE, NO_WORD, SPAN, Annotated, Batch, Rows, label_numbers
from pcfgkit.model.table import RuleTable
from pcfgkit.model.vocabulary import word_numbers

SpanKey = tuple[int, int] | tuple[int, int, str]


class Edge(NamedTuple):
    """A word from one position to a later one. With a tag, only that preterminal may read it."""

    start: int
    end: int
    word: str
    weight: float = 1.0
    tag: str | None = None


class Lattice(Annotated):
    """Its value is the sum, over its paths and their trees, of the tree's weight times the edges'
    weights times the spans'.

    A span's weight counts once for a tree that has a node on exactly that span, with that label if
    one is given. As a tuple, a lattice has for each position a word that starts there, or "".
    """

    annotation: tuple[tuple[Edge, ...], dict[tuple[int, int, str | None], float]]

    def __new__(
        cls, edges: Iterable[Sequence[Any]], spans: Mapping[SpanKey, float] | None = None
    ) -> Self:
        own = tuple(map(_checked_edge, edges))
        length = max((edge.end for edge in own), default=0)
        onward: dict[int, Edge | None] = {length: None}
        for edge in sorted(own, key=lambda edge: (-edge.start, -edge.weight)):
            if edge.end in onward:
                onward.setdefault(edge.start, edge)
        if 0 not in onward:
            raise UsageError(
                f"the lattice has a gap before position {min(onward)}, so no path leads from 0 to "
                f"{length}; add an edge that ends there"
            )
        words, step = [""] * length, onward[0]
        while step:
            words[step.start], step = step.word, onward[step.end]
        weights = dict(_checked_span(*each, length) for each in (spans or {}).items())
        return super().__new__(cls, words, (own, weights))

    @property
    def edges(self) -> tuple[Edge, ...]:
        return self.annotation[0]

    @property
    def spans(self) -> dict[SpanKey, float]:
        both = self.annotation[1].items()
        return {(a, b) if label is None else (a, b, label): own for (a, b, label), own in both}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lattice) and self.annotation == other.annotation

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.edges)

    def __repr__(self) -> str:
        return f"Lattice({list(self.edges)}, spans={self.spans})"

    @property
    def kind(self) -> object:
        return (Lattice, bool(self.annotation[1])) if self else None

    @classmethod
    def batch(cls, table: RuleTable, sentences: Sequence[Self], plain: Batch) -> Batch:
        tag, label = label_numbers(), label_numbers()
        rows = [[(a, b, tag[t], w, 0) for a, b, _, w, t in each.edges] for each in sentences]
        edges = Rows.of(rows, EDGE)
        words = word_numbers(table, (edge.word for each in sentences for edge in each.edges))
        edges.values["word"] = words % (len(table.words) + 1)
        edges.values["word"][(words < 0) & (edges.values["label"] >= 0)] = NO_WORD
        spans = [
            [(a, b, label[name], weight) for (a, b, name), weight in each.annotation[1].items()]
            for each in sentences
        ]
        names: Any = tuple(label)[1:], tuple(tag)[1:]
        weighed = Rows.of(spans, SPAN) if any(spans) else None
        return plain._replace(edges=edges, spans=weighed, labels=names[0], tags=names[1])

    def words_on(self, edges: Iterable[int]) -> list[str]:
        return [self.edges[edge].word for edge in edges]


def _is_span(start: Any, end: Any) -> bool:
    return isinstance(start, Integral) and isinstance(end, Integral) and 0 <= int(start) < int(end)


def _checked_weight(weight: object, owner: object) -> float:
    if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
        raise UsageError(
            f"{owner!r:.80} has the weight {weight!r}; use a finite number of 0 or more, not a log"
        )
    return float(weight)


def _checked_edge(given: Sequence[Any]) -> Edge:
    try:
        start, end, word, weight, tag = edge = Edge(*given)
    except TypeError:
        raise UsageError(f"{given!r:.80} is not an edge; write Edge(start, end, word)") from None
    if not _is_span(start, end):
        raise UsageError(f"{edge!r:.80} does not go forward; use whole numbers, 0 ≤ start < end")
    if not (isinstance(word, str) and isinstance(tag, str | None)):
        raise UsageError(f"{edge!r:.80} needs a string for its word, and for its tag if it has one")
    return Edge(int(start), int(end), word, _checked_weight(weight, edge), tag)


def _checked_span(
    key: Any, weight: object, length: int
) -> tuple[tuple[int, int, str | None], float]:
    start, end, label = (
        (*key, None)[:3] if isinstance(key, tuple) and len(key) in (2, 3) else [None] * 3
    )
    if not (_is_span(start, end) and end <= length and isinstance(label, str | None)):
        raise UsageError(
            f"{key!r:.80} is not a span of this lattice; write (start, end) or "
            f"(start, end, label), with 0 ≤ start < end ≤ {length}"
        )
    return (int(start), int(end), label), _checked_weight(weight, key)
