"""What torch is doing around a call: tracing it, or transforming it.

Torch answers some of this only through private names. Each has a slower, safe stand-in.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from pcfgkit.errors import UsageError


def _private(name: str, stand_in: Callable[..., bool]) -> Callable[..., Any]:
    try:
        function: Callable[..., Any] = attrgetter(name)(torch._C)
    except AttributeError:
        return stand_in
    return function


keeps_graph = _private("_autograd._get_current_graph_task_keep_graph", lambda: True)
_dispatch_modes = _private("_len_torch_dispatch_stack", lambda: True)
_is_batched = _private("_functorch.is_legacy_batchedtensor", lambda _: False)  # Torch then raises.
_any_transform = getattr(torch._C, "_are_functorch_transforms_active", None)


def is_traced(tensors: Sequence[Tensor]) -> bool:
    return bool(
        torch.compiler.is_compiling()
        or any(type(each) not in (Tensor, torch.nn.Parameter) or each.is_meta for each in tensors)
        or _dispatch_modes()
        or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]
    )


def in_transform(tensors: Sequence[Tensor]) -> bool:
    """Whether `torch.func` or a batched backward pass is at work, so that values are hidden."""
    if _any_transform is None:
        return any(values_of(each) is not each for each in tensors)
    return _any_transform() or (
        not torch.compiler.is_compiling() and any(map(_is_batched, tensors))
    )


def needs_plain_torch(tensors: Sequence[Tensor]) -> bool:
    """Kernels have only a backward pass. They would drop a tangent, and cannot be mapped."""
    # A compiler's tensors do not show their tangents, so the level is asked first.
    level = getattr(forward_ad, "_current_level", None)
    if level is None:
        return in_transform(tensors) or any(
            forward_ad.unpack_dual(each).tangent is not None  # type: ignore[no-untyped-call]
            for each in tensors
        )
    return level >= 0 or in_transform(tensors)


def is_mapped(tensor: Tensor) -> bool:
    return bool(_is_batched(tensor)) or values_of(tensor).dim() > tensor.dim()


def refuse_transforms(what: str, tensors: Sequence[Tensor]) -> None:
    if in_transform(tensors):
        raise UsageError(f"torch.func cannot transform {what}; get them outside the transform")


def values_of(tensor: Tensor) -> Tensor:
    """For checks only: the values behind any transforms, with an axis for each `vmap`."""
    return torch.func.debug_unwrap(tensor)


def with_float64(tensor: Tensor) -> Tensor:
    """The tensor on a device that has float64, which Apple's GPUs lack."""
    return tensor.cpu() if tensor.is_mps else tensor
