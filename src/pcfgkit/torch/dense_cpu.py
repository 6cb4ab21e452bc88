"""The dense form on the CPU.

Both passes run at once, while the rules are in the cache, so the backward pass only scales counts.
"""

import math
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from pcfgkit.model.arrays import Floats
from pcfgkit.torch.dense_jobs import log_partitions
from pcfgkit.torch.form import Form, Kernels, like
from pcfgkit.torch.recycling import recycled_array, recycled_tensor
from pcfgkit.torch.scores import Parts

_BAND_BITS = 16


def kernels(form: Form) -> Kernels:
    def inside(scores: Parts, lengths: Tensor, keep: bool) -> list[Tensor]:
        totals, counts = _passes(form, scores, lengths, np.ones(lengths.shape), keep)
        return [totals, *counts.flat()] if keep else [totals]

    def outside(
        weights: Tensor, scores: Parts, lengths: Tensor, kept: list[Tensor], is_last: bool
    ) -> Parts:
        distinct = set(weights.tolist())
        if len(distinct) > 1:  # Only those with a parse matter.
            distinct = set(weights.numpy()[kept[1].numpy().any(1)].tolist())
        if len(distinct) <= 1 and all(map(math.isfinite, distinct)):
            weight = max(distinct, default=1.0)
            return Parts.of([_scaled(each, weight, is_last) for each in kept])
        own = kept if len(kept[3]) > 1 else kept[:3]
        found = [_scaled(each, weights.view(-1, *[1] * (each.dim() - 1)), is_last) for each in own]
        if len(found) < len(kept):
            found.append(_weighted_rule_counts(form, weights, scores, lengths))
        return Parts.of(found)

    return Kernels(inside, outside, lambda scores: like(scores.flat()))


def _scaled(counts: Tensor, weights: Tensor | float, in_place: bool) -> Tensor:
    if in_place and isinstance(weights, float) and weights == 1:
        return counts
    return torch.mul(
        counts, weights, out=counts if in_place else recycled_tensor(counts, counts.shape)
    )


def _weighted_rule_counts(form: Form, weights: Tensor, scores: Parts, lengths: Tensor) -> Tensor:
    """Shared rules' counts were summed with equal weights, so the passes run again.

    Only sentences whose weights are of about one size run together, lest the lighter underflow.
    """
    given, bands = weights.double().numpy(), defaultdict(list)
    top = math.frexp(np.abs(given[np.isfinite(given)]).max(initial=0))[1]
    for at, weight in enumerate(given.tolist()):
        if weight:
            band = (top - math.frexp(weight)[1]) // _BAND_BITS
            bands[band if math.isfinite(weight) else str(weight)].append(at)
    parts = []
    for some in bands.values():
        unit = max(given[some].tolist(), key=abs)
        seeds = given[some] / unit if math.isfinite(unit) else np.ones(len(some))
        counts = _passes(form, scores.take(torch.tensor(some)), lengths[some], seeds, True)[1]
        parts.append(counts.rules[0].mul_(unit))
    return sum(parts[1:], parts[0])


def _passes(
    form: Form, scores: Parts, lengths: Tensor, seeds: Floats, outside: bool
) -> tuple[Tensor, Parts]:
    """ln Z and the gradient of Σ seeds · ln Z: in the scores' type, else float64, else logs."""
    *_, rules = given = [each.numpy() for each in scores.flat()]
    wanted = [np.zeros(each.shape, each.dtype) for each in given[:3]]
    wanted.append(recycled_array(rules.shape if outside else (len(rules), 0), rules.dtype))
    totals = log_partitions(given, wanted, lengths.numpy(), seeds)
    counts, doubtful = Parts.of([*map(torch.from_numpy, wanted)]), np.isnan(totals).nonzero()[0]
    if len(doubtful):
        is_widest = rules.dtype == np.float64
        # Logs need much memory, so they take a sentence at a time.
        for some in doubtful[:, None] if is_widest else doubtful[None]:
            at, redo = torch.from_numpy(some), _in_logs if is_widest else _passes
            found, own = redo(form, scores.take(at).double(), lengths[at], seeds[some], outside)
            totals[some] = found.numpy()
            if outside:
                counts.add_share(at, own)
    return torch.from_numpy(totals).to(scores.terms.dtype), counts


def _in_logs(
    form: Form, scores: Parts, lengths: Tensor, seeds: Floats, outside: bool
) -> tuple[Tensor, Parts]:
    totals, weights = form.inside_in_logs(scores, lengths), torch.from_numpy(seeds)
    return totals, form.outside_in_logs(weights, scores, lengths) if outside else scores
