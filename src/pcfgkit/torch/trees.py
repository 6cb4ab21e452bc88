"""Trees from a value for each labelled span."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from pcfgkit.errors import UsageError
from pcfgkit.inference.min_risk import best_middles
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.tree import Tree

Words = Sequence[Sentence] | None
"""Each sentence's words, for the leaves. By default a leaf is its position."""


def leaves_of(words: Words, lengths: list[int]) -> list[Sequence[str]]:
    if words is None:
        return [list(map(str, range(length))) for length in lengths]
    leaves: list[Sequence[str]] = list(Corpus.of(words))
    if list(map(len, leaves)) != lengths:
        raise UsageError(
            f"the sentences have {list(map(len, leaves))} words, but the scores are for {lengths}; "
            "give each sentence's own words, without padding"
        )
    return leaves


def heaviest_trees(terms: Tensor, spans: Tensor, leaves: list[Sequence[str]]) -> list[Tree | None]:
    """The binary trees whose spans have the most weight, each node under its heaviest label.

    Labels are those of an exported grammar. A sentence with no weight gives None.
    """
    gains = np.pad(spans.sum(-1).numpy(force=True), ((0, 0), (0, 1), (0, 0)))
    labels, tags = spans.argmax(-1).numpy(force=True), terms.argmax(-1).tolist()
    trees: list[Tree | None] = []
    for words, gain, label, tag in zip(leaves, gains, labels, tags, strict=True):
        if not gain.any():
            trees.append(None)
            continue
        middles = best_middles(gain[: len(words) + 1, : len(words) + 1])
        nodes: list[str | tuple[str, int]] = [("ROOT", 1)]
        pending = [(0, len(words))]
        while pending:
            start, end = pending.pop()
            if end == start + 1:
                nodes += [(f"T{tag[start] + 1}", 1), words[start]]
            else:
                middle = start + int(middles[end - start, start])
                nodes.append((f"N{label[start, end] + 1}", 2))
                pending += [(middle, end), (start, middle)]
        trees.append(Tree.from_preorder(nodes))
    return trees
