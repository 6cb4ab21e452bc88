"""Times the dense PyTorch layer, forward and backward, beside its peers. See docs/torch.md."""

import argparse
import importlib
import math
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import accumulate, product
from pathlib import Path
from unittest.mock import patch

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from pcfgkit.torch import PCFG, recycling, team

BATCH, NONTERMINALS, PRETERMINALS = 4, 30, 60

Layer = Callable[[Tensor, Tensor, Tensor], Tensor]


def scores(words: int, shared: bool) -> list[Tensor]:
    torch.manual_seed(0)
    own, symbols = () if shared else (BATCH,), NONTERMINALS + PRETERMINALS
    terms = torch.randn(BATCH, words, PRETERMINALS).log_softmax(-1)
    rules = torch.randn(*own, NONTERMINALS, symbols**2).log_softmax(-1)
    roots = torch.randn(*own, NONTERMINALS).log_softmax(-1)
    return [each.requires_grad_() for each in (terms, rules.unflatten(-1, (symbols, -1)), roots)]


def ours(terms: Tensor, rules: Tensor, roots: Tensor) -> Tensor:
    return PCFG(terms, rules, roots).log_partition


def with_batch_axes(terms: Tensor, rules: Tensor, roots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return terms, rules.expand(BATCH, -1, -1, -1), roots.expand(BATCH, -1)


def tn_pcfg(path: Path) -> Layer:
    sys.path.insert(0, str(path))
    module = importlib.import_module("parser.pcfgs.pcfg")
    module.checkpoint = lambda function: function  # It is fastest without.

    def layer(*tensors: Tensor) -> Tensor:
        named = dict(zip(("unary", "rule", "root"), with_batch_axes(*tensors), strict=True))
        lengths = torch.full((BATCH,), tensors[0].shape[1])
        return module.Faster_PCFG().inside(named, lengths)["partition"]

    return layer


def torch_struct(*tensors: Tensor) -> Tensor:
    with warnings.catch_warnings(action="ignore"):
        return importlib.import_module("torch_struct").SentCFG(with_batch_axes(*tensors)).partition


def step(layer: Layer, tensors: list[Tensor]) -> tuple[Tensor, ...]:
    totals = layer(*tensors)
    return totals.detach(), *torch.autograd.grad(totals.sum(), tensors)


def cpu_seconds(job: Callable[[], object], budget: float = 1.0) -> float:
    """The fastest run, which other programs disturbed least."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def two_thread_gain(job: Callable[[], object], budget: float = 0.25) -> str:
    """By the clock, from the fastest runs. The thread counts take turns."""
    best = {2: math.inf, 1: math.inf}
    for threads in [*best] * 2:
        torch.set_num_threads(threads)
        deadline = time.perf_counter() + budget
        while (start := time.perf_counter()) < deadline:
            job()
            best[threads] = min(best[threads], time.perf_counter() - start)
    return f"{best[1] / best[2]:.2f}×"


def peak_bytes(job: Callable[[], object]) -> int:
    """The most that tensors held at once, plus the most that NumPy did, scratch included."""
    recycling._spares.clear()
    tracemalloc.start()
    with (
        patch.object(team, "_KEPT_BYTES", 0),  # Most of it is never touched.
        profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler,
    ):
        job()
        arrays = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = [e for e in profiler.profiler.kineto_results.events() if e.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return arrays + max(accumulate(changes))


def row(words: int, shared: bool, layers: list[Layer | None]) -> str:
    tensors = scores(words, shared)
    expected, cells = step(ours, tensors), []
    own = cpu_seconds(partial(step, ours, tensors))
    for layer in layers:
        if layer is None:
            cells.append("not run")
            continue
        job = partial(step, layer, tensors)
        torch.testing.assert_close(job(), expected, rtol=1e-3, atol=1e-4)
        seconds = own if layer is ours else cpu_seconds(job)
        ratio = "" if layer is ours else f", **{seconds / own:.0f}×**"
        cells.append(f"{BATCH / seconds:,.1f}/s, {peak_bytes(job) / 1e6:,.0f} MB{ratio}")
    cells.append(two_thread_gain(partial(step, ours, tensors)))
    return f"| {'Shared' if shared else 'Per sentence'} | {words} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tn-pcfg", type=Path, help="a copy of sustcsonglin/TN-PCFG")
    parser.add_argument("--words", type=int, nargs="+", default=[10, 20, 40])
    parser.add_argument("--no-torch-struct", action="store_true", help="skip the slowest peer")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    has_struct = find_spec("torch_struct") and not arguments.no_torch_struct
    peer = arguments.tn_pcfg and tn_pcfg(arguments.tn_pcfg)
    print("| Rules | Words | pcfgkit | TN-PCFG `Faster_PCFG` | torch-struct | Two threads |")
    print("| --- " * 6 + "|")
    for shared, words in product((False, True), arguments.words):
        print(row(words, shared, [ours, peer, torch_struct if has_struct else None]), flush=True)


if __name__ == "__main__":
    main()
