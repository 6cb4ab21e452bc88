"""Times the programs that pcfgkit is compared with."""

import subprocess
import tempfile
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
from measure import BenchmarkError, median_seconds
from workloads import Workload


def installed(name: str) -> ModuleType | None:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        return None


class IoRun(NamedTuple):
    seconds: float
    log_likelihood: float


def run_io(program: Path, workload: Workload) -> IoRun:
    """The faster of the two E-steps in one iteration of `io`, by its own CPU clock."""
    grammar, sentences = workload
    # `io` has one namespace and misreads some spellings, so every symbol is renamed.
    names = {(name, False): f"N{index}" for index, name in enumerate(grammar.nonterminals)}
    names |= {(word, True): f"w{index}" for index, word in enumerate(grammar.words)}
    rules = sorted(grammar.rules, key=lambda rule: rule.parent != grammar.start)
    with tempfile.TemporaryDirectory() as folder:
        rule_file, corpus_file = Path(folder, "grammar.lt"), Path(folder, "corpus.yld")
        with rule_file.open("w") as out:
            for parent, children, weight, *_ in rules:
                print(weight, names[parent, False], "-->", *map(names.get, children), file=out)
        with corpus_file.open("w") as out:
            for words in sentences:
                print(*(names[word, True] for word in words), file=out)
        command = [program, "-d", "1000", "-p", "0", "-n", "1", "-g", rule_file, corpus_file]
        trace = subprocess.run(command, capture_output=True, text=True, check=True, timeout=900)
    rows = [line.split("\t") for line in trace.stderr.splitlines() if line[:2] in ("0\t", "1\t")]
    if not rows:
        raise BenchmarkError(f"{program} prints no E-step's time")
    return IoRun(60 * min(float(row[5]) for row in rows), -float(rows[0][3]))


def dgemm_rate(budget: float) -> float:
    """Operations per second of NumPy's float64 matrix product on one core, at its best size."""
    squares = [np.random.default_rng(0).random((size, size)) for size in (512, 1024, 2048)]
    jobs = [partial(np.matmul, square, square, out=square.copy()) for square in squares]
    times = median_seconds(jobs, budget / 2)
    return max(2 * len(square) ** 3 / each for square, each in zip(squares, times, strict=True))
