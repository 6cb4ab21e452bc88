"""The dense form on the CPU, by the kernels that EM uses.

Both passes run at once, while the rules are in the cache, so the backward pass only scales counts.
"""

import weakref
from collections import deque

import numpy as np
import torch
from torch import Tensor

from pcfgkit.inference.tensors import TensorPasses
from pcfgkit.torch.form import Form, Kernels, like
from pcfgkit.torch.scores import Parts

_MOST_SPARE_BYTES = 64 << 20

_spare: deque[Tensor] = deque(maxlen=1)


def kernels(form: Form) -> Kernels:
    def inside(scores: Parts, lengths: Tensor, keep: bool) -> list[Tensor]:
        seeds = torch.ones(len(lengths), dtype=torch.float64, device=lengths.device)
        totals, counts = _passes(form, scores, lengths, seeds, keep)
        return [totals, *counts.flat()] if keep else [totals]

    def outside(weights: Tensor, scores: Parts, lengths: Tensor, kept: list[Tensor]) -> Parts:
        if len(kept[3]) < len(weights) and bool((weights != weights[0]).any()):
            # Shared rules' counts were summed with equal weights.
            largest = weights.abs().max()
            counts = _passes(form, scores, lengths, weights.double() / largest, True)[1]
            return Parts.of([each * largest for each in counts.flat()])
        return Parts.of(
            [each * weights[: len(each)].view(-1, *[1] * (each.dim() - 1)) for each in kept]
        )

    return Kernels(inside, outside, lambda scores: like(scores.flat()))


def _passes(
    form: Form, scores: Parts, lengths: Tensor, seeds: Tensor, outside: bool
) -> tuple[Tensor, Parts]:
    """ln Z and the gradient of Σ seeds · ln Z: in the scores' type, else float64, else logs."""
    rules = _recycled_like(scores.rules[0]) if outside else scores.terms.new_empty(0)
    counts = Parts.of([*map(torch.zeros_like, scores[:3]), rules])
    given, wanted = ([each.numpy() for each in parts.flat()] for parts in (scores, counts))
    passes = TensorPasses(given, wanted, lengths.numpy(), seeds.numpy(), outside)
    found = passes.run(torch.get_num_threads())
    totals, doubtful = torch.from_numpy(found), np.isnan(found).nonzero()[0]
    if len(doubtful):
        is_widest = scores.terms.dtype == torch.float64
        # Logs need much memory, so they take a sentence at a time.
        for some in torch.from_numpy(doubtful[:, None] if is_widest else doubtful[None]):
            part = Parts.of([each.double() for each in scores.take(some).flat()])
            redo = _in_logs if is_widest else _passes
            totals[some], own = redo(form, part, lengths[some], seeds[some], outside)
            if outside:
                _merge(counts, some, own)
    return totals.to(scores.terms.dtype), counts


def _recycled_like(tensor: Tensor) -> Tensor:
    """An empty tensor whose memory is used again once it dies, since page faults are slow."""
    if tensor.nbytes > _MOST_SPARE_BYTES:
        return torch.empty_like(tensor)
    try:
        memory = _spare.pop()
    except IndexError:
        memory = torch.empty(0, dtype=torch.uint8, device="cpu")
    if len(memory) < tensor.nbytes:
        memory = memory.new_empty(tensor.nbytes)
    held = memory.numpy()[: tensor.nbytes].view(tensor.numpy().dtype).reshape(tensor.shape)
    # This may run in the garbage collector, so it must take no lock.
    weakref.finalize(held, _spare.append, memory)
    return torch.from_numpy(held)


def _in_logs(
    form: Form, scores: Parts, lengths: Tensor, seeds: Tensor, outside: bool
) -> tuple[Tensor, Parts]:
    totals = form.inside_in_logs(scores, lengths)
    return totals, form.outside_in_logs(seeds, scores, lengths) if outside else scores


def _merge(counts: Parts, sentences: Tensor, own: Parts) -> None:
    for whole, part in zip(counts.flat(), own.flat(), strict=True):
        if len(whole) < len(counts.terms):
            whole += part
        else:
            whole[sentences] = part.to(whole.dtype)
