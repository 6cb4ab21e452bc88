"""From scores on spans to trees over all of a sentence's tokens."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from pcfgkit.engines.executor import Progress, share_of
from pcfgkit.inference.min_risk import min_risk_parse
from pcfgkit.learn.induction.text import Text, mark_of
from pcfgkit.model.arrays import Floats, Ints, offsets_of
from pcfgkit.model.batch import ANY, SPAN, Annotated, Batch, Rows
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.clean import ROOT

_EVERY_TREE = f"""
{ROOT} -> X | W
X -> X X | X W | W X | W W
W -> 'w'
"""
_SENTENCES_AT_ONCE = 1000
_GREATEST_SCORE = 50


class _Weighed(Annotated):
    """A `Lattice` with a weight on each of `_spans_of`, made from an array as that is quicker."""

    annotation: Floats

    @classmethod
    def batch(cls, table: RuleTable, sentences: Sequence[Self], plain: Batch) -> Batch:
        offsets = offsets_of(np.array([len(each.annotation) for each in sentences]))
        spans = np.empty(offsets[-1], SPAN)
        spans["start"], spans["end"] = np.hstack([_spans_of(len(each)) for each in sentences])
        spans["label"], spans["weight"] = ANY, np.hstack([each.annotation for each in sentences])
        return plain._replace(spans=Rows(spans, offsets))


@cache
def _spans_of(length: int) -> Ints:
    """The starts and the ends of the spans of two or more words."""
    return np.array(np.triu_indices(length + 1, 2))


def best_shapes(
    text: Text,
    score: Callable[[Ints, Ints], Floats],
    threads: int | None,
    progress: Progress | None,
) -> Iterator[Tree]:
    """For each sentence, the binary tree with the most expected right spans, over dummy words.

    A tree's probability is in proportion to e to the sum of `score(starts, ends)` over its spans.
    """
    every_tree = Grammar.from_string(_EVERY_TREE)
    whole = len(text.lengths)
    for first in range(0, whole, _SENTENCES_AT_ONCE):
        lengths = text.lengths[first : first + _SENTENCES_AT_ONCE].tolist()
        spans = [_spans_of(n) + gap for n, gap in zip(lengths, text.offsets[first:], strict=False)]
        scores = score(*np.hstack(spans)) if max(lengths) > 1 else np.zeros(0)
        weights = np.exp(scores.clip(-_GREATEST_SCORE, _GREATEST_SCORE))
        parts = np.split(weights, np.cumsum([each.shape[1] for each in spans[:-1]], dtype=int))
        sentences = [_Weighed("w" * n, own) for n, own in zip(lengths, parts, strict=True)]
        own = share_of(progress, first, first + len(lengths), whole)
        found = min_risk_parse(every_tree, sentences, bracket_cost=0, threads=threads, progress=own)
        for best in found:
            assert best, "every sentence has a tree"
            yield best.tree


class _Part(NamedTuple):
    tree: Tree
    gaps: tuple[int, int]
    first: int
    last: int
    """It covers `tokens[first:last]`."""


def with_tokens(text: Text, sentence: int, shape: Tree) -> Tree:
    """The shape over the sentence's own tokens, in their own order.

    A mark goes in the lowest phrase that has words on both its sides, unless it is one of a pair of
    brackets around a phrase.
    """
    tokens, places, pairs = text.sentences[sentence], text.places[sentence], text.pairs[sentence]
    unread = count(len(places) - 1, -1)  # `fold` meets the words from last to first.

    def marks(first: int, last: int) -> list[Tree]:
        return [Tree(str(mark_of(token).name), [token]) for token in tokens[first:last]]

    def joined(label: str, parts: Sequence[_Part], first: int, last: int) -> _Part:
        children, done = [], first
        for part in parts:
            children += [*marks(done, part.first), part.tree]
            done = part.last
        tree = Tree(label, [*children, *marks(done, last)][:: -1 if text.mirrored else 1])
        return _Part(tree, (parts[0].gaps[0], parts[-1].gaps[1]), first, last)

    def node(label: str, children: list[_Part | str]) -> _Part:
        parts = [child for child in children if not isinstance(child, str)]
        if label == ROOT:
            return joined(ROOT, parts, 0, len(tokens))
        if parts:
            found = joined(label, parts, parts[0].first, parts[-1].last)
        else:
            at = next(unread)
            place = places[at]
            found = _Part(Tree(label, [tokens[place]]), (at, at + 1), place, place + 1)
        around = pairs.get(found.gaps)
        return joined("PAIR", [found], *around) if around else found

    return shape.fold(node)[0]
