"""The inside and outside passes in linear arithmetic, scaled per span, and their gradient.

No scale keeps every value in range, so each value gets a floor that outweighs what underflow took
from it. The result is then an upper bound, and as Z is a polynomial with positive coefficients, the
floors added at most their sum times their outside values. `is_sure` says that this is a rounding
error.
"""

import math
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from pcfgkit.torch.recycling import recycled_tensor
from pcfgkit.torch.scaled.products import (
    peak_of,
    product,
    times_weights,
    times_weights_back,
    weights_of,
)
from pcfgkit.torch.scaled.rows import most_rows, rows_for
from pcfgkit.torch.scaled.scores import Scores
from pcfgkit.torch.scaled.steps import floor_of, steps_for
from pcfgkit.torch.scaled.weights import Weights


class Charts(NamedTuple):
    """What the gradient needs. A span passes through levels: from its sum over splits, through the
    head if it is applied, the span's own weights if it has any, and the sides, to its chart row."""

    inside: list[Tensor]  # For every level but the last, normalised.
    outside: list[Tensor]  # For every level but the first, before normalising.
    whole: Tensor  # The whole sentence's inside values before the sides, divided by Z.


def is_folded(scores: Scores) -> bool:
    """Whether the head is multiplied into the sides, so that the chart stays in rank space."""
    return scores.head is not None and bool(scores.sides) and not scores.is_labelled


def level_sizes(scores: Scores) -> list[int]:
    sizes = [scores.factors[0].shape[2]]
    if scores.head is not None and not is_folded(scores):
        sizes.append(scores.head.shape[1])
    if scores.spans is not None:
        sizes.append(sizes[-1])
    return [*sizes, 2 * sizes[0] if scores.sides else scores.roots.shape[1] + scores.terms.shape[2]]


def _by_head(values: Tensor, head: Tensor) -> Tensor:
    """A row per sentence, grouped by the head that it meets."""
    return values.view(len(head), -1, values.shape[1])


