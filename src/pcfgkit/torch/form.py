"""A form of PCFG as two custom ops, its inside and outside passes, with kernels per device."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pcfgkit.torch import logs
from pcfgkit.torch.modes import is_traced, keeps_graph, needs_plain_torch
from pcfgkit.torch.reductions import Broadcast, log_sum
from pcfgkit.torch.scores import Parts, check_range


class Kernels(NamedTuple):
    """A form's passes on one kind of device.

    They get contiguous scores of one type, float32 or float64, which they must not change, and
    int64 lengths from 0 to n. There is at least one sentence, and n is at least 2. Padding may hold
    anything, NaN too. Autograd and autocast are off. Results must be new, contiguous tensors.
    Sentences that they cannot do exactly go to `Form.inside_in_logs` and `Form.outside_in_logs`.
    """

    inside: Callable[[Parts, Tensor, bool], list[Tensor]]
    """(scores, lengths, keep) to ln Z, followed by whatever `outside` needs if `keep` is set."""
    outside: Callable[[Tensor, Parts, Tensor, list[Tensor], bool], Parts]
    """(weights, scores, lengths, kept, is_last) to the gradient of Σ weights · ln Z.

    That is shaped as the scores. Only the last call may change or return what was kept.
    """
    kept_like: Callable[[Parts], list[Tensor]]
    """Empty tensors like those that `inside` keeps, worked out from the scores' shapes alone."""


class Form:
    """Defines `torch.ops.pcfgkit.<name>_inside` and `_outside`, which autograd links.

    Any module may add `form.kernels["cuda"] = Kernels(...)`. A device that has none works in logs.
    """

    def __init__(self, name: str, recurrence: logs.Recurrence) -> None:
        self.recurrence = recurrence
        self.kernels: dict[str, Kernels] = {}
        self._in_logs = Kernels(
            lambda scores, lengths, _: [self.inside_in_logs(scores, lengths)],
            lambda weights, scores, lengths, *_: self.outside_in_logs(weights, scores, lengths),
            lambda _: [],
        )
        # The passes read values on the host, which a CUDA graph cannot replay.
        define = partial(
            torch.library.custom_op, mutates_args=(), tags=[torch.Tag.cudagraph_unsafe]
        )
        self.inside = define(f"pcfgkit::{name}_inside")(self._inside)
        self.outside = define(f"pcfgkit::{name}_outside")(self._outside)
        self.inside.register_fake(self._inside_like)
        self.outside.register_fake(lambda _, flat, *__: like(flat))
        self.inside.register_autograd(self._inside_backward, setup_context=_keep_inside)
        self.outside.register_autograd(self._outside_backward, setup_context=_keep_outside)

    def log_partition(self, flat: list[Tensor], lengths: Tensor) -> Tensor:
        """Only tracers get the ops, whose dispatch takes as long as a short sentence does."""
        if needs_plain_torch([lengths, *flat]):
            return self.inside_in_logs(Parts.of(flat), lengths)
        keep = torch.is_grad_enabled() and any(each.requires_grad for each in flat)
        if is_traced([lengths, *flat]):
            result: Tensor = self.inside(flat, lengths, keep)[0]
        else:
            result = _Direct.apply(self, lengths, keep, *flat)  # type: ignore[no-untyped-call]
        return result

    def counts(self, scores: Parts, lengths: Tensor) -> tuple[Tensor, Parts]:
        """ln Z and its gradient, both differentiable."""
        if needs_plain_torch([lengths, *scores.flat()]):
            totals, kept = self.inside_in_logs(scores, lengths), []
        else:
            totals, *kept = self.inside(scores.flat(), lengths, True)
        return totals, Parts.of(self._pull(torch.ones_like(totals), scores.flat(), lengths, kept))

    def _pull(
        self, weights: Tensor, flat: Sequence[Tensor], lengths: Tensor, kept: Sequence[Tensor]
    ) -> list[Tensor]:
        if needs_plain_torch([weights, lengths, *flat]):
            scores, reduce = Parts.of(flat), Broadcast(log_sum)
            return logs.gradients(self.recurrence, weights, scores, lengths, reduce).flat()
        result: list[Tensor] = self.outside(weights, flat, lengths, kept)
        return result

    def inside_in_logs(self, scores: Parts, lengths: Tensor) -> Tensor:
        logs.check(scores, lengths)
        reduce = logs.suited(log_sum, [lengths, *scores.flat()])
        return logs.totals(self.recurrence, reduce, scores, lengths)

    def outside_in_logs(self, weights: Tensor, scores: Parts, lengths: Tensor) -> Parts:
        stream = torch.cuda.current_stream(weights.device) if weights.is_cuda else None

        def differentiate() -> Parts:
            # Even without a stream, `torch.cuda.stream` would start the accelerator.
            on_stream = nullcontext() if stream is None else torch.cuda.stream(stream)
            # Autograd's own thread for a GPU may be the one that is waiting for this.
            with on_stream, torch.autograd.set_multithreading_enabled(False):
                copies = Parts.of([each.detach().clone() for each in scores.flat()])
                return logs.gradients(self.recurrence, weights, copies, lengths.clone())

        # Differentiation is switched off in an op's body, but only on the calling thread.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(differentiate).result()

    def _kernels_for(self, terms: Tensor) -> Kernels:
        if terms.shape[0] == 0 or terms.shape[1] < 2:
            return self._in_logs
        return self.kernels.get(terms.device.type, self._in_logs)

    def _inside(self, flat: Sequence[Tensor], lengths: Tensor, keep: bool) -> list[Tensor]:
        check_range(lengths, flat[0].shape[1])
        with _without_autocast(flat[0].device.type):
            return self._kernels_for(flat[0]).inside(_plain(flat), lengths.contiguous(), keep)

    def _outside(
        self, weights: Tensor, flat: Sequence[Tensor], lengths: Tensor, kept: Sequence[Tensor]
    ) -> list[Tensor]:
        return self._gradients(weights, flat, lengths, [each.detach() for each in kept], False)

    def _gradients(
        self,
        weights: Tensor,
        flat: Sequence[Tensor],
        lengths: Tensor,
        kept: list[Tensor],
        is_last: bool,
    ) -> list[Tensor]:
        run, weights = self._kernels_for(flat[0]).outside, weights.detach().contiguous()
        with _without_autocast(flat[0].device.type):
            return run(weights, _plain(flat), lengths.contiguous(), kept, is_last).flat()

    def _inside_like(self, flat: Sequence[Tensor], lengths: Tensor, keep: bool) -> list[Tensor]:
        kept = self._kernels_for(flat[0]).kept_like(Parts.of(flat)) if keep else []
        return [flat[0].new_empty(lengths.shape), *kept]

    def _inside_backward(self, ctx: Any, given: list[Tensor]) -> tuple[Any, ...]:
        lengths, is_parsed, *saved = ctx.saved_tensors
        flat, kept = saved[: ctx.count], saved[ctx.count :]
        if given[0] is None:
            return [None] * ctx.count, None, None
        if not ctx.keep:
            kept = self.inside([each.detach() for each in flat], lengths, True)[1:]
        return self._pull(_weights(given[0], is_parsed), flat, lengths, kept), None, None

    def _outside_backward(self, ctx: Any, given: list[Tensor]) -> tuple[Any, ...]:
        lengths, *inputs = ctx.saved_tensors
        reduce = logs.suited(log_sum, given)

        def first(weights: Tensor, *flat: Tensor) -> list[Tensor]:
            return logs.gradients(self.recurrence, weights, Parts.of(flat), lengths, reduce).flat()

        weights, *flat = torch.func.vjp(first, *inputs)[1](list(given))
        return weights, flat, None, [None] * ctx.kept


