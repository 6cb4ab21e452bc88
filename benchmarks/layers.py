"""What the benchmarks of the PyTorch layers share."""

import importlib
import os
import sys
import tracemalloc
import types
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from pathlib import Path
from unittest.mock import patch

import torch
from measure import BenchmarkError, Ours, check_close
from table import megabytes
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from pcfgkit.torch import recycling
from pcfgkit.torch import threads as torch_threads

BATCH = 4

Layer = Callable[..., Tensor]
"""From scores to each sentence's ln Z."""
Step = Callable[[], tuple[Tensor, ...]]
"""A forward and a backward pass. Gives ln Z, and then the gradients."""


def log_probabilities(*shape: int, axis: int = -1) -> Tensor:
    return torch.randn(shape).log_softmax(axis)


def step_of(layer: Layer, scores: list[Tensor], device: str = "cpu") -> Step:
    leaves = [each.detach().to(device).requires_grad_() for each in scores]

    def step() -> tuple[Tensor, ...]:
        totals = layer(*leaves)
        return totals.detach(), *torch.autograd.grad(totals.sum(), leaves)

    return step


def on_threads(step: Step, threads: int) -> list[object]:
    if threads != torch.get_num_threads():
        torch.set_num_threads(threads)
    return [each.numpy() for each in step()]


def ours_of(step: Step) -> Ours:
    return Ours(partial(on_threads, step), BATCH)


def on_one_thread(step: Step | None) -> Callable[[], object] | None:
    return step and partial(on_threads, step, 1)


def check_equal(
    whose: str, ours: Step, theirs: Step, count: int | None = 2, atol: float = 1e-5
) -> None:
    """ln Z and the terms' gradient, or `count` results. TN-PCFG adds 1e-9 before its logs."""
    for own, other in zip(ours()[:count], theirs()[:count], strict=True):
        check_close(whose, own.cpu().numpy(), other.cpu().numpy(), 1e-3, atol)


def tn_pcfg_module(checkout: Path, name: str) -> types.ModuleType:
    """One of TN-PCFG's modules, with its checkpointing off, which is its fastest."""
    if not (checkout / "parser" / "pcfgs" / f"{name}.py").exists():
        raise BenchmarkError(f"{checkout} is not TN-PCFG: it lacks parser/pcfgs/{name}.py")
    sys.path.insert(0, str(checkout))
    # It imports a name that it never uses from `turtle`, which needs Tk.
    sys.modules["turtle"] = types.SimpleNamespace(pd=None)
    module = importlib.import_module(f"parser.pcfgs.{name}")
    module.checkpoint = lambda function: function
    return module


def memory_note(steps: dict[str, Step | None]) -> str:
    peaks = (f"{name} {megabytes(_working_bytes(step))}" for name, step in steps.items() if step)
    return f"memory beyond the inputs: {', '.join(peaks)}"


def _working_bytes(step: Step) -> int:
    """The most that tensors held at once, plus the most that NumPy did, scratch included."""
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Or the profiler reports each start and stop.
    recycling._free.clear()
    with (
        patch.object(torch_threads, "_KEPT_BYTES", 0),  # Most of it is never touched.
        profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler,
    ):
        tracemalloc.start()
        on_threads(step, 1)
        arrays = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return arrays + max(accumulate(changes))
