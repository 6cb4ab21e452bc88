"""Treebanks whose leaves hold more than a word: its own brackets, its lemma or its position."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from pcfgkit.errors import FormatError
from pcfgkit.model.tree import Tree

TRACE = "-NONE-"
NOTES = frozenset(["ID", "CODE", "METADATA", "VERSION", "COMMENT", "LEMMA", "ALT-ORTHO"])
"""The nodes of CorpusSearch that hold no words."""
SIGN_TAGS = frozenset(["SYM", "PU", "PUNC", "PUNCT", "LS", "NFP", "FW", "Z", ".", ",", ":"])
"""Under these, an asterisk is a word."""

_SAMPLE_SIZE = 100
_NUMBERED = re.compile(r"(\d{1,9})=(.+)")
_DASH = re.compile(r"</?dash/?>")

_Split = Callable[[str], list[str]]


def with_bare_words(trees: list[Tree], source: str, lemmas: bool = True) -> list[Tree]:
    """The trees with only the words at their leaves. The first leaves show how all are written."""
    sample = list(islice(_innermost(trees), _SAMPLE_SIZE))
    if _are_words([(leaf, is_only) for leaf, is_only in sample if not _may_be_empty(leaf.label)]):
        return [tree.fold(_unbracketed)[0] for tree in trees]
    texts = [_text(leaf) for leaf, _ in sample if leaf.children]
    texts = [text for text in texts if not _may_be_empty(text)]
    if len(texts) > 1 and all(map(_NUMBERED.fullmatch, texts)):
        return [_unnumbered(tree, f"{source}, tree {n}") for n, tree in enumerate(trees, 1)]
    for split in (_at_spaces, _at_middle_hyphen) if lemmas else ():
        if _have_lemmas([*map(split, texts)]):
            return [_without_lemmas(tree, split) for tree in trees]
    return trees


def _innermost(trees: list[Tree]) -> Iterator[tuple[Tree, bool]]:
    """The brackets that hold no others, each with whether it is an only child."""
    for tree in trees:
        pending = [(tree, False)]
        while pending:
            node, is_only = pending.pop()
            if node.label in NOTES or node.label == TRACE:
                continue
            inner = [(c, len(node.children) == 1) for c in node.children if isinstance(c, Tree)]
            pending += inner
            if node.label and not inner:
                yield node, is_only


def _text(leaf: Tree) -> str:
    return " ".join(map(str, leaf.children))


def _may_be_empty(text: str) -> bool:
    return text == "0" or text.startswith("*")


def _are_words(innermost: list[tuple[Tree, bool]]) -> bool:
    """Words in their own brackets are only children, and many could not be a tag and its word."""
    only = [leaf for leaf, is_only in innermost if is_only]
    single = sum(not leaf.children and not leaf.label.isupper() for leaf in only)
    return len(only) > 0.9 * len(innermost) and 3 * single >= len(only)


def _unbracketed(label: str, parts: list[tuple[Tree, str] | str]) -> tuple[Tree, str]:
    """The node, and the word that it spells if it holds no brackets."""
    children: list[Tree | str] = []
    for part in parts:
        node, word = (part, "") if isinstance(part, str) else part
        is_null = word == "0" and (len(parts) > 1 or label == "SBAR")
        if is_null or (word.startswith("*") and label not in SIGN_TAGS):
            children.append(Tree(TRACE, [word]))
        else:
            children.append(word.replace("&brl;", "(").replace("&brr;", ")") or node)
    words = [part for part in parts if isinstance(part, str)]
    return Tree(label, children), " ".join([label, *words]) if words == parts else ""


def _respelt(tree: Tree, spelling: Callable[[str], str]) -> Tree:
    """With the text of each innermost bracket as one word."""

    def node(label: str, children: list[Tree | str]) -> Tree:
        words = [child for child in children if isinstance(child, str)]
        if words and len(words) == len(children) and label not in NOTES:
            return Tree(label, [spelling(" ".join(words))])
        return Tree(label, children)

    return tree.fold(node)


def _unnumbered(tree: Tree, place: str) -> Tree:
    numbers = [int(match[1]) for match in map(_NUMBERED.fullmatch, tree.leaves()) if match]
    if numbers != sorted(numbers):
        raise FormatError(
            f"{place}: the words are numbered out of order, so the tree is discontinuous; "
            "convert the treebank to continuous trees"
        )
    return _respelt(tree, lambda text: match[2] if (match := _NUMBERED.fullmatch(text)) else text)


def _at_spaces(text: str) -> list[str]:
    return text.split(" ")


def _at_middle_hyphen(text: str) -> list[str]:
    """A hyphen within the word is in its lemma too."""
    hyphens = [match.start() for match in re.finditer("(?<=.)-(?=.)", text)]
    if not hyphens or (_may_be_empty(text) and text != "*-*"):
        return [text]
    middle = hyphens[len(hyphens) // 2]
    return [text[:middle], text[middle + 1 :]]


def _have_lemmas(leaves: list[list[str]]) -> bool:
    """Most are pairs, half start alike, and one is too alike to be two words."""
    pairs = [leaf for leaf in leaves if len(leaf) == 2]
    return (
        len(pairs) >= 0.75 * len(leaves)
        and 2 * sum(word[:1].lower() == lemma[:1].lower() for word, lemma in pairs) >= len(pairs)
        and any(
            word[:3].lower() == lemma[:3].lower() and (word != lemma or word in ".,;?!")
            for word, lemma in pairs
        )
    )


def _without_lemmas(tree: Tree, split: _Split) -> Tree:
    def word(text: str) -> str:
        parts = split(text)
        return _DASH.sub("-", " ".join(parts[: (len(parts) + 1) // 2]))

    return _respelt(tree, word)
