"""Where each node of a tree goes, in any unit of width."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pcfgkit.errors import UsageError
from pcfgkit.model.tree import Tree


@dataclass
class Placed:
    """A label, a word, or the ε under a label with no children."""

    text: str
    depth: int
    is_word: bool = False
    children: list["Placed"] = field(default_factory=list, repr=False)
    left: int = 0  # Of the room that the whole subtree takes.
    room: int = 0
    middle: int = 0


def flattened(tree: Tree) -> list[Placed]:
    """The nodes, parents first and left to right."""
    if not isinstance(tree, Tree):
        raise UsageError(f"{tree!r:.80} is not a tree; pass a Tree, such as a parse's .tree")
    nodes: list[Placed] = []
    pending: list[tuple[Tree | str | None, Placed]] = [(tree, Placed("", -1))]
    while pending:
        source, parent = pending.pop()
        if isinstance(source, Tree):
            node = Placed(source.label, parent.depth + 1)
            pending += [(child, node) for child in reversed(source.children or (None,))]
        else:
            node = Placed("ε" if source is None else source, parent.depth + 1, source is not None)
        parent.children.append(node)
        nodes.append(node)
    return nodes


def laid_out(tree: Tree, width_of: Callable[[str], int], gap: int) -> list[Placed]:
    """The nodes, placed so that no two subtrees share a column. The root's room is the width."""
    nodes = flattened(tree)
    for node in reversed(nodes):  # Places are at first relative to the parent's room.
        width, taken = width_of(node.text), -gap
        for child in node.children:
            child.left = taken + gap
            taken = child.left + child.room
        ends = [child.left + child.middle for child in node.children[:1] + node.children[-1:]]
        middle = sum(ends) // 2
        overhang = max(width // 2 - middle, 0)
        for child in node.children:
            child.left += overhang
        node.middle = middle + overhang
        node.room = max(taken + overhang, node.middle - width // 2 + width, node.middle + 1)
    for node in nodes:
        node.middle += node.left
        for child in node.children:
            child.left += node.left
    return nodes
