"""Times the Triton kernels beside FlashInside and torch-struct. See docs/gpu.md."""

import argparse
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import neural
import rank
import torch
from rank import Job, check_equal, log_probabilities, tn_pcfg_module
from torch.utils.benchmark import Timer

from pcfgkit.torch import SimplePCFG

BATCH = 16

job = partial(rank.job, device="cuda")


def simple_jobs(words: int, size: int, checkout: Path | None) -> tuple[Job, Job | None]:
    """FlashInside takes its factors as probabilities, and is not charged for the exp."""
    terms, roots = log_probabilities(BATCH, words, 2 * size), log_probabilities(BATCH, size)
    sides = [log_probabilities(3 * size, size, axis=0) for _ in range(2)]
    ours = job(lambda *tensors: SimplePCFG(*tensors).log_partition, [terms, *sides, roots])
    if checkout is None:
        return ours, None
    peer = tn_pcfg_module(checkout, "simple_pcfg").SimplePCFG_Triton()
    names = ["unary", "left_m", "left_p", "right_m", "right_p", "root"]
    lengths = torch.full((BATCH,), words, device="cuda")
    factors = [part.exp() for side in sides for part in side.tensor_split([size])]
    return ours, job(
        lambda *tensors: peer.loss(dict(zip(names, tensors, strict=True)), lengths)["partition"],
        [terms, *factors, roots],
    )


def neural_jobs(words: int) -> tuple[Job, Job | None]:
    scores = neural.scores(words, shared=False)
    peer = job(neural.torch_struct, scores) if find_spec("torch_struct") else None
    return job(neural.ours, scores), peer


def measured(run: Job) -> tuple[float, str]:
    """Seconds, and a cell with the time and the peak memory beyond the inputs."""
    seconds = Timer("run()", globals={"run": run}).blocked_autorange(min_run_time=2).median
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    run()
    peak = torch.cuda.max_memory_allocated() - before
    return seconds, f"{1e3 * seconds:.1f} ms, {peak / 1e6:,.0f} MB"


def cells(ours: Job, peer: Job | None) -> str:
    seconds, own = measured(ours)
    if peer is None:
        return f"{own} | not run | not run"
    check_equal(ours, peer)
    peer_seconds, theirs = measured(peer)
    return f"{own} | {theirs} | {peer_seconds / seconds:.1f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tn-pcfg", type=Path, help="a copy of sustcsonglin/TN-PCFG")
    parser.add_argument("--words", type=int, nargs="+", default=[20, 40])
    parser.add_argument("--nonterminals", type=int, default=4096, help="of the simple form")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("not run: torch finds no GPU")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print("| Workload | Words | pcfgkit | Peer | Ratio | Target on an H100 |")
    print("| --- " * 6 + "|")
    for words in arguments.words:
        simple = cells(*simple_jobs(words, arguments.nonterminals, arguments.tn_pcfg))
        print(f"| simple, beside FlashInside | {words} | {simple} | 2× |")
        print(f"| neural, beside torch-struct | {words} | {cells(*neural_jobs(words))} | 20× |")


if __name__ == "__main__":
    main()
