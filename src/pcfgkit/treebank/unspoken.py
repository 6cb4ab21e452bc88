"""Which nodes of a treebank hold no word: empty elements and metadata."""

import re

from pcfgkit.formats.leaves import NOTES, SIGN_TAGS
from pcfgkit.model.tree import Tree

_INDEX = r"(?:[-=;].*)?"
_NAMED_TRACE = re.compile(
    r"\*-\d+|\*(?:T\d*|ICH|RNR|PPA|NOT|EXP|PRO|OP|CL|U|con|exp|pro|arb|op|0|\?)\*" + _INDEX
)
_ANY_TRACE = re.compile(rf"\*(?:(?![LR]RB).*\*)?{_INDEX}")
# The labels under which `*` and `0` are empty: in any tree, and in one of CorpusSearch.
_OVER_STAR = re.compile(rf"(?:NP|sn(?:\.e)?){_INDEX}")
_OVER_ZERO = re.compile(rf"WH?(?:N|P|Q|ADJ|ADV)P{_INDEX}")
_OVER_CORPUS_SEARCH_ZERO = re.compile(
    rf"(?:C\d*|P|W[A-Z]+|TO|FOR|CONJ|BREAK|,|(?:N|P|Q|C|I|ADJ|ADV)P){_INDEX}"
)
_CLAUSES = ("IP-MAT", "IP-SUB", "CP-QUE")
_MARKUP = re.compile(r"<.+>|\{.+\}")

SUSPECT_LABELS = NOTES | {"META"}
"""`is_unspoken` is false for any other label, unless it starts with * or its word with * or 0."""


def is_corpus_search(tree: Tree) -> bool:
    """Whether a tree is annotated as the Penn historical corpora are."""
    labels = [child.label for child in tree.children if isinstance(child, Tree)]
    if not tree.label and ("ID" in labels[1:] or not (NOTES - {"ID"}).isdisjoint(labels)):
        return True
    return any(label.startswith(_CLAUSES) for label in (tree.label, *labels))


def is_unspoken(node: Tree, parent: Tree, in_corpus_search: bool) -> bool:
    """Whether to drop a node with all that it holds."""
    label, children = node.label, node.children
    word = children[0] if len(children) == 1 and isinstance(children[0], str) else ""
    if label in NOTES:
        return in_corpus_search or (label == "CODE" and bool(_MARKUP.fullmatch(word)))
    if label == "META":  # It holds the words of a heading, or else facts about what is beside it.
        beside = {child.label for child in parent.children if isinstance(child, Tree)}
        is_about_tree = not parent.label and not beside <= SUSPECT_LABELS
        return in_corpus_search and (is_about_tree or bool(beside & {"ORTHO", "ALT-ORTHO"}))
    if label[:1] == "*" and _NAMED_TRACE.fullmatch(label):
        return not children or word == "-"
    if word == "0":
        return bool((_OVER_CORPUS_SEARCH_ZERO if in_corpus_search else _OVER_ZERO).fullmatch(label))
    if word[:1] != "*" or label in SIGN_TAGS:
        return False
    if in_corpus_search:
        return bool(_ANY_TRACE.fullmatch(word))
    return bool(_OVER_STAR.fullmatch(label) if word == "*" else _NAMED_TRACE.fullmatch(word))
