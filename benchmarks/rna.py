"""The E-step of G6 on one sequence of 500 bases, beside `dgemm`, on one core."""

import time
from typing import NamedTuple

import numpy as np
from peers import dgemm_rate

import pcfgkit as pk


class RnaTimings(NamedTuple):
    seconds: float
    rate: float
    """Operations per second, counting n³ for n bases."""
    dgemm_rate: float


def time_rna(length: int = 500, repeats: int = 15) -> RnaTimings:
    grammar, bases = pk.g6(), np.random.default_rng(0).choice([*"ACGU"], length).tolist()
    times = []
    for _ in range(repeats + 1):  # The first may compile.
        start = time.process_time()
        pk.expected_counts(grammar, [bases], threads=1)
        times.append(time.process_time() - start)
    return RnaTimings(min(times), length**3 / min(times), dgemm_rate())


if __name__ == "__main__":
    found = time_rna()
    print(
        f"{1e3 * found.seconds:.2f} ms, {found.rate / 1e9:.1f} GFLOP/s: "
        f"{found.rate / found.dgemm_rate:.1%} of dgemm's {found.dgemm_rate / 1e9:.0f}"
    )
