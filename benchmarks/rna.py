"""The E-step of G6 on one sequence, beside `dgemm`, on one core and then on two."""

import sys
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
    two_threads: float
    """How many times as fast they are, by the wall clock."""


def time_rna(length: int = 500, repeats: int = 15) -> RnaTimings:
    grammar, bases = pk.g6(), np.random.default_rng(0).choice([*"ACGU"], length).tolist()
    cpu, wall = np.empty((2, 2, repeats + 1))  # The first may compile.
    for threads, repeat in np.ndindex(cpu.shape):
        start = time.process_time(), time.perf_counter()
        pk.expected_counts(grammar, [bases], threads=1 + threads)
        cpu[threads, repeat] = time.process_time() - start[0]
        wall[threads, repeat] = time.perf_counter() - start[1]
    seconds = cpu[0].min()
    return RnaTimings(seconds, length**3 / seconds, dgemm_rate(), wall[0].min() / wall[1].min())


if __name__ == "__main__":
    found = time_rna(*map(int, sys.argv[1:]))
    print(
        f"{1e3 * found.seconds:.2f} ms, {found.rate / 1e9:.1f} GFLOP/s: "
        f"{found.rate / found.dgemm_rate:.1%} of dgemm's {found.dgemm_rate / 1e9:.0f}; "
        f"two threads {found.two_threads:.2f}x"
    )
