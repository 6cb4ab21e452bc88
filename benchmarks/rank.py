"""The rank rows: the low-rank layer, forward and backward, beside TN-PCFG and sgemm."""

from argparse import Namespace
from functools import partial
from pathlib import Path

import layers
import torch
from layers import BATCH, Step, log_probabilities, step_of
from measure import Ours, median_seconds
from table import NOT_RUN, Result, rate
from torch import Tensor
from workloads import spans_and_splits

from pcfgkit.torch import LowRankPCFG


def _tn_pcfg(checkout: Path, scores: list[Tensor]) -> Step:
    """It takes its factors as probabilities, and is not charged for the exp."""
    peer = layers.tn_pcfg_module(checkout, "tdpcfg").Fastest_TDPCFG()
    terms, *factors, roots = scores
    lengths = torch.full((BATCH,), terms.shape[1])

    def log_partition(*tensors: Tensor) -> Tensor:
        named = dict(zip(["unary", "head", "left", "right", "root"], tensors, strict=True))
        return peer.loss(named, lengths)["partition"]

    return step_of(log_partition, [terms, *(factor.exp()[None] for factor in factors), roots])


def _raced(
    options: Namespace, words: int, size: int, tags: int, rank: int
) -> tuple[Ours, float | None, list[str]]:
    """Our side, TN-PCFG's seconds, and notes."""
    torch.manual_seed(0)
    scores = [
        log_probabilities(BATCH, words, tags),
        log_probabilities(size, rank),
        *(log_probabilities(size + tags, rank, axis=0) for _ in range(2)),
        log_probabilities(BATCH, size),
    ]
    step = step_of(lambda *tensors: LowRankPCFG(*tensors).log_partition, scores)
    ours = layers.ours_of(step)
    peer = options.tn_pcfg and _tn_pcfg(options.tn_pcfg, scores)
    if peer:
        layers.check_equal("TN-PCFG", step, peer)
    [seconds] = ours.race(options.seconds, layers.on_one_thread(peer))
    return ours, seconds, [layers.memory_note({"pcfgkit": step, "TN-PCFG": peer})]


def _sgemm_rates(budget: float) -> dict[str, float]:
    """Operations per second of torch's float32 matrix products on one core."""
    torch.set_num_threads(1)
    square = torch.rand(1500, 1500)
    jobs = {"`torch.matmul`": partial(torch.matmul, square, square)}
    if torch.backends.mkldnn.is_available():
        linear = torch.ops.mkldnn._linear_pointwise
        jobs["oneDNN"] = partial(linear, square, square, None, "none", [], "")
    times = median_seconds([*jobs.values()], budget / 2)
    return {name: 2 * len(square) ** 3 / each for name, each in zip(jobs, times, strict=True)}


def rank_250(options: Namespace, words: int) -> Result:
    ours, seconds, notes = _raced(options, words, 250, 500, 250)
    return ours.beside("TN-PCFG", seconds, notes)


def rank_1000(options: Namespace, words: int) -> Result:
    size, tags, rank = 4500, 9000, 1000
    ours, seconds, notes = _raced(options, words, size, tags, rank)
    spans, splits = spans_and_splits(words)
    per_sentence = 6 * (2 * rank**2 * spans + 2 * tags * rank * words + rank * splits)
    operations = BATCH * per_sentence + 12 * size * rank**2
    rates = _sgemm_rates(options.seconds)
    peer = f"{ours.speed(seconds)} ({seconds / ours.seconds:.1f}×)" if seconds else NOT_RUN
    notes += [f"TN-PCFG {peer}"]
    notes += [
        f"{operations / ours.seconds / each:.0%} of {name}'s {rate(each / 1e9, 'GFLOP')}"
        for name, each in rates.items()
    ]
    return ours.share_of("`sgemm`", max(rates.values()), operations, notes)
