"""Writing a treebank as sentences, tags or trees."""

from collections.abc import Callable, Iterable

from pcfgkit.errors import UsageError
from pcfgkit.formats.files import FilePath
from pcfgkit.formats.penn import write_trees
from pcfgkit.formats.sentences import write_sentences
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.clean import checked_trees, cleaned_trees, tagged_words

_TOKENS: dict[str, Callable[[str, str], str]] = {
    "sentences": lambda word, tag: word,
    "tags": lambda word, tag: tag,
    "tagged": lambda word, tag: f"{word}/{tag}",
}
_KINDS = [*_TOKENS, "trees", "clean-trees"]


def export_treebank(
    path: FilePath, trees: Iterable[Tree], to: str, *, keep_labels: bool = False
) -> None:
    """Write a line per tree: its "sentences", "tags", "tagged" words, "trees" or "clean-trees".

    Only "trees" keeps traces and ID nodes. A tree with no words keeps its place, as a blank line or
    empty brackets.
    """
    if to not in _KINDS:
        raise UsageError(f"cannot turn trees into {to!r}; choose one of {', '.join(_KINDS)}")
    if to == "trees":
        write_trees(path, checked_trees(trees))
        return
    cleaned = (tree or Tree("") for tree in cleaned_trees(trees, keep_labels))
    if to == "clean-trees":
        write_trees(path, cleaned)
    else:
        token = _TOKENS[to]
        write_sentences(path, ([token(*pair) for pair in tagged_words(tree)] for tree in cleaned))
