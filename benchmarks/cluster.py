"""Times EM on a local Dask cluster beside threads. See docs/scaling.md."""

import argparse
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from distributed import Client, LocalCluster

import pcfgkit as pk


class Timings(NamedTuple):
    """Seconds by the clock."""

    threads: float
    """The median iteration, as is `dask`."""
    dask: float
    first_threads: float
    """The first pass, as is `first_dask`, in which each worker also loads and compiles."""
    first_dask: float


def timings(data: Path, cores: int = 2, iterations: int = 5) -> Timings:
    """GUM's plain grammar on all its sentences. The runs take turns, so noise falls on both."""
    trees = list(pk.read_trees(data / "gum" / "train.ptb"))
    grammar, corpus = pk.extract(trees, plain=True), pk.Corpus.of(t.leaves() for t in trees)
    del trees
    local = LocalCluster(
        n_workers=cores,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
    )
    with local, Client(local) as client:
        runs = [
            pk.train_steps(grammar, corpus, iterations=iterations + 1, tol=0, **where)
            for where in ({"threads": cores}, {"client": client})
        ]
        seconds: list[list[float]] = [[], []]
        for _ in range(iterations + 1):
            weights = set()
            for steps, own in zip(runs, seconds, strict=True):
                start = time.perf_counter()
                weights.add(next(steps).grammar.weights.tobytes())
                own.append(time.perf_counter() - start)
            if len(weights) > 1:
                raise SystemExit("cluster: the weights differ from the threads'")
    return Timings(*(statistics.median(own[1:]) for own in seconds), *(own[0] for own in seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds gum/train.ptb")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--iterations", type=int, default=5)
    found = timings(**vars(parser.parse_args()))
    print(
        f"an iteration: threads {found.threads:.2f} s, Dask {found.dask:.2f} s "
        f"({found.dask / found.threads - 1:+.1%}); the first pass: threads "
        f"{found.first_threads:.2f} s, Dask {found.first_dask:.2f} s"
    )


if __name__ == "__main__":
    main()
