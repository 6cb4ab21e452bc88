"""Times EM on a local Dask cluster beside threads. See docs/benchmarks.md."""

import argparse
import time
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import workloads
from distributed import Client, LocalCluster
from measure import check_same

import pcfgkit as pk


class Timings(NamedTuple):
    """Seconds by the clock."""

    threads: float
    """The median iteration, as is `dask`."""
    dask: float
    first_threads: float
    """The first pass, as is `first_dask`, in which each worker also loads and compiles."""
    first_dask: float


def _passes(
    grammar: pk.Grammar, corpus: pk.Corpus, count: int, **where: object
) -> tuple[list[float], bytes]:
    """Each pass's time, and the last weights."""
    times = [time.perf_counter()]
    for fit in islice(pk.train_steps(grammar, corpus, iterations=count, tol=0, **where), count):
        times.append(time.perf_counter())
        weights = fit.grammar.weights.tobytes()
    return [end - start for start, end in pairwise(times)], weights


def timings(data: Path, cores: int = 2, workers: int = 2, iterations: int = 3) -> Timings:
    """GUM's plain grammar on all its sentences.

    Threads run before and after the cluster, not beside it, since even an idle one takes time.
    """
    grammar, sentences = workloads.gum(data)
    corpus = pk.Corpus.of(sentences)
    before, expected = _passes(grammar, corpus, iterations + 1, threads=cores)
    local = LocalCluster(
        n_workers=workers,
        threads_per_worker=cores // workers,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with local, Client(local) as client:
        dask, found = _passes(grammar, corpus, iterations + 1, client=client)
    check_same("Dask", expected, found)
    after, _ = _passes(grammar, corpus, iterations, threads=cores)
    return Timings(median(before[1:] + after), median(dask[1:]), before[0], dask[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds gum/train.ptb")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--workers", type=int, default=2, help="they share the cores")
    parser.add_argument("--iterations", type=int, default=3)
    found = timings(**vars(parser.parse_args()))
    print(
        f"an iteration: threads {found.threads:.2f} s, Dask {found.dask:.2f} s "
        f"({found.dask / found.threads - 1:+.1%}); the first pass: threads "
        f"{found.first_threads:.2f} s, Dask {found.first_dask:.2f} s"
    )


if __name__ == "__main__":
    main()
