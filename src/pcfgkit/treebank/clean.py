"""Removes the annotation that a grammar should not learn."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from operator import attrgetter

from pcfgkit.errors import UsageError
from pcfgkit.formats.leaves import TRACE
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.spans import Spans
from pcfgkit.treebank.unspoken import SUSPECT_LABELS, is_corpus_search, is_unspoken

ROOT = "ROOT"

_CATEGORY = re.compile(r"-[^-=]+-|[-=]*(?:(?!##.+##)[^-=;])*")


def clean_tree(tree: Tree, *, keep_labels: bool = False, keep_repeats: bool = False) -> Tree | None:
    """The tree without empty elements, metadata, function tags, indices and `X -> X` steps.

    Nodes that held nothing else go too; the result is None if that is all of them. An unlabelled
    root is labelled ROOT. `keep_labels` keeps function tags and indices, and `keep_repeats` keeps
    the `X -> X` steps.
    """
    in_corpus_search, label_of = is_corpus_search(tree), labeller(keep_labels)
    cleaned: list[Tree | str] = []
    path: list[tuple[Tree, Iterator[Tree | str], list[Tree | str]]]
    path = [(tree, iter([tree]), cleaned)]
    while path:
        node, unread, kept = path[-1]
        for child in unread:
            if isinstance(child, str):
                kept.append(child)
                continue
            children = child.children
            word = children[0] if len(children) == 1 and isinstance(children[0], str) else ""
            is_plain = _is_plain(child.label) and not (word and word[0] in "*0")
            if is_plain and word:
                kept.append(child)
            elif is_plain or not is_unspoken(child, node, in_corpus_search):
                path.append((child, iter(children), []))
                break
        else:
            path.pop()
            if not path:
                break
            label, above = label_of(node.label), path[-1][2]
            if label.startswith(TRACE):  # Its own words are traces, but tagged ones are not.
                above += [each for each in kept if isinstance(each, Tree) and each.children]
            elif kept or (node.label and not node.children):
                only = kept[0] if len(kept) == 1 else None
                if isinstance(only, Tree) and only.label == label and not keep_repeats:
                    above.append(only)
                else:
                    above.append(Tree(label, kept))
    if len(cleaned) > 1:
        return Tree(ROOT, cleaned)
    return next((root for root in cleaned if isinstance(root, Tree)), None)


@lru_cache(maxsize=4096)
def _is_plain(label: str) -> bool:
    """Whether a label is sure to stay as it is."""
    is_suspect = label in SUSPECT_LABELS or label.startswith(("*", TRACE))
    return not is_suspect and category(label) == label


@lru_cache(maxsize=4096)
def category(label: str) -> str:
    """NP for NP-SBJ-1, NP=2, NP;* and NP##case=nom##, but -LRB- for -LRB-."""
    found: str = _CATEGORY.findall(label)[0]
    return found or label or ROOT


def labeller(keep_labels: bool) -> Callable[[str], str]:
    """What gives a node its cleaned label."""
    return (lambda label: label or ROOT) if keep_labels else category


def merged_labels(trees: Iterable[Tree]) -> dict[str, list[str]]:
    """Each label that cleaning cuts others down to, with those others; the commonest first."""
    uses: Counter[str] = Counter()
    for tree in checked_trees(trees):
        nodes = [tree]
        for node in nodes:
            for child in node.children:
                if type(child) is Tree:
                    nodes.append(child)
        uses.update(map(attrgetter("label"), nodes))
    merged: dict[str, list[str]] = {}
    for label, _ in uses.most_common():
        if label and category(label) not in (label, TRACE):
            merged.setdefault(category(label), []).append(label)
    return merged


def tagged_words(tree: Tree) -> list[tuple[str, str]]:
    """Each word with the label above it, left to right."""
    words, tags, _ = Spans.of(tree)
    return [*zip(words, tags, strict=True)]


def cleaned_trees(trees: Iterable[Tree], keep_labels: bool) -> Iterator[Tree | None]:
    return (clean_tree(tree, keep_labels=keep_labels) for tree in checked_trees(trees))


def checked_trees(trees: Iterable[Tree]) -> Iterator[Tree]:
    for tree in trees if isinstance(trees, Iterable) and not isinstance(trees, str) else [trees]:
        if not isinstance(tree, Tree):
            raise UsageError(f"{tree!r:.80} is not a Tree; read a treebank with read_trees")
        yield tree
