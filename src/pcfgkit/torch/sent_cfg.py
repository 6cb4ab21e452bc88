"""torch-struct's `SentCFG`, over the dense form."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from pcfgkit.errors import UsageError
from pcfgkit.formats.methods import GrammarMethods
from pcfgkit.inference.k_best import k_best
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tree import Tree
from pcfgkit.torch.dense import PCFG
from pcfgkit.torch.distribution import total_score
from pcfgkit.torch.modes import refuse_transforms, with_float64
from pcfgkit.torch.reductions import where_parsed
from pcfgkit.torch.scores import Lengths, Parts

Event = tuple[Tensor, Tensor, Tensor, Tensor]
"""Counts of terms, rules, roots and spans. Spans are (b, n, n, N), by [width − 2, start]."""


_Value = TypeVar("_Value")


class SentCFG:
    """Takes `(terms, rules, roots)` as `PCFG` does. `pcfg` has what torch-struct does not.

    As in torch-struct, each attribute is computed when it is first read, and then kept.
    """

    def __init__(self, log_potentials: Sequence[Tensor], lengths: Lengths = None) -> None:
        if not isinstance(log_potentials, tuple | list) or len(log_potentials) != 3:
            raise UsageError("SentCFG takes its scores as one tuple; pass (terms, rules, roots)")
        terms, rules, roots = log_potentials
        self.log_potentials, self.lengths = log_potentials, lengths
        self.pcfg = PCFG(terms, rules, roots, lengths)
        self.batch_shape, self.event_shape = terms.shape[:1], terms.shape[1:]
        self._values: dict[tuple[str, bool], Any] = {}

    @property
    def partition(self) -> Tensor:
        return self._kept("partition", lambda: self.pcfg.log_partition)

    @property
    def marginals(self) -> Event:
        return self._kept("marginals", lambda: _event(self._each.marginals.to(self.pcfg.device)))

    @property
    def max(self) -> Tensor:
        return self._kept("max", lambda: self.pcfg.max)

    @property
    def argmax(self) -> Event:
        return self._kept("argmax", lambda: _event(self._each.argmax.to(self.pcfg.device)))

    mode = argmax

    @property
    def entropy(self) -> Tensor:
        return self._kept("entropy", lambda: self.pcfg.entropy)

    @property
    def count(self) -> Tensor:
        """The number of trees."""
        return self._kept("count", self._tree_count)

    def _tree_count(self) -> Tensor:
        terms, roots, _, (rules,) = self.pcfg.scores
        terms, rules, roots = ((each > -math.inf).double().log() for each in (terms, rules, roots))
        count = PCFG(terms, rules, roots, self.pcfg.lengths).log_partition.exp().round()
        return count if count.device == self.pcfg.device else self._narrowed(count)

    def sample(self, sample_shape: Sequence[int] | int = ()) -> Event:
        shape = [sample_shape] if isinstance(sample_shape, int) else sample_shape
        return self._stacked(self._each.sample(math.prod(shape)), shape)

    def log_prob(self, value: Sequence[Tensor]) -> Tensor:
        """Of trees given as `argmax` or `sample` gives them."""
        wide = self._wide
        scores, total = wide._each.scores, wide.partition
        wanted = [tuple(each.shape) for each in (scores.terms, *scores.rules, scores.roots)]
        given = [tuple(each.shape) for each in value[:3]]
        if [shape[-axes:] for shape, axes in zip(given, (3, 4, 2), strict=False)] != wanted:
            raise UsageError(
                f"the trees have the shapes {given}; give terms, rules and roots whose shapes "
                f"end in {wanted}, as argmax and sample do"
            )
        terms, rules, roots = map(with_float64, value[:3])
        score = total_score(scores, Parts(terms, roots, scores.spans, (rules,)))
        return self._narrowed(torch.where(total > -math.inf, score - total, -math.inf))

    def cross_entropy(self, other: "SentCFG") -> Tensor:
        if not torch.equal(self.pcfg.lengths, other.pcfg.lengths):
            raise UsageError(
                f"the lengths are {self.pcfg.lengths.tolist()} and {other.pcfg.lengths.tolist()}; "
                "compare distributions over the same sentences"
            )
        wide = self._wide
        return self._narrowed(where_parsed(wide.partition, -other._wide.log_prob(wide.marginals)))

    def kl(self, other: "SentCFG") -> Tensor:
        wide = self._wide
        return self._narrowed(wide.cross_entropy(other) - wide.entropy)

    def topk(self, k: int) -> Event:
        """The `k` best trees, on a new first axis. Zeros stand for those that a sentence lacks."""
        refuse_transforms("the k best trees", self.pcfg.scores.flat())
        terms, roots, spans, (rules,) = self._each.scores
        shapes = terms.shape, roots.shape, (*spans.shape[:-1], roots.shape[1]), rules.shape
        found = [Parts.of([terms.new_zeros(shape) for shape in shapes]) for _ in range(k)]
        for at in self.partition.isfinite().nonzero()[:, 0].tolist():
            grammar = _in_same_order(terms[at, : self.pcfg.lengths[at]], rules[at], roots[at])
            for counts, parse in zip(found, k_best(grammar, grammar.words, k), strict=False):
                _count(parse.tree, counts, at)
        return self._stacked(found, [k])

    def kmax(self, k: int) -> Tensor:
        """The `k` best trees' log scores, as (k, b)."""
        scores, (terms, rules, roots, _) = self._each.scores, map(with_float64, self.topk(k))
        score = total_score(scores, Parts(terms, roots, scores.spans, (rules,)))
        return torch.where(roots.any(-1), score, -math.inf).to(self.pcfg.device)

    def _kept(self, name: str, compute: Callable[[], _Value]) -> _Value:
        key = name, torch.is_grad_enabled()  # A value from `no_grad` must not serve a loss.
        if key not in self._values:
            self._values[key] = compute()
        value: _Value = self._values[key]
        return value

    @property
    def _wide(self) -> "SentCFG":
        """In float64, for results that are small differences of large sums."""
        return SentCFG(
            [with_float64(each).double() for each in self.log_potentials], self.pcfg.lengths
        )

    def _narrowed(self, result: Tensor) -> Tensor:
        return result.to(self.pcfg.scores.terms.dtype).to(self.pcfg.device)

    @property
    def _each(self) -> PCFG:
        """With a rule tensor for each sentence, so that each has its own counts."""
        terms, roots, _, (rules,) = self.pcfg.scores
        return PCFG(terms, rules.expand(len(terms), -1, -1, -1), roots, self.pcfg.lengths)

    def _stacked(self, trees: list[Parts], shape: Sequence[int]) -> Event:
        if not trees:
            raise UsageError(f"asked for trees in the shape {tuple(shape)}; ask for one or more")
        terms, rules, roots, spans = (
            torch.stack(each).view(*shape, *each[0].shape).to(self.pcfg.device)
            for each in zip(*map(_event, trees), strict=True)
        )
        return terms, rules, roots, spans


