"""The symbols that Markovisation and splitting add to a grammar, and their removal from its trees.

The markers are too odd to be written by chance, so a user's own `@X` or `NP^S` is left alone. Their
digit is a version.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcfgkit.model.arrays import Bools
from pcfgkit.model.derived import per_table
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tree import Tree

_UNDER = "^<under1>"
_PART = "^<part1>"
_SUB = "^<sub1>"


class Subcategory(NamedTuple):
    """One of the symbols that a category was split into."""

    category: str
    path: str
    """The side taken at each split, such as "010"."""
    member: str = ""
    """Which grammar of a product it belongs to."""

    @property
    def symbol(self) -> str:
        return f"{self.category}{_SUB}{self.member}{'.' * bool(self.member)}{self.path}"

    @staticmethod
    def of(symbol: str) -> "Subcategory | None":
        category, marker, rest = symbol.rpartition(_SUB)
        member, _, path = rest.rpartition(".")
        return Subcategory(category, path, member) if marker else None


def in_context(label: str, ancestors: Sequence[str]) -> str:
    """The symbol of a node below these ancestors, nearest first."""
    return label + _UNDER + "^".join(ancestors) if ancestors else label


def part_of(symbol: str, siblings: Sequence[str] = ()) -> str:
    """The symbol of the children of a node that follow these siblings."""
    return symbol + _PART + "^".join(siblings)


def pooled(symbol: str) -> str:
    """The symbol of all the children of a node, whatever its ancestors are."""
    return symbol + _PART + "<pool>"


@per_table
def is_markovized(table: RuleTable) -> bool:
    return any(node_label(name) != name for name in table.nonterminals)


@per_table
def shown_labels(table: RuleTable) -> list[str | None]:
    """Each nonterminal's `treebank_label`."""
    return [*map(treebank_label, table.nonterminals)]


@per_table
def bears(table: RuleTable, label: str | None) -> Bools:
    """The nonterminals that are nodes with this label, or with any. A symbol's name will do too."""
    both = zip(table.nonterminals, shown_labels(table), strict=True)
    return np.array([shown is not None and label in (None, name, shown) for name, shown in both])


@per_table
def tags_named(table: RuleTable, label: str) -> Bools:
    """The nonterminals that have a lexical rule, and this name or this label."""
    lexical = np.flatnonzero(table.lengths == 1)
    emitters = np.unique(table.parents[lexical[table.children[table.offsets[lexical]] < 0]])
    result = np.zeros(len(table.nonterminals), bool)
    names = (table.nonterminals[symbol] for symbol in emitters.tolist())
    result[emitters] = [label in (name, node_label(name)) for name in names]
    return result


def is_part(symbol: str) -> bool:
    """Whether a symbol stands for some children of a node, and not for a node."""
    return _PART in symbol


def node_label(symbol: str) -> str:
    """The label of the node that a symbol stands for, or for part of."""
    return symbol.partition(_PART)[0].partition(_UNDER)[0].partition(_SUB)[0]


def treebank_label(symbol: str) -> str | None:
    """The label that a symbol shows in a tree, or None if it is only a part of a node."""
    return None if is_part(symbol) else node_label(symbol)


def unmarkovize(tree: Tree) -> Tree:
    """The tree in the treebank's own labels and shape. Other trees come back equal."""
    labels = [node_label(tree.label)]
    children: list[list[Tree | str]] = [[]]
    pending: list[Tree | str | None] = [*reversed(tree.children)]
    while pending:
        node = pending.pop()
        if node is None:
            finished = Tree(labels.pop(), children.pop())
            children[-1].append(finished)
        elif isinstance(node, str):
            children[-1].append(node)
        else:
            if (label := treebank_label(node.label)) is not None:
                labels.append(label)
                children.append([])
                pending.append(None)
            pending.extend(reversed(node.children))
    return Tree(labels[0], children[0])
