"""Times the low-rank layer beside TN-PCFG and sgemm. See docs/low-rank.md."""

import argparse
import importlib
import statistics
import sys
import types
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from neural import cpu_seconds, peak_bytes, step, two_thread_gain
from torch import Tensor

from pcfgkit.torch import LowRankPCFG

BATCH = 4
ROWS = {"rank-250": (250, 500, 250), "rank-1000": (4500, 9000, 1000)}

Job = Callable[[], tuple[Tensor, ...]]
"""A forward and a backward pass. Gives ln Z, and then the gradients."""


def job(layer: Callable[..., Tensor], tensors: list[Tensor], device: str = "cpu") -> Job:
    return partial(step, layer, [each.detach().to(device).requires_grad_() for each in tensors])


def log_probabilities(*shape: int, axis: int = -1) -> Tensor:
    return torch.randn(shape).log_softmax(axis)


def tn_pcfg_module(checkout: Path, name: str) -> types.ModuleType:
    """One of TN-PCFG's modules, with its checkpointing off, which is its fastest."""
    sys.path.insert(0, str(checkout))
    # It imports a name that it never uses from `turtle`, which needs Tk.
    sys.modules["turtle"] = types.SimpleNamespace(pd=None)
    module = importlib.import_module(f"parser.pcfgs.{name}")
    module.checkpoint = lambda function: function
    return module


def peer_job(checkout: Path, scores: list[Tensor]) -> Job:
    """The peer takes its factors as probabilities, and is not charged for the exp."""
    peer, (terms, *factors, roots) = tn_pcfg_module(checkout, "tdpcfg").Fastest_TDPCFG(), scores
    lengths = torch.full((BATCH,), terms.shape[1])

    def log_partition(*tensors: Tensor) -> Tensor:
        named = dict(zip(["unary", "head", "left", "right", "root"], tensors, strict=True))
        return peer.loss(named, lengths)["partition"]

    return job(log_partition, [terms, *(factor.exp()[None] for factor in factors), roots])


def check_equal(ours: Job, theirs: Job) -> None:
    """ln Z, and the gradient of the terms. The peer adds 1e-9 before its logs."""
    torch.testing.assert_close(ours()[:2], theirs()[:2], rtol=1e-3, atol=1e-5)


def seconds_in_turn(jobs: list[Callable[[], object]]) -> list[float]:
    """Each job's median time. They take turns, so noise falls on all alike."""
    rounds = [[cpu_seconds(each, 0.2) for each in jobs] for _ in range(5)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def operations(size: int, tags: int, rank: int, words: int) -> int:
    spans, splits = words * (words - 1) // 2, (words**3 - words) // 6
    per_sentence = 6 * (2 * rank**2 * spans + 2 * tags * rank * words + rank * splits)
    return BATCH * per_sentence + 12 * size * rank**2


def row(name: str, words: int, checkout: Path | None) -> str:
    size, tags, rank = ROWS[name]
    sides = [log_probabilities(size + tags, rank, axis=0) for _ in range(2)]
    scores = [log_probabilities(BATCH, words, tags), log_probabilities(size, rank), *sides]
    scores.append(log_probabilities(BATCH, size))
    jobs = [job(lambda *tensors: LowRankPCFG(*tensors).log_partition, scores)]
    if checkout:
        jobs.append(peer_job(checkout, scores))
        check_equal(*jobs)
    square = torch.rand(1500, 1500)
    onednn = partial(torch.ops.mkldnn._linear_pointwise, square, square, None, "none", [], "")
    sgemms = [lambda: square @ square, onednn]
    seconds, sgemm_seconds = seconds_in_turn(jobs), seconds_in_turn(sgemms)
    rate = operations(size, tags, rank, words) / seconds[0]
    peaks = [2 * 1500**3 / each for each in sgemm_seconds]
    cells = [name, words, f"{BATCH / seconds[0]:.3g}/s, {peak_bytes(jobs[0]) / 1e6:.0f} MB"]
    if checkout:
        cells.append(f"{BATCH / seconds[1]:.3g}/s, {peak_bytes(jobs[1]) / 1e6:.0f} MB")
    cells += [f"{seconds[1] / seconds[0]:.1f}×"] if checkout else ["not run"] * 2
    cells += [f"{rate / peak:.0%} of {peak / 1e9:.0f} GFLOP/s" for peak in peaks]
    cells.append(two_thread_gain(jobs[0]))
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tn-pcfg", type=Path, help="a checkout of sustcsonglin/TN-PCFG")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print("| Workload | Words | pcfgkit | TN-PCFG | Ratio | MKL's sgemm | oneDNN's | Two threads |")
    print("| --- " * 8 + "|")
    for name in arguments.only:
        for words in (20, 40):
            print(row(name, words, arguments.tn_pcfg), flush=True)


if __name__ == "__main__":
    main()
