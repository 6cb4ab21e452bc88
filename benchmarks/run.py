"""Times the E-step beside its peers. See docs/benchmarks.md."""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import peers
import workloads

import pcfgkit as pk

ROWS = {
    "treebank": (workloads.treebank, "100×"),
    "dense-20": (workloads.dense_20, "300×"),
    "dense-64": (workloads.dense_64, "40%"),
}


def median_seconds(jobs: list[Callable[[], object]], budget: float = 6.0) -> list[float]:
    """Each job's median time after a warm-up. They take turns, so noise falls on all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    deadline = time.perf_counter() + budget
    while len(times[0]) < 6 or time.perf_counter() < deadline:
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


def e_step(grammar: pk.Grammar, corpus: pk.Corpus, threads: int) -> Callable[[], pk.ExpectedCounts]:
    """A new `Grammar` each time, so that refreshing the weights is timed too, as in EM."""
    return lambda: pk.expected_counts(
        grammar.with_weights(grammar.weights), corpus, threads=threads
    )


def against_peer(name: str, workload: workloads.Workload, seconds: float, io: Path | None) -> str:
    if name == "dense-64":
        ours, theirs = workloads.dense_operations(workload) / seconds, peers.dgemm_rate()
        return f"dgemm {theirs / 1e9:.0f} GFLOP/s | {ours / theirs:.0%}"
    if io is None:
        return "io not run | not run"
    run = peers.run_io(io, workload)
    ours = pk.log_prob(*workload).sum()
    if not math.isclose(run.log_likelihood, ours, rel_tol=1e-5):  # It prints six digits.
        raise SystemExit(f"{name}: io's log likelihood is {run.log_likelihood}, and ours {ours}")
    return f"io {len(workload.sentences) / run.seconds:.1f}/s | {run.seconds / seconds:.0f}×"


def row(name: str, data: Path, io: Path | None) -> str:
    make, target = ROWS[name]
    workload = make(data)
    grammar, corpus = workload.grammar, pk.Corpus.of(workload.sentences)
    late = pk.train(grammar, corpus, iterations=199, tol=0).grammar
    jobs = [e_step(grammar, corpus, 1), e_step(grammar, corpus, 2), e_step(late, corpus, 1)]
    if not all(map(np.array_equal, jobs[0](), jobs[1]())):
        raise SystemExit(f"{name}: one and two threads give different bits")
    one, two, at_200 = median_seconds(jobs)
    return (
        f"| {name} | {len(corpus) / one:,.0f}/s | {against_peer(name, workload, one, io)} "
        f"| {target} | {one / two:.2f}× | {len(corpus) / at_200:,.0f}/s |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds gum/train.ptb")
    parser.add_argument("--io", type=Path, help="a built copy of Mark Johnson's io")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    arguments = parser.parse_args()
    print("| Workload | pcfgkit | Peer | Ratio | Target | Two threads | Iteration 200 |")
    print("| --- " * 7 + "|")
    for name in arguments.only:
        print(row(name, arguments.data, arguments.io and arguments.io.resolve()), flush=True)


if __name__ == "__main__":
    main()
