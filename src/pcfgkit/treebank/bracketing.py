"""A treebank as bracketed sentences."""

from collections.abc import Iterable

from pcfgkit.formats.bracketed import bracketed
from pcfgkit.model.brackets import BracketedCorpus, brackets_of
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.clean import cleaned_trees


def treebank_brackets(
    trees: Iterable[Tree],
    *,
    labelled: bool = False,
    tags: bool = False,
    keep_labels: bool = False,
    non_crossing: bool = False,
) -> BracketedCorpus:
    """The cleaned trees' words and brackets. With `tags`, each tag stands in for its word."""
    cleaned = (tree or Tree("") for tree in cleaned_trees(trees, keep_labels))
    return bracketed(
        (
            brackets_of(Tree("", [tree.fold(_over_tags) if tags else tree]), labelled)
            for tree in cleaned
        ),
        non_crossing=non_crossing,
    )


def _over_tags(label: str, children: list[Tree | str]) -> Tree:
    if len(children) == 1 and isinstance(children[0], str):
        return Tree("", [label])
    return Tree(label, children)
