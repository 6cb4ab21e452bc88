"""The dense form's best trees on the CPU."""

import math

import numpy as np
import torch
from torch import Tensor

from pcfgkit.engines.dense.tensors.best import Tables, best_tree
from pcfgkit.simd.jit import kernel
from pcfgkit.torch.scores import Parts


def best_counts(scores: Parts, lengths: Tensor) -> Parts:
    """Each part's count in the best trees. The scores have a value for each span and label."""
    given = [each.numpy(force=True) for each in scores.flat()]
    terms, roots, spans, rules = counts = [np.zeros(each.shape, each.dtype) for each in given]
    size, symbols = rules.shape[1:3]
    for at, length in enumerate(lengths.tolist()):
        if length < 2:
            continue
        own = at if len(rules) > 1 else 0
        parts = given[0][at, :length], given[1][at], given[2][at], given[3][own]
        shapes = (length, length + 1, symbols), (length, size, symbols), (length, size, size)
        tables = Tables(*(np.full(shape, -math.inf) for shape in (*shapes, (size, size))))
        nodes = np.empty((2 * length - 1, 3), np.int64)
        wide = (np.array(each, np.float64, order="C") for each in parts)
        if kernel(best_tree, "plain")(*wide, tables, nodes):
            (start, end, symbol), is_word = nodes.T, nodes[:, 2] >= size
            terms[at, start[is_word], symbol[is_word] - size] = roots[at, symbol[0]] = 1
            spans[at, start[~is_word], end[~is_word], symbol[~is_word]] = 1
            np.add.at(rules[own], (symbol[~is_word], symbol[1::2], symbol[2::2]), 1)
    return Parts.of([*map(torch.from_numpy, counts)])