class Passes:
    def __init__(self, scores: Scores, lengths: Tensor, weights: Weights) -> None:
        self.scores, self.lengths, self.weights = scores, lengths, weights
        self.rows = rows = rows_for(tuple(lengths.tolist()), scores.is_shared, lengths.device)
        self.sizes, self.is_folded = level_sizes(scores), is_folded(scores)
        self.nonterminals, self.roots = scores.roots.shape[1], weights.roots
        self.sides = list(zip(scores.sides, weights.peaks[-2:], strict=False))
        self.head = None if scores.head is None else weights.head
        self.words = rows.grouped(rows.of_words(weights.terms))
        self.spans = None
        if scores.spans is not None:
            own = scores.spans[rows.in_spans]
            own.masked_fill_(rows.is_padding[rows.phrases, None], -math.inf)
            self.spans, self._span_scales = weights_of(own, peak_of(own)), own.amax(1)

    def _to_chart(self) -> Tensor:
        """The matrix that gives a phrase's chart row."""
        count = self.nonterminals
        if not self.sides:
            return self._identity[:, :count]
        if self.head is not None and self.is_folded:
            batch = 1 if self.scores.is_shared else len(self.lengths)
            folded = recycled_tensor(self.head, (batch, self.sizes[0], self.sizes[-1]))
            return self._times_sides(self.head.mT, slice(count), folded)
        halves = [weights_of(side[:, :count], peak) for side, peak in self.sides]
        return torch.cat([half.expand(max(map(len, halves)), -1, -1) for half in halves], 2)

    @cached_property
    def _identity(self) -> Tensor:
        return torch.eye(self.sizes[-1], dtype=self.words.dtype, device=self.words.device)[None]

    def _times_sides(self, values: Tensor, symbols: slice, target: Tensor) -> Tensor:
        for half, (side, peak) in zip(target.chunk(2, 2), self.sides, strict=True):
            times_weights(values, side[:, symbols], peak, half)
        return target

    def _place_words(self, chart: Tensor) -> None:
        own, tags = self.rows.grouped(chart[self.rows.words]), slice(self.nonterminals, None)
        if self.sides:
            self._times_sides(self.words, tags, own)
        else:
            own.zero_()[..., tags] = self.words

    def _stages(self) -> list[Tensor]:
        """See `Steps`."""
        head = [] if self.head is None or self.is_folded else [self.head.mT]
        return [*head, *([] if self.spans is None else [self.spans]), self._to_chart()]

    def _level(self, size: int) -> Tensor:
        """Room for as many rows as any lengths need. Those that no step may write are zeros."""
        values = recycled_tensor(self.words, (most_rows(self.scores.terms), size))
        if self.rows.count < values.shape[0]:
            values[self.rows.count :] = 0
        values[self.rows.words] = 0
        return values

    def run(self) -> tuple[Tensor, Tensor, Charts]:
        """ln Z in float64, whether it is sure, and the charts."""
        rows, terms, floor = self.rows, self.scores.terms, floor_of(self.words.dtype)
        scales = terms.new_zeros(rows.count, dtype=torch.float64)
        scales[rows.words] = rows.of_words(self.weights.term_scales)
        if self.spans is not None:
            scales[rows.phrases] = self._span_scales
        steps = steps_for(rows, scales, self._stages(), self.sizes, not self.sides)
        inside, outside = ([self._level(size) for size in self.sizes] for _ in range(2))
        self._place_words(inside[-1])
        steps.inside(inside)

        roots = self.roots
        if self.head is not None and self.is_folded:
            roots = (_by_head(roots, self.head) @ self.head).flatten(0, 1)
        whole = inside[-2][rows.whole]
        total = (whole * roots).sum(1) + floor
        log_z = total.double().log() + self.weights.taken
        log_z += scales[rows.whole] - steps.totals[-1, rows.whole].log()
        share = torch.where(log_z > -math.inf, 1 / total, 0)
        reach = steps.outside(outside, inside[-1], roots * share[:, None])

        added = floor * share.double().index_add(0, rows.sentence, reach)
        is_sure = (added <= torch.finfo(terms.dtype).eps) & (log_z < math.inf)
        charts = Charts(inside[:-1], outside[1:], whole * share[:, None])
        if not is_sure.all():  # These may have overflowed.
            charts.whole[~is_sure] = 0
            for values in charts.outside:
                values[: rows.count][~is_sure[rows.sentence]] = 0
        return log_z, is_sure, charts

    def gradients(self, charts: Charts, upstream: Tensor, to: Scores) -> None:
        """Fill `to` with the gradient of Σ upstream · ln Z."""
        rows, head, count = self.rows, self.head, self.nonterminals
        per_row, whole = upstream[rows.sentence, None], charts.whole * upstream[:, None]
        to_words, tags = torch.zeros_like(self.words), self.words.shape[2]
        words_outside = rows.grouped(charts.outside[-1][rows.words] * per_row[rows.words])

        def summed(inside: Tensor, outside: Tensor) -> Tensor:
            weighted = rows.grouped_phrases(inside[: rows.count] * per_row)
            return product(weighted.mT, rows.grouped_phrases(outside))

        if head is not None and self.is_folded:
            ends = _by_head(whole, head)  # The sides add their share below.
            to_head = torch.bmm(_by_head(self.roots, head).mT, ends, out=to.head).mT
            whole = (ends @ head.mT).flatten(0, 1)
        elif head is not None:
            to_head = summed(charts.inside[0], charts.outside[0]).sum_to_size(head.mT.shape)
        torch.mul(whole, self.roots, out=to.roots)

        if self.sides:
            phrases_outside = summed(charts.inside[-1], charts.outside[-1])
        else:
            to_words += words_outside[..., -tags:]
        for half, ((side, peak), to_side) in enumerate(zip(self.sides, to.sides, strict=True)):
            own = slice(half * self.sizes[0], (half + 1) * self.sizes[0])
            outside = words_outside[..., own]
            times_weights_back(
                self.words, side[:, count:], peak, outside, to_words, to_side[:, count:]
            )
            outside = phrases_outside[..., own]
            if head is not None and self.is_folded:
                times_weights_back(
                    head.mT, side[:, :count], peak, outside, to_head, to_side[:, :count]
                )
            else:
                weights = weights_of(side[:, :count], peak)
                torch.mul(outside.sum_to_size(weights.shape), weights, out=to_side[:, :count])

        if head is not None and to.head is not None:
            torch.mul(to_head.mT, head, out=to.head)
        rows.put_words(to.terms, (to_words * self.words).flatten(0, 1))
        if self.spans is not None and to.spans is not None:
            at = rows.phrases
            shares = charts.inside[-2][at] * charts.outside[-2][at] * per_row[at]
            to.spans.zero_()[rows.in_spans] = shares.sum_to_size(self.spans.shape) * self.spans
