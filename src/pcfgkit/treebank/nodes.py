"""Counts a treebank's nodes, each with as much of its surroundings as a rule can see."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pcfgkit.errors import GrammarError
from pcfgkit.model.tree import Tree
from pcfgkit.model.unknown import composed
from pcfgkit.treebank.clean import ROOT, cleaned_trees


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


def rooted_trees(trees: Iterable[Tree], keep_labels: bool) -> tuple[str, list[Tree]]:
    """The label of the cleaned trees' roots, or ROOT above them if they differ; and those trees."""
    roots = [*filter(None, cleaned_trees(trees, keep_labels))]
    if not roots:
        raise GrammarError("the treebank has no trees; give at least one, such as (S (N Owls))")
    start = roots[0].label if len({root.label for root in roots}) == 1 else ROOT
    return start, [root if root.label == start else Tree(start, [root]) for root in roots]


def count_nodes(
    trees: Iterable[Tree], ancestors: int, keep_labels: bool
) -> tuple[str, Counter[Node]]:
    """The start symbol, and the nodes of the cleaned trees."""
    start, roots = rooted_trees(trees, keep_labels)
    counts = Counter(_fields_of_each(roots, ancestors))
    return start, Counter({Node._make(fields): count for fields, count in counts.items()})


def _fields_of_each(roots: list[Tree], ancestors: int) -> Iterator[tuple[object, ...]]:
    path: list[tuple[Iterator[Tree | str], tuple[str, ...]]] = [(iter(roots), ())]
    while path:
        unread, above = path[-1]
        for node in unread:
            if isinstance(node, str):
                continue
            children = node.children
            if len(children) == 1 and isinstance(children[0], str):
                yield node.label, above, (composed(children[0]),)
                continue
            names = [composed(c) if isinstance(c, str) else (c.label,) for c in children]
            yield node.label, above, tuple(names)
            path.append((iter(children), (node.label, *above)[:ancestors]))
            break
        else:
            path.pop()
