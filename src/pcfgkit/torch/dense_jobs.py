"""Cuts a batch into jobs for the kernel in `engines.dense.tensors`."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch

from pcfgkit.engines.dense.tensors.passes import tensor_passes
from pcfgkit.engines.dense.tensors.plan import plan_for
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.runtime.limits import require_memory
from pcfgkit.runtime.threads import MEMORY_BUDGET
from pcfgkit.simd.host import lanes_in
from pcfgkit.simd.vectors import Values
from pcfgkit.torch.recycling import recycled_array
from pcfgkit.torch.threads import run_jobs

# Each job reads all the rules, which costs about as much as six tokens. So one that shares them
# takes half the tokens, within these limits.
_FEWEST_TOKENS, _MOST_TOKENS = 36, 120
_JOBS_PER_THREAD = 8


def log_partitions(
    scores: Sequence[Values], counts: Sequence[Values], lengths: Ints, seeds: Floats
) -> Floats:
    """Each sentence's ln Z, or NaN if it is in doubt and so has no share in the rules' counts.

    Scores and counts are shaped as `Parts.flat()`. The counts are the gradient of Σ seeds · ln Z.
    All but the rules' must start as zeros, and those are empty if no counts are wanted.
    """
    rules, rule_counts = (each[3].reshape(len(scores[3]), -1) for each in (scores, counts))
    order, is_shared, dtype = (-lengths).argsort(kind="stable"), len(rules) == 1, rules.dtype
    words, size, tags = lengths[order].tolist(), scores[1].shape[1], scores[0].shape[2]
    before = [0, *accumulate(words)]
    cuts = _cuts(before) if is_shared else range(len(before))
    tokens = max(before[end] - before[begin] for begin, end in pairwise(cuts))
    plan = plan_for(size, tags, tokens, words[0], lanes_in(8 * dtype.itemsize))
    require_memory(plan.end * dtype.itemsize, words[0])
    # Jobs that share the rules have their own counts, so only so many run before those are added.
    wave = len(cuts) - 1
    if is_shared:
        fitting = max(MEMORY_BUDGET // 2 // rules.nbytes, 2)
        wave = min(wave, fitting, _JOBS_PER_THREAD * torch.get_num_threads())
    rows = wave if is_shared and wave > 1 else 0
    job_counts = recycled_array((rows, rule_counts.shape[1]), dtype)
    totals, by_width = np.full(len(words), -math.inf), np.empty((wave, 2, words[0] + 1))
    tensors = (*scores[:3], rules), (*counts[:3], rule_counts), job_counts
    arguments = tuple(plan), *tensors, order, lengths, seeds, by_width, totals
    for first in range(0, len(cuts) - 1, wave):
        own, longest = cuts[first : first + wave + 1], words[cuts[first]]
        per_token = rules.shape[1] + longest * size**2 * (size + longest)
        seconds = 3e-11 * (before[own[-1]] - before[own[0]]) * per_token
        run_jobs(tensor_passes, arguments, own, (plan.end, dtype), seconds)
        for share in job_counts[0 if first else 1 : len(own) - 1]:
            with np.errstate(all="ignore"):
                rule_counts[0] += share
    return totals


def _cuts(before: list[int]) -> Sequence[int]:
    """From the tokens before each sentence. The threads play no part, so they change no bit."""
    cuts, enough = [0], min(max(before[-1] // 2, _FEWEST_TOKENS), _MOST_TOKENS)
    for end in range(1, len(before) - 1):
        # Cut at whichever end of the next sentence is nearer.
        if before[end] + before[end + 1] > 2 * (before[cuts[-1]] + enough):
            cuts.append(end)
    return [*cuts, len(before) - 1]
