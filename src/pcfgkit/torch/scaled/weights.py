"""The exp of the scores that both the passes and their gradient need."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from pcfgkit.torch.scaled.products import peak_of, weights_of
from pcfgkit.torch.scaled.scores import Scores


class Weights(NamedTuple):
    """Each is at most 1. The sides are too large to keep, so they have only their peaks."""

    terms: Tensor  # (b, n, T), with zeros for padding.
    term_scales: Tensor  # (b, n): the log of what each word's were divided by.
    roots: Tensor
    head: Tensor  # Empty if there is none.
    taken: Tensor  # (b,): what the roots' and the factors' peaks take out of ln Z, in float64.
    peaks: list[Tensor]  # Of each factor.

    def flat(self) -> list[Tensor]:
        return [*self[:5], *self.peaks]

    @staticmethod
    def of(flat: list[Tensor]) -> "Weights":
        terms, term_scales, roots, head, taken, *peaks = flat
        return Weights(terms, term_scales, roots, head, taken, peaks)


def weights_for(scores: Scores, lengths: Tensor) -> Weights:
    terms = scores.terms
    is_padding = torch.arange(terms.shape[1], device=terms.device) >= lengths[:, None]
    terms = terms.masked_fill(is_padding[..., None], -math.inf)
    peaks, roots_peak = [peak_of(each, (1, 2)) for each in scores.factors], peak_of(scores.roots)
    head = terms.new_empty(0) if scores.head is None else weights_of(scores.head, peaks[0])
    # Every tree has each factor once for each phrase.
    per_phrase = sum(peak.double().view(-1) for peak in peaks)
    return Weights(
        weights_of(terms, peak_of(terms)), terms.amax(2), weights_of(scores.roots, roots_peak),
        head, (lengths - 1) * per_phrase + roots_peak.view(-1), peaks,
    )  # fmt: skip
