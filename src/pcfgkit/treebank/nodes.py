"""Counts a treebank's nodes, each with as much of its surroundings as a rule can see."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pcfgkit.errors import GrammarError
from pcfgkit.model.tree import Tree
from pcfgkit.model.unknown import composed
from pcfgkit.treebank.clean import ROOT, checked_trees, clean_tree, is_tag


class Node(NamedTuple):
    label: str
    ancestors: tuple[str, ...]
    """Nearest first."""
    children: tuple[str | tuple[str], ...]
    """Each is a word, or a 1-tuple of its label."""

    @property
    def word(self) -> str | None:
        """The word of a preterminal."""
        only = self.children[0] if len(self.children) == 1 else None
        return only if isinstance(only, str) else None


def rooted_trees(trees: Iterable[Tree]) -> tuple[str, list[Tree]]:
    """The label of the cleaned trees' roots, or ROOT above them if they differ; and those trees."""
    roots = [*filter(None, map(clean_tree, checked_trees(trees)))]
    if not roots:
        raise GrammarError("the treebank has no trees; give at least one, such as (S (N Owls))")
    start = roots[0].label if len({root.label for root in roots}) == 1 else ROOT
    return start, [root if root.label == start else Tree(start, [root]) for root in roots]


def count_nodes(trees: Iterable[Tree], ancestors: int) -> tuple[str, Counter[Node]]:
    """The start symbol, and the nodes of the cleaned trees."""
    start, roots = rooted_trees(trees)
    counts = Counter(_fields_of_each(roots, ancestors))
    return start, Counter({Node._make(fields): count for fields, count in counts.items()})


def _fields_of_each(roots: list[Tree], ancestors: int) -> Iterator[tuple[object, ...]]:
    pending: list[tuple[Tree, tuple[str, ...]]] = [(root, ()) for root in reversed(roots)]
    while pending:
        node, above = pending.pop()
        if is_tag(node):
            yield node.label, above, (composed(str(node.children[0])),)
            continue
        names = [composed(c) if isinstance(c, str) else (c.label,) for c in node.children]
        yield node.label, above, tuple(names)
        below = (node.label, *above)[:ancestors]
        pending += [(c, below) for c in reversed(node.children) if isinstance(c, Tree)]
