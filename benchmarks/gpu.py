"""Times the Triton kernels beside FlashInside and torch-struct. See docs/benchmarks.md."""

import argparse
from functools import partial
from pathlib import Path

import layers
import neural
import torch
from layers import Step, check_equal, log_probabilities, tn_pcfg_module
from table import NOT_RUN, heading, line, megabytes
from torch.utils.benchmark import Timer

from pcfgkit.torch import SimplePCFG

BATCH = 16

job = partial(layers.step_of, device="cuda")


def simple_jobs(words: int, size: int, checkout: Path | None) -> tuple[Step, Step | None]:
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


def neural_jobs(words: int) -> tuple[Step, Step | None]:
    scores = neural.scores(words, shared=False)
    layer = neural.torch_struct()
    return job(neural.ours, scores), layer and job(layer, scores)


def measured(run: Step) -> tuple[float, str]:
    """Seconds, and a cell with the time and the peak memory beyond the inputs."""
    seconds = Timer("run()", globals={"run": run}).blocked_autorange(min_run_time=2).median
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    run()
    peak = torch.cuda.max_memory_allocated() - before
    return seconds, f"{1e3 * seconds:.1f} ms, {megabytes(peak)}"


def cells(ours: Step, peer: Step | None) -> tuple[str, str, str]:
    seconds, own = measured(ours)
    if peer is None:
        return own, NOT_RUN, NOT_RUN
    check_equal("the peer", ours, peer)
    peer_seconds, theirs = measured(peer)
    return own, theirs, f"{peer_seconds / seconds:.1f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tn-pcfg", type=Path, help="a copy of sustcsonglin/TN-PCFG")
    parser.add_argument("--words", type=int, nargs="+", default=[20, 40])
    parser.add_argument("--nonterminals", type=int, default=4096, help="of the simple form")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("not run: torch finds no GPU")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    print(heading("Workload", "Words", "pcfgkit", "Peer", "Ratio", "Target on an H100"))
    for words in arguments.words:
        simple = cells(*simple_jobs(words, arguments.nonterminals, arguments.tn_pcfg))
        print(line("simple, beside FlashInside", words, *simple, "2×"))
        print(line("neural, beside torch-struct", words, *cells(*neural_jobs(words)), "20×"))


if __name__ == "__main__":
    main()
