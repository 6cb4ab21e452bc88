"""The dense form's best trees on the CPU, by the kernel that `parse` uses."""

import math

import numpy as np
import torch
from torch import Tensor

from pcfgkit.analysis.closure import Closure
from pcfgkit.engines.base import WORD
from pcfgkit.engines.charts import no_spans
from pcfgkit.engines.dense.by_span.backtrace import Choices
from pcfgkit.engines.dense.by_span.cells import SpanGrammar
from pcfgkit.engines.dense.by_span.weights import best_trees
from pcfgkit.engines.job import Job, Lexicon
from pcfgkit.engines.leaves import ONE_WIDE
from pcfgkit.model.arrays import Floats, Ints, indices
from pcfgkit.runtime.scratch import aligned_zeros
from pcfgkit.simd.arithmetic import BEST
from pcfgkit.simd.vectors import Values, padded
from pcfgkit.torch.scores import Parts


def best_counts(scores: Parts, lengths: Tensor) -> Parts:
    """Each part's count in the best trees. The scores have a value for each span and label."""
    given = [each.numpy(force=True) for each in scores.flat()]
    terms, roots, spans, rules = counts = [np.zeros(each.shape, each.dtype) for each in given]
    size, symbols = rules.shape[1:3]
    weights = aligned_zeros(symbols**2 * padded(size)).reshape(symbols, symbols, -1)
    root_weights, none = np.full(symbols, -math.inf), np.zeros(0, np.int64)
    weights[..., size:], chains = -math.inf, Closure(ONE_WIDE, ONE_WIDE, np.zeros(0, BEST))
    grammar = SpanGrammar(
        size, size, symbols, 0, _flat(weights), _flat(root_weights), chains, chains
    )
    # A rule's code is its place in `weights`, and a root's or a tag's is its number.
    entry_tags = np.tile(np.arange(symbols - size), terms.shape[1])
    choices = Choices(
        np.arange(weights.size), np.arange(symbols), entry_tags, none, none, none, np.zeros(0)
    )
    for at, length in enumerate(lengths.tolist()):
        if at < len(rules):
            weights[..., :size] = given[3][at].transpose(1, 2, 0)
        if length < 2:
            continue
        root_weights[:size], (first, side) = given[1][at], np.array([[0], [spans.shape[2]]])
        own = no_spans(BEST)._replace(
            first=first, side=side, labels=size, weights=_flat(given[2][at])
        )
        tree, (end,) = best_trees(grammar, choices, _job(given[0][at, :length], size), own)[1:]
        if end:
            tags, slots, starts, ends = _nodes(tree[1:end], length)
            left, right, parent = np.unravel_index(slots, weights.shape)
            terms[at, np.arange(length), tags] = roots[at, tree[0]] = 1
            spans[at, starts, ends, parent] = 1
            np.add.at(rules[at % len(rules)], (parent, left, right), 1)
    return Parts.of([*map(torch.from_numpy, counts)])


def _flat(logs: Floats) -> Values:
    return np.require(logs, np.float64, ("C", "W")).ravel().view(BEST)


def _job(terms: Floats, first_tag: int) -> Job:
    """Each word is a token of its own, with an entry for every tag."""
    length, tags = terms.shape
    symbol = indices(first_tag + np.arange(terms.size) % tags)
    lexicon = Lexicon(indices(np.arange(length + 1) * tags), symbol, _flat(terms), ONE_WIDE)
    ones, offsets = np.zeros(length, BEST), np.array([0, length])
    return Job(np.arange(length), offsets, lexicon, ones, ones[:1], False, False, np.zeros(1, bool))


def _nodes(codes: Ints, length: int) -> tuple[list[int], ...]:
    """Each word's tag, and each phrase's code, start and end."""
    tags, phrases, ends, start = [0] * length, [], [], length
    for code in (backwards := reversed(codes.tolist())):
        if code == WORD:
            ends.append(start)
            start -= 1
            tags[start] = next(backwards)
        else:
            ends.pop()
            phrases.append((code, start, ends[-1]))
    return tags, *map(list, zip(*phrases, strict=True))
