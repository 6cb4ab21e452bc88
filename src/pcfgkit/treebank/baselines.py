"""Binary trees made without a grammar, for induced grammars to beat."""

import random
from collections.abc import Callable, Collection, Iterable

from pcfgkit.errors import UsageError
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.clean import ROOT, cleaned_trees, tagged_words
from pcfgkit.treebank.scoring import NOT_WORDS, tags_or

_LABEL = "X"


def baseline_trees(
    gold: Iterable[Tree],
    kind: str,
    *,
    seed: int = 0,
    punctuation: Collection[str] | None = None,
    keep_labels: bool = False,
) -> list[Tree | None]:
    """A "left"-branching, "right"-branching or "random" tree over each gold tree's words.

    A random tree splits each span at a uniformly chosen point. Punctuation joins the word before
    it, so that the tree is binary over the words that are scored.
    """
    splitters: dict[str, Callable[[int, int], int]] = {
        "left": lambda start, end: end - 1,
        "right": lambda start, end: start + 1,
        "random": lambda start, end: generator.randrange(start + 1, end),
    }
    if kind not in splitters:
        raise UsageError(f"unknown baseline {kind!r}; choose one of {', '.join(splitters)}")
    generator = random.Random(seed)
    ignored = tags_or(punctuation, NOT_WORDS)
    return [
        tree and _binary(_units(tree, ignored), splitters[kind])
        for tree in cleaned_trees(gold, keep_labels)
    ]


def _units(tree: Tree, ignored: Collection[str]) -> list[list[Tree]]:
    units: list[list[Tree]] = [[]]
    has_word = False
    for word, tag in tagged_words(tree):
        if tag not in ignored:
            units += [[]] * has_word
            has_word = True
        units[-1].append(Tree(tag, [word]))
    return units


def _binary(units: list[list[Tree]], split: Callable[[int, int], int]) -> Tree:
    built: list[list[Tree]] = []
    pending: list[tuple[int, int] | None] = [(0, len(units))]
    while pending:
        span = pending.pop()
        if span is None:
            built[-2:] = [[Tree(_LABEL, built[-2] + built[-1])]]
        elif span[1] - span[0] == 1:
            built.append(units[span[0]])
        else:
            middle = split(*span)
            pending += [None, (middle, span[1]), (span[0], middle)]
    return Tree(ROOT, built[0])
