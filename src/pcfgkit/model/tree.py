"""A labelled tree over words. Nothing here recurses, as trees can be thousands of nodes deep."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any, TypeVar

from pcfgkit.errors import UsageError
from pcfgkit.model.unknown import unspaced

_Value = TypeVar("_Value")
_Node = str | tuple[str, int]
"""A word, or a label with its number of children."""

_BRACKET_SAFE = str.maketrans(
    {"(": "-LRB-", ")": "-RRB-", " ": unspaced(" ")}
    | {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\f": "\\f", "\v": "\\v"}
)


@dataclass(frozen=True, slots=True, init=False, eq=False, repr=False)
class Tree:
    """A label and its children, each a `Tree` or a word. Immutable."""

    label: str
    children: tuple[Tree | str, ...]

    def __init__(self, label: str, children: Iterable[Tree | str] = ()) -> None:
        _set_label(self, label)
        _set_children(self, tuple(children))

    @staticmethod
    def from_preorder(nodes: Sequence[str | tuple[str, int]]) -> Tree:
        """The tree of these words and (label, number of children), parents first."""
        return _fold(nodes, Tree)

    @staticmethod
    def from_nltk(tree: Any) -> Tree:
        """A copy of an `nltk.Tree` whose leaves are strings. Labels become strings."""
        nodes: list[_Node] = []
        pending = [tree]
        while pending:
            node = pending.pop()
            if isinstance(node, str) and nodes:
                nodes.append(node)
            elif isinstance(node, list) and hasattr(node, "label"):
                nodes.append((str(node.label()), len(node)))
                pending.extend(reversed(node))
            else:
                raise UsageError(f"got {node!r:.80}; pass an nltk.Tree whose leaves are strings")
        return _fold(nodes, Tree)

    def to_nltk(self) -> Any:
        """A copy as an `nltk.Tree`."""
        try:
            nltk = import_module("nltk")
        except ImportError:
            raise UsageError("to_nltk needs NLTK; run pip install nltk") from None
        return self.fold(nltk.Tree)

    def nodes(self) -> Iterator[Tree | str]:
        """Every subtree and word, parents first and left to right."""
        pending: list[Tree | str] = [self]
        while pending:
            node = pending.pop()
            yield node
            if isinstance(node, Tree):
                pending.extend(reversed(node.children))

    def subtrees(self) -> Iterator[Tree]:
        """This tree and every tree inside it, parents first and left to right."""
        return (node for node in self.nodes() if isinstance(node, Tree))

    def leaves(self) -> list[str]:
        """The words, left to right."""
        return [node for node in self.nodes() if isinstance(node, str)]

    def fold(self, combine: Callable[[str, list[_Value | str]], _Value]) -> _Value:
        """The root's value, where a node's is `combine(label, values of its children)`.

        A word's value is the word, so `tree.fold(Tree)` is a copy.
        """
        return _fold(self._flat(), combine)

    def _flat(self) -> tuple[_Node, ...]:
        return tuple(
            node if isinstance(node, str) else (node.label, len(node.children))
            for node in self.nodes()
        )

    def __eq__(self, other: object) -> bool:
        return self._flat() == other._flat() if isinstance(other, Tree) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._flat())

    def __reduce__(self) -> tuple[object, ...]:
        return _fold, (self._flat(), Tree)

    def __str__(self) -> str:
        """One line of brackets, which reads back with the same shape.

        In a word or label, a round bracket becomes -LRB- or -RRB- and a space becomes U+00A0.
        """
        pieces = ["(", _bracket_safe(self.label)]
        path = [iter(self.children)]
        while path:
            for node in path[-1]:
                if isinstance(node, str):
                    pieces += " ", _bracket_safe(node)
                else:
                    pieces += " (", _bracket_safe(node.label)
                    path.append(iter(node.children))
                    break
            else:
                pieces.append(")")
                path.pop()
        return "".join(pieces)

    def __repr__(self) -> str:
        return f"<Tree {self}>"


# The slots' own setters get past `frozen`, in half the time of `object.__setattr__`.
_set_label, _set_children = (vars(Tree)[name].__set__ for name in ("label", "children"))


@lru_cache(maxsize=2**16)
def _bracket_safe(name: str) -> str:
    return name.translate(_BRACKET_SAFE)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Trees hold no cycles, and looking for some as they pile up would double the time."""
    was_enabled = gc.isenabled()
    if was_enabled:  # Or else another thread's pause could end in between, and this one never.
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _fold(flat: Sequence[_Node], combine: Callable[[str, list[_Value | str]], _Value]) -> _Value:
    values: list[_Value | str] = []
    for node in reversed(flat):
        if isinstance(node, str):
            values.append(node)
        else:
            label, count = node
            value = combine(label, [values.pop() for _ in range(count)])
            values.append(value)
    return value  # The root comes last.
