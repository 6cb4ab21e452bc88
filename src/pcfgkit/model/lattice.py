"""Weighted edges over positions, which stand wherever a sentence does."""

import logging
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Real
from typing import Any, NamedTuple, Self

from pcfgkit.errors import LimitError, UsageError
from pcfgkit.model.batch import EDGE, NO_WORD, SPAN, Annotated, Batch, Rows, label_numbers
from pcfgkit.model.derived import per_table
from pcfgkit.model.markov import bears, tags_named
from pcfgkit.model.table import RuleTable
from pcfgkit.model.unknown import ANY_WORD, classes_of
from pcfgkit.model.vocabulary import word_numbers

MOST_POSITIONS = 10_000_000
_MOST_NAMED = 20
UNHEARD_OF = 1e-9
"""The weight with which a tag reads a word, if it reads none of the word's classes either."""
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
    one is given. As a tuple, a lattice has the words of `path` where they start, and "" elsewhere.
    """

    annotation: tuple[tuple[Edge, ...], dict[tuple[int, int, str | None], float], tuple[str, ...]]

    def __new__(cls, edges: Iterable[Any], spans: Mapping[SpanKey, float] | None = None) -> Self:
        if not (isinstance(edges, Iterable) and isinstance(spans, Mapping | None)):
            raise UsageError("give a lattice a list of edges, and any spans as {(0, 2): 3.0}")
        own = tuple(map(_checked_edge, edges))
        length = max((edge.end for edge in own), default=0)
        if length > MOST_POSITIONS:
            raise LimitError(
                f"the lattice ends at position {length:,}, and the limit is {MOST_POSITIONS:,}; "
                "number its positions 0, 1, 2 and so on"
            )
        onward: dict[int, Edge | None] = {length: None}
        for edge in sorted(own, key=lambda edge: (-edge.start, -edge.weight)):
            if edge.end in onward:
                onward.setdefault(edge.start, edge)
        if 0 not in onward:
            raise UsageError(
                f"the lattice has a gap before position {min(onward)}, so no path leads from 0 to "
                f"{length}; add an edge that ends there"
            )
        words, path, step = [""] * length, [], onward[0]
        while step:
            path.append(step.word)
            words[step.start], step = step.word, onward[step.end]
        weights = dict(_checked_span(*each, length) for each in (spans or {}).items())
        return super().__new__(cls, words, (own, weights, tuple(path)))

    @property
    def edges(self) -> tuple[Edge, ...]:
        return self.annotation[0]

    @property
    def spans(self) -> dict[SpanKey, float]:
        both = self.annotation[1].items()
        return {(a, b) if label is None else (a, b, label): own for (a, b, label), own in both}

    @property
    def path(self) -> tuple[str, ...]:
        """The words of one path, to name the lattice by."""
        return self.annotation[2]

    @property
    def tags(self) -> set[str]:
        return {edge.tag for edge in self.edges if edge.tag is not None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lattice) and self.annotation[:2] == other.annotation[:2]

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
        label = label_numbers()
        spans = [
            [(a, b, label[name], weight) for (a, b, name), weight in each.annotation[1].items()]
            for each in sentences
        ]
        labels: Any = tuple(label)[1:]
        weighed = Rows.of(spans, SPAN) if any(spans) else None
        edges = [each.edges for each in sentences]
        lacking = (name for name in labels if not bears(table, name).any())
        warn_once(table, "no node has these labels, so their span weights do nothing", lacking)
        batch = with_edges(table, edges, plain._replace(spans=weighed, labels=labels))
        lacking = (tag for tag in batch.tags if not tags_named(table, tag).any())
        warn_once(table, "the grammar lacks these tags, so their edges are in no tree", lacking)
        return batch

    def words_on(self, edges: Iterable[int]) -> list[str]:
        return [self.edges[edge].word for edge in edges]

    def why_no_parse(self, table: RuleTable) -> str | None:
        if lacking := [tag for tag in sorted(self.tags) if not tags_named(table, tag).any()]:
            return f"the grammar lacks its tag {lacking[0]!r}; use the grammar's preterminals"
        return "no path through the lattice has a tree; check its words, tags and weights of 0"


def with_edges(table: RuleTable, sentences: Sequence[Sequence[Any]], batch: Batch) -> Batch:
    """The batch with each sentence's edges, which may be plain tuples, in place of its words."""
    tag = label_numbers()
    edges = Rows.of([[(a, b, tag[t], w, 0) for a, b, _, w, t in own] for own in sentences], EDGE)
    values, words = edges.values, [word for own in sentences for _, _, word, _, _ in own]
    tags: Any = tuple(tag)[1:]
    numbers = word_numbers(table, words)
    values["word"] = numbers % (len(table.words) + 1)
    values["word"][(numbers < 0) & (values["label"] >= 0)] = NO_WORD
    if ANY_WORD in table.word_index:
        reads = [_words_of_tag(table, each) for each in tags]
        for at, (word, label) in enumerate(zip(words, values["label"].tolist(), strict=True)):
            if label >= 0 and numbers[at] not in reads[label]:
                classes = map(table.word_index.get, classes_of(word))
                values["word"][at] = own = next((c for c in classes if c in reads[label]), NO_WORD)
                values["weight"][at] *= UNHEARD_OF if own == NO_WORD else 1
    return batch._replace(edges=edges, tags=tags)


