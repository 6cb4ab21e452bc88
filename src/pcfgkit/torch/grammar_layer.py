"""Any grammar's weights as parameters."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pcfgkit.errors import UsageError
from pcfgkit.inference.scores import expected_counts, log_prob
from pcfgkit.model.arrays import Floats, sum_by
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar
from pcfgkit.torch.modes import needs_plain_torch, refuse_transforms, with_float64


class GrammarLayer(nn.Module):
    """Sentences' log probabilities under a grammar as written, whose weights are trained.

    `scores` has a log weight for each rule or tie. Frozen rules and those of weight 0 stay as they
    are. With `normalize`, each parent's other rules share what its frozen ones leave of 1.
    """

    rules: Tensor
    groups: Tensor
    parents: Tensor
    written: Tensor
    room: Tensor

    def __init__(self, grammar: Grammar, *, normalize: bool = False) -> None:
        super().__init__()
        if not isinstance(grammar, Grammar):
            raise UsageError(f"got {grammar!r:.80}; pass a Grammar, such as Grammar.load(path)")
        frozen, ties, names = grammar.constraints
        if normalize and names:
            raise UsageError("normalising would part tied rules; untie them, or leave it off")
        self._grammar, self.normalize = grammar, normalize
        rules, parents = np.flatnonzero(~frozen & (grammar.weights > 0)), grammar.table.parents
        keys = np.where(ties[rules] >= 0, ties[rules], len(names) + rules)
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        room = 1 - sum_by(parents, grammar.weights * frozen, len(grammar.nonterminals))
        with np.errstate(divide="ignore"):
            written, room = np.log(grammar.weights), np.log(room.clip(min=0))
        self.scores = nn.Parameter(torch.tensor(written[rules[firsts]]))
        buffers = {"rules": rules, "groups": groups, "parents": parents[rules]}
        for name, array in {**buffers, "written": written, "room": room}.items():
            self.register_buffer(name, torch.tensor(array), persistent=False)

    @property
    def log_weights(self) -> Tensor:
        """Each rule's log weight, in the order of `grammar.rules`."""
        scores = self.scores[self.groups]
        if self.normalize:
            zeros = torch.zeros_like(self.room)
            tops = zeros.scatter_reduce(
                0, self.parents, scores.detach(), "amax", include_self=False
            )
            scores = scores - tops[self.parents]
            totals = zeros.index_add(0, self.parents, scores.exp())
            scores = scores - totals[self.parents].log() + self.room[self.parents]
        return self.written.index_put((self.rules,), scores)

    def to_grammar(self) -> Grammar:
        """The grammar with its weights as they are now."""
        refuse_transforms("Grammar objects", [self.scores])
        weights, free = self._grammar.weights.copy(), self.rules.numpy(force=True)
        weights[free] = _weights(self.log_weights)[free]
        return self._grammar.with_weights(weights)

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def forward(self, sentences: Iterable[Sentence], log_weights: Tensor | None = None) -> Tensor:
        """Each sentence's log probability, by `log_weights` if a network gives its own.

        As in a likelihood, it is multiplied by the sentence's count if the corpus has counts.
        """
        given = self.log_weights if log_weights is None else log_weights
        _refuse_all_but_backward(given)
        # A copy, which the backward pass may hold while the caller changes the original.
        logs = with_float64(given).to(torch.promote_types(given.dtype, torch.float32), copy=True)
        result: Tensor = _LogProb.apply(logs, self._grammar, Corpus.of(sentences))  # type: ignore[no-untyped-call]
        return result.to(given.device)


def _refuse_all_but_backward(tensor: Tensor) -> None:
    if needs_plain_torch([tensor]):
        raise UsageError(
            "GrammarLayer has no rule for torch.func, forward mode or batched gradients; "
            "use backward() or torch.autograd.grad"
        )


def _weights(log_weights: Tensor) -> Floats:
    """A `Grammar` holds float64 weights, so a log beyond their range is refused."""
    logs = with_float64(log_weights.detach()).double()
    weights = logs.exp()
    if bool((lost := (weights == 0) & logs.isfinite() | ~weights.isfinite()).any()):
        rule = int(lost.nonzero()[0, 0])
        raise UsageError(
            f"rule {rule} has the log weight {logs[rule]:.6g}; keep each from -745 to 709, "
            "or use -inf to remove a rule"
        )
    return weights.numpy(force=True)


class _LogProb(torch.autograd.Function):
    """The gradient by a log weight is the rule's expected count."""

    @staticmethod
    def forward(ctx: Any, log_weights: Tensor, grammar: Grammar, corpus: Corpus) -> Tensor:
        ctx.grammar, ctx.corpus = grammar.with_weights(_weights(log_weights)), corpus
        ctx.save_for_backward(log_weights)
        logs = log_prob(ctx.grammar, corpus, threads=torch.get_num_threads())
        ctx.repeats = corpus.weights * np.isfinite(logs)
        return log_weights.new_tensor(np.where(corpus.weights > 0, logs, 0) * corpus.weights)

    @staticmethod
    def backward(ctx: Any, given: Tensor) -> tuple[Tensor, None, None]:
        _refuse_all_but_backward(given)
        seeds = np.where(ctx.repeats > 0, given.double().numpy(force=True), 0) * ctx.repeats
        counts = given.new_tensor(_signed_counts(ctx.grammar, ctx.corpus, seeds))
        if torch.is_grad_enabled():
            counts = _LastDerivative.apply(counts, given, *ctx.saved_tensors)  # type: ignore[no-untyped-call]
        return counts, None, None


class _LastDerivative(torch.autograd.Function):
    """Ties a gradient to what it depends on, lest its own derivative pass for 0."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *sources: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, given: Tensor) -> None:
        raise UsageError("GrammarLayer has first derivatives only; use PCFG for higher ones")


def _signed_counts(grammar: Grammar, corpus: Corpus, seeds: Floats) -> Floats:
    """Σ seeds · each sentence's expected counts."""
    counts, threads = np.zeros(len(grammar.table)), torch.get_num_threads()
    if not np.isfinite(seeds).all():  # As a loss scaler expects when it has overflowed.
        return counts + np.nan
    # A sentence cannot count a negative number of times, so each sign has its own pass.
    for sign in (1, -1):
        if len(chosen := np.flatnonzero(sign * seeds > 0)):
            sentences = Corpus.of([corpus.sentences[at] for at in chosen.tolist()])
            weighted = replace(sentences, counts=np.abs(seeds[chosen]).tolist())
            counts += sign * expected_counts(grammar, weighted, threads=threads).counts
    return counts
