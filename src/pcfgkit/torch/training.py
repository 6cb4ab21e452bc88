"""The E-step of dense EM on a GPU."""

import math
from collections.abc import Hashable, Iterator

import numpy as np
import torch
from torch import Tensor

from pcfgkit.engines.base import Want
from pcfgkit.engines.executor import ExpectedCounts, Progress
from pcfgkit.errors import LimitError, UsageError
from pcfgkit.formats.dense import obstacle
from pcfgkit.model.batch import Batch
from pcfgkit.model.grammar import Grammar
from pcfgkit.torch.dense import PCFG
from pcfgkit.torch.reductions import log_sum

_CHART_VALUES = 1 << 26  # Per batch. The passes hold about four times as many.
_NOT_RULES = np.array([0.0, 1.0])  # The weights of an absent rule, and of the start symbol's root.


def gpu_named(name: str) -> torch.device:
    kind, _, number = name.partition(":")
    if kind != "cuda" or not (name == kind or number.isdecimal()):
        raise UsageError(f"unknown device {name!r}; use 'cpu', 'cuda' or a GPU such as 'cuda:1'")
    count = torch.cuda.device_count()
    if int(number or 0) >= count:
        cause = f"torch finds {count} GPUs"
        if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
            cause = f"torch {torch.__version__} is built without CUDA"
        raise UsageError(
            f"there is no GPU {name!r} to train on: {cause}; drop device (--device) to use the CPU"
        )
    return torch.device(kind, int(number)) if number else torch.device(kind)


def dense_places(grammar: Grammar) -> list[Tensor]:
    """For `PCFG`'s terms by word, rules and roots, and for the roots of one-word sentences: each
    entry's place among `_NOT_RULES` followed by the grammar's rules."""
    numbers = np.arange(len(grammar.table), dtype=np.float64) + len(_NOT_RULES)
    numbered = Grammar(grammar.table, numbers, start=grammar.start)
    problem = obstacle(numbered) or (
        None if 2 in grammar.table.lengths else "it has no binary rules"
    )
    if problem:
        raise UsageError(
            f"a GPU trains only dense grammars, of binary and lexical rules, but {problem}; "
            "drop device (--device) to use the CPU"
        )
    terms, rules, roots, *_ = numbered.to_arrays()
    phrasal, size, _ = rules.shape
    # A symbol that both branches and emits words becomes a nonterminal and a preterminal.
    children = np.r_[:phrasal, size - len(terms) : size]
    roots = np.pad(roots, (0, size - len(roots)))
    arrays = terms.T, rules[:, children[:, None], children], roots[:phrasal], roots[-len(terms) :]
    return [torch.from_numpy(array.astype(np.int64, order="C")) for array in arrays]


class Device:
    """An `Executor`, in float64, for grammars with the rule table of `places`."""

    def __init__(self, device: torch.device, places: list[Tensor]) -> None:
        self._places, self._device = places, device

    def counts(
        self, grammar: Grammar, batch: Batch, want: Want, progress: Progress | None, name: Hashable
    ) -> list[ExpectedCounts]:
        if want is Want.BEST_TREE or not batch.is_plain:
            raise UsageError(
                "a GPU takes only plain sentences, and no Viterbi training; drop device (--device)"
            )
        weights = torch.from_numpy(np.r_[_NOT_RULES, grammar.weights])
        log_probs, counts = np.zeros(len(batch.repeats)), torch.zeros_like(weights)
        with torch.inference_mode(False), torch.set_grad_enabled(bool(want)):
            logs = weights.log()
            scores = [logs[at].to(self._device).requires_grad_() for at in self._places]
            for start, end in self._batches(batch.lengths.tolist()):
                log_probs[start:end] = self._run(scores, batch.part(start, end)).numpy(force=True)
                if progress:
                    progress(end / len(log_probs))
        for at, score in zip(self._places, scores, strict=True):
            if score.grad is not None:
                counts.index_add_(0, at.flatten(), score.grad.cpu().flatten())
        rules = len(grammar.table) * bool(want)
        return [ExpectedCounts(counts.numpy()[len(_NOT_RULES) :][:rules], log_probs)]

    def _batches(self, lengths: list[int]) -> Iterator[tuple[int, int]]:
        """The longest sentences come first."""
        start, pairs = 0, self._places[1][0].numel()
        while start < len(lengths):
            values = (lengths[start] + 1) ** 2 // 2 * pairs
            end = min(start + max(_CHART_VALUES // (values + 1), 1), len(lengths))
            yield start, end
            start = end

    def _run(self, scores: list[Tensor], batch: Batch) -> Tensor:
        """Returns the log probabilities, and adds the counts to the scores' gradients."""
        by_word, rules, roots, word_roots = scores
        words = np.zeros((len(batch.repeats), max(batch.lengths[0], 2)), np.int64)
        words[np.arange(words.shape[1]) < batch.lengths[:, None]] = batch.tokens
        tokens, lengths, repeats = (
            torch.tensor(each, device=self._device)
            for each in (words, batch.lengths, batch.repeats)
        )
        try:
            terms = by_word[tokens]
            phrases = PCFG(terms, rules, roots, lengths).log_partition
            totals = torch.where(lengths == 1, log_sum(terms[:, 0] + word_roots, 1), phrases)
            if totals.requires_grad:
                torch.autograd.backward(totals, repeats * (totals > -math.inf))
        except torch.OutOfMemoryError as error:
            raise LimitError(
                f"the GPU has no room for sentences of {batch.lengths[0]:,} words under this "
                "grammar; leave out the longest, or drop device (--device) to use the CPU"
            ) from error
        return totals
