"""Removes the annotation that a grammar should not learn."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from pcfgkit.errors import UsageError
from pcfgkit.model.tree import Tree

ROOT = "ROOT"
TRACE = "-NONE-"

_CATEGORY = re.compile(r"-[^-=]+-|[-=]*[^-=;]*")
_CORPUS_SEARCH_NOTES = ("ID", "CODE", "METADATA")


def clean_tree(tree: Tree, *, keep_repeats: bool = False) -> Tree | None:
    """The tree without traces, ID nodes, function tags, indices and `X -> X` steps.

    Nodes that held only traces go too; the result is None if that is all of them. An unlabelled
    root is labelled ROOT. `keep_repeats` keeps the `X -> X` steps.
    """
    is_corpus_search = not tree.label and any(
        isinstance(child, Tree) and child.label == "ID" for child in tree.children[1:]
    )
    cleaned: list[Tree | str] = []
    path: list[tuple[Tree, Iterator[Tree | str], list[Tree | str]]]
    path = [(tree, iter([tree]), cleaned)]
    while path:
        node, unread, kept = path[-1]
        for child in unread:
            if isinstance(child, str):
                kept.append(child)
            elif child.label == TRACE or (is_corpus_search and _is_unspoken(child)):
                continue
            elif is_tag(child) and category(child.label) == child.label:
                kept.append(child)
            else:
                path.append((child, iter(child.children), []))
                break
        else:
            path.pop()
            if path and (kept or (node.label and not node.children)):
                label, only = category(node.label), kept[0] if len(kept) == 1 else None
                if isinstance(only, Tree) and only.label == label and not keep_repeats:
                    path[-1][2].append(only)
                else:
                    path[-1][2].append(Tree(label, kept))
    return next((root for root in cleaned if isinstance(root, Tree)), None)


def is_tag(node: Tree) -> bool:
    """Whether a node is a preterminal: it holds one word and nothing else."""
    return len(node.children) == 1 and isinstance(node.children[0], str)


def _is_unspoken(node: Tree) -> bool:
    """CorpusSearch puts empty elements, such as *pro*, straight under phrases."""
    return node.label in _CORPUS_SEARCH_NOTES or (is_tag(node) and str(node.children[0])[:1] == "*")


@lru_cache(maxsize=4096)
def category(label: str) -> str:
    """NP for NP-SBJ-1, NP=2 and NP;*, but -LRB- for -LRB-."""
    found: str = _CATEGORY.findall(label)[0]
    return found or label or ROOT


def tagged_words(tree: Tree) -> list[tuple[str, str]]:
    """Each word with the label above it, left to right."""
    pairs = []
    pending: list[tuple[Tree | str, str]] = [(tree, "")]
    while pending:
        node, above = pending.pop()
        if isinstance(node, str):
            pairs.append((node, above))
        else:
            pending += [(child, node.label) for child in reversed(node.children)]
    return pairs


def checked_trees(trees: Iterable[Tree]) -> Iterator[Tree]:
    for tree in trees if isinstance(trees, Iterable) and not isinstance(trees, str) else [trees]:
        if not isinstance(tree, Tree):
            raise UsageError(f"{tree!r:.80} is not a Tree; read a treebank with read_trees")
        yield tree