def _event(counts: Parts) -> Event:
    words = counts.terms.shape[1]
    starts = torch.arange(words, device=counts.terms.device)
    ends = starts + starts[:, None] + 2
    # No span ends at 0, so that place stands for those past the end.
    spans = counts.spans[:, starts, torch.where(ends <= words, ends, 0)]
    return counts.terms, counts.rules[0], counts.roots, spans


def _in_same_order(terms: Tensor, rules: Tensor, roots: Tensor) -> Grammar:
    """A grammar over positions that ranks trees as the scores do, with weights in range."""
    scores = [each.detach().double() for each in (terms.T, rules, roots)]
    largest = max(float(each.nan_to_num(neginf=0).abs().max()) for each in scores)
    weights = [(each / max(largest / 100, 1)).exp().numpy(force=True) for each in scores]
    return GrammarMethods.from_arrays(weights[0], weights[1], weights[2])


def _count(tree: Tree, counts: Parts, sentence: int) -> None:
    def add(label: str, children: list[Any]) -> tuple[int, int, int]:
        """A node's symbol, start and end."""
        if label == "ROOT":
            counts.roots[sentence, children[0][0]] = 1
            return 0, 0, 0
        symbol = int(label[1:]) - 1
        if len(children) == 1:
            counts.terms[sentence, int(children[0]), symbol] = 1
            return counts.roots.shape[1] + symbol, int(children[0]), int(children[0]) + 1
        (left, start, _), (right, _, end) = children
        counts.rules[0][sentence, symbol, left, right] += 1
        counts.spans[sentence, start, end, symbol] = 1
        return symbol, start, end

    tree.fold(add)
