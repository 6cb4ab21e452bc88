"""Removes the annotation that a grammar should not learn."""

import re
from functools import lru_cache

from pcfgkit.model.tree import Tree

ROOT = "ROOT"

_TRACE = "-NONE-"
_CATEGORY = re.compile(r"-[^-=]+-|[-=]*[^-=]*")


def clean_tree(tree: Tree) -> Tree | None:
    """The tree without traces, function tags, indices and `X -> X` steps.

    Nodes that held only traces go too; the result is None if that is all of them. An unlabelled
    root is labelled ROOT.
    """
    return tree.fold(_clean_node)


def _clean_node(label: str, children: list[Tree | str | None]) -> Tree | None:
    kept = [child for child in children if child is not None]
    if label == _TRACE or (not kept and (children or not label)):
        return None
    label = _category(label)
    if len(kept) == 1 and isinstance(kept[0], Tree) and kept[0].label == label:
        return kept[0]
    return Tree(label, kept)


@lru_cache(maxsize=4096)
def _category(label: str) -> str:
    """NP for NP-SBJ-1 and NP=2, but -LRB- for -LRB-."""
    category: str = _CATEGORY.findall(label)[0]
    return category or ROOT
