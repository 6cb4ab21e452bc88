"""What every form of PCFG offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import torch
from torch import Tensor

from pcfgkit.errors import UsageError
from pcfgkit.formats.methods import GrammarMethods
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tree import Tree
from pcfgkit.torch import logs
from pcfgkit.torch.form import Form
from pcfgkit.torch.modes import in_transform, refuse_transforms, with_float64
from pcfgkit.torch.reductions import Broadcast, Reduce, best, drawing, where_parsed
from pcfgkit.torch.scores import Lengths, Parts, Shaped, checked_lengths, checked_scores
from pcfgkit.torch.trees import Words, heaviest_trees, leaves_of


class TreeDistribution(ABC):
    """Each sentence's binary trees, weighted by the exp of the sum of their parts' log scores.

    Nothing is normalised. A sentence with no parse has -inf totals, zero marginals and gradients,
    and None for a tree. Each attribute is computed when it is read.

    A form supplies exactly:

    - `form = Form(name, recurrence)`. The recurrence (see `logs.Recurrence`) alone makes everything
      work. `form.kernels[device] = Kernels(...)` then makes ln Z and its gradient fast.
    - An `__init__` that passes its rule tensors of logs to this one, with their axes' letters.
    - `dense_rules`, for export.

    If a recurrence sums over a hidden choice for each rule, such as a rank, then `max`, `argmax`
    and `entropy` count that choice as a part of the tree.
    """

    form: ClassVar[Form]

    def __init__(
        self, terms: Tensor, rules: Shaped, roots: Tensor, lengths: Lengths, spans: Tensor | None
    ) -> None:
        self.scores = checked_scores(terms, rules, roots, spans)
        self.lengths = checked_lengths(lengths, self.scores.terms)
        self.device = terms.device
        """Of the results. The scores move to the CPU from a device that has no float64."""

    @abstractmethod
    def dense_rules(self, rules: tuple[Tensor, ...]) -> Tensor:
        """The weights, not logs, of A → B C as (N, S, S), from one sentence's rule tensors.

        These are in float64, without a batch axis.
        """

    @property
    def log_partition(self) -> Tensor:
        """ln Z, as (b,)."""
        return self.form.log_partition(self.scores.flat(), self.lengths).to(self.device)

    @property
    def marginals(self) -> Parts:
        """Each part's expected count, differentiable. A shared tensor's sums over the batch."""
        return self.form.counts(self._with_spans(labelled=True), self.lengths)[1].to(self.device)

    @property
    def span_marginals(self) -> Tensor:
        """The chance of each nonterminal over `words[start:end]`, as (b, n, n + 1, N)."""
        return self.marginals.spans

    @property
    def bracket_marginals(self) -> Tensor:
        """The chance of any nonterminal over `words[start:end]`, as (b, n, n + 1)."""
        counts = self.form.counts(self._with_spans(labelled=False), self.lengths)[1]
        return counts.spans.sum(-1).to(self.device)

    @property
    def entropy(self) -> Tensor:
        """In nats, as (b,), and differentiable; 0 with no parse."""
        # In float64, since this is a small difference of large sums.
        scores = self.scores.double()
        if len(self.lengths) > 1 and any(len(rule) == 1 for rule in scores.rules):
            each = [slice(at, at + 1) for at in range(len(self.lengths))]
            result = torch.cat([self._entropy(scores.take(at), self.lengths[at]) for at in each])
        else:
            result = self._entropy(scores, self.lengths)
        return result.to(self.scores.terms.dtype).to(self.device)

    @property
    def max(self) -> Tensor:
        """The best tree's log score, as (b,), and differentiable."""
        return self._reduced(best, self.scores, self.lengths).to(self.device)

    @property
    def argmax(self) -> Parts:
        """The best tree's count of each part, shaped as `marginals`."""
        if not in_transform([self.lengths, *self.scores.flat()]):
            return self._best_counts().to(self.device)
        scores = Parts.of([each.detach() for each in self._with_spans(labelled=True).flat()])
        logs.check(scores, self.lengths)
        ones = scores.terms.new_ones(len(self.lengths))
        counts = logs.gradients(self.form.recurrence, ones, scores, self.lengths, Broadcast(best))
        return counts.to(self.device)

    def sample(self, count: int = 1, generator: torch.Generator | None = None) -> list[Parts]:
        """Independent draws of a tree per sentence, each shaped as `marginals`."""
        if count < 0:
            raise UsageError(f"count is {count}; ask for 0 or more samples")
        refuse_transforms("samples", self.scores.flat())
        choices = self._choices(drawing(generator))
        return [next(choices).to(self.device) for _ in range(count)]

    def trees(self, parts: Parts, words: Words = None) -> list[Tree | None]:
        """The trees of `argmax` or of a sample."""
        refuse_transforms("Tree objects", parts.flat())
        return heaviest_trees(parts.terms, parts.spans, leaves_of(words, self.lengths.tolist()))

    def best_trees(self, words: Words = None) -> list[Tree | None]:
        return self.trees(self.argmax, words)

    def min_risk_trees(self, words: Words = None) -> list[Tree | None]:
        """The binary trees with the most expected correct spans, under their likeliest labels."""
        with torch.no_grad():
            return self.trees(self.marginals, words)

    def to_grammar(
        self, emissions: Tensor, words: Sequence[str] | None = None, sentence: int = 0
    ) -> Grammar:
        """One sentence's rules and roots, with the log scores (T, V) of each tag's words."""
        refuse_transforms("Grammar objects", [emissions, *self.scores.flat()])
        batch, _, tags = self.scores.terms.shape
        if not 0 <= sentence < batch:
            raise UsageError(f"sentence is {sentence}; use 0 to {batch - 1}")
        if emissions.dim() != 2 or len(emissions) != tags:
            raise UsageError(
                f"emissions has the shape {tuple(emissions.shape)}; give ({tags}, vocabulary)"
            )
        own = self.scores.take(slice(sentence, sentence + 1))
        rules = self.dense_rules(tuple(rule[0].detach().double() for rule in own.rules))
        terms, roots = (
            with_float64(each).double().exp().numpy(force=True)
            for each in (emissions, own.roots[0])
        )
        return GrammarMethods.from_arrays(terms, rules.numpy(force=True), roots, words)

    def _with_spans(self, labelled: bool) -> Parts:
        """The scores with span potentials, zero if none were given, to differentiate by."""
        spans = self.scores.spans
        if not spans.shape[-1]:
            spans = spans.new_zeros((*spans.shape[:-1], 1))
        labels = self.scores.roots.shape[-1] if labelled else -1
        return self.scores._replace(spans=spans.expand(-1, -1, -1, labels))

    def _best_counts(self) -> Parts:
        return next(self._choices(best))

    def _entropy(self, scores: Parts, lengths: Tensor) -> Tensor:
        totals, counts = self.form.counts(scores, lengths)
        return where_parsed(totals, totals - total_score(scores, counts)).clamp(min=0)

    def _reduced(self, reduce: Reduce, scores: Parts, lengths: Tensor) -> Tensor:
        logs.check(scores, lengths)
        reduce = logs.suited(reduce, [lengths, *scores.flat()])
        return logs.totals(self.form.recurrence, reduce, scores, lengths)

    def _choices(self, reduce: Reduce) -> Iterator[Parts]:
        """The gradient of the reduced scores, again and again."""
        with torch.inference_mode(False), torch.enable_grad():
            given = self._with_spans(labelled=True).flat()
            flat = [each.detach().clone().requires_grad_() for each in given]
            total = (self._reduced(reduce, Parts.of(flat), self.lengths.clone())).sum()
        while True:
            yield Parts.of(
                torch.autograd.grad(total, flat, retain_graph=True, materialize_grads=True)
            )


def total_score(scores: Parts, counts: Parts) -> Tensor:
    """Per sentence, Σ count · score. A part that is not used adds 0, whatever its score.

    The counts may have more axes in front.
    """
    total = scores.terms.new_zeros(())
    for score, count in zip(scores.flat(), counts.flat(), strict=True):
        used = torch.where((count != 0) | (score.abs() < math.inf), score, 0.0)
        total = total + (count * used).flatten(1 - score.dim()).sum(-1)
    return total