@per_table
def _words_of_tag(table: RuleTable, tag: str) -> frozenset[int]:
    rules = tags_named(table, tag)[table.parents] & (table.lengths == 1)
    children = table.children[table.offsets[:-1][rules]]
    return frozenset((~children[children < 0]).tolist())


def warn_once(table: RuleTable, problem: str, names: Iterable[str]) -> None:
    said = _warned_of(table, problem)
    if new := [name for name in dict.fromkeys(names) if name not in said]:
        said.update(new)
        shown = [*map(repr, new[:_MOST_NAMED]), *"…" * (len(new) > _MOST_NAMED)]
        logging.getLogger("pcfgkit").warning("%s: %s", problem, ", ".join(shown))


@per_table
def _warned_of(_: RuleTable, problem: str) -> set[str]:
    return set()


def every_word(sentences: Iterable[Sequence[str]]) -> Iterator[str]:
    """The words of the sentences, and of all the edges of the lattices among them."""
    return chain.from_iterable(
        (edge.word for edge in each.edges) if isinstance(each, Lattice) else each
        for each in sentences
    )


def path_of(sentence: tuple[str, ...]) -> tuple[str, ...]:
    return sentence.path if isinstance(sentence, Lattice) else sentence


def _is_span(start: Any, end: Any) -> bool:
    """A table's column may hold whole numbers as floats."""
    is_whole = all(isinstance(each, int | Real) and each % 1 == 0 for each in (start, end))
    return is_whole and bool(0 <= start < end)


def _checked_weight(weight: object, owner: object) -> float:
    weight = float(weight) if isinstance(weight, Real) and not isinstance(weight, int) else weight
    if not (isinstance(weight, int | float) and 0 <= weight <= sys.float_info.max):
        raise UsageError(
            f"{owner!r:.80} has the weight {weight!r}; use a finite number of 0 or more, not a log"
        )
    return float(weight)


def _checked_edge(given: Any) -> Edge:
    try:
        if isinstance(given, str):
            raise TypeError
        edge = Edge(**given) if isinstance(given, dict) else Edge(*given)
    except TypeError:
        raise UsageError(
            f"{given!r:.80} is not an edge; give its start, end and word, and perhaps its weight "
            "and tag, in that order or by those names"
        ) from None
    start, end, word, weight, tag = edge
    if isinstance(tag, float) and math.isnan(tag):  # How pandas holds None.
        tag = None
    if not _is_span(start, end):
        raise UsageError(f"{edge!r:.80} does not go forward; use whole numbers, 0 ≤ start < end")
    if not (isinstance(word, str) and isinstance(tag, str | None)):
        raise UsageError(f"{edge!r:.80} needs a string for its word, and for its tag if it has one")
    return Edge(int(start), int(end), word, _checked_weight(weight, edge), tag)


def _checked_span(
    key: Any, weight: object, length: int
) -> tuple[tuple[int, int, str | None], float]:
    parts: Any = (*key, None) if isinstance(key, tuple) and len(key) in (2, 3) else [None] * 3
    start, end, label = parts[:3]
    if not (_is_span(start, end) and end <= length and isinstance(label, str | None)):
        raise UsageError(
            f"{key!r:.80} is not a span of this lattice; write (start, end) or "
            f"(start, end, label), with 0 ≤ start < end ≤ {length}"
        )
    return (int(start), int(end), label), _checked_weight(weight, key)