class _Direct(torch.autograd.Function):
    """What a form's inside op does, without the dispatcher."""

    @staticmethod
    def forward(ctx: Any, form: Form, lengths: Tensor, keep: bool, *flat: Tensor) -> Tensor:
        totals, *kept = form._inside(flat, lengths, keep)
        ctx.form, ctx.count = form, len(flat)
        ctx.save_for_backward(lengths, totals > -math.inf, *flat, *kept)
        return totals

    @staticmethod
    def backward(ctx: Any, given: Tensor) -> tuple[Tensor | None, ...]:
        lengths, is_parsed, *saved = ctx.saved_tensors
        arguments = _weights(given, is_parsed), saved[: ctx.count], lengths, saved[ctx.count :]
        if torch.is_grad_enabled() or is_traced([given]) or needs_plain_torch([given]):
            return None, None, None, *ctx.form._pull(*arguments)
        return None, None, None, *ctx.form._gradients(*arguments, not keeps_graph())


def _weights(given: Tensor, is_parsed: Tensor) -> Tensor:
    """A loss's slope at -inf may be NaN, and must not spoil what other sentences share."""
    return torch.where(is_parsed, given, 0.0)


def like(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Empty, contiguous tensors of the same shapes."""
    return [each.new_empty(each.shape) for each in tensors]


def _without_autocast(device: str) -> AbstractContextManager[Any]:
    is_on = torch.is_autocast_enabled(device)
    return torch.autocast(device, enabled=False) if is_on else nullcontext()


def _plain(flat: Sequence[Tensor]) -> Parts:
    return Parts.of([each.detach().contiguous() for each in flat])


def _keep_inside(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    flat, lengths, ctx.keep = inputs
    ctx.count = len(flat)
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(lengths, output[0] > -math.inf, *flat, *output[1:])


def _keep_outside(ctx: Any, inputs: tuple[Any, ...], output: list[Tensor]) -> None:
    weights, flat, lengths, kept = inputs
    ctx.kept = len(kept)
    ctx.save_for_backward(lengths, weights, *flat)
