"""Times every prefix of the treebank workload beside its inside pass, on one thread."""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import workloads
from run import median_seconds

import pcfgkit as pk


class Timings(NamedTuple):
    sentences: int
    inside: float
    prefixes: float
    """`prefix_log_probs`, called on each sentence."""
    surprisal: float
    surprisal_two_threads: float
    set_up: float
    """Paid once per grammar, on top of what `log_prob` needs."""


def timings(data: Path, budget: float = 6.0) -> Timings:
    grammar, sentences = workloads.treebank(data)
    corpus = pk.Corpus.of(sentences)
    jobs = [
        lambda: pk.log_prob(grammar, corpus, threads=1),
        lambda: [pk.prefix_log_probs(grammar, words) for words in corpus],
        lambda: pk.surprisal(grammar, corpus, threads=1),
        lambda: pk.surprisal(grammar, corpus, threads=2),
    ]
    if jobs[2]() != jobs[3]():
        raise SystemExit("prefix: one and two threads give different bits")
    fresh = grammar.with_weights(grammar.weights)
    pk.log_prob(fresh, [])
    start = time.perf_counter()
    pk.prefix_log_probs(fresh, [])
    set_up = time.perf_counter() - start
    return Timings(len(corpus), *median_seconds(jobs, budget), set_up)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds gum/train.ptb")
    found = timings(parser.parse_args().data)
    print(
        f"prefix_log_probs: {found.sentences / found.prefixes:,.0f} sentences/s, "
        f"{found.prefixes / found.inside:.2f}× the inside time\n"
        f"surprisal: {found.surprisal / found.inside:.2f}× the inside time; "
        f"two threads {found.surprisal / found.surprisal_two_threads:.2f}×\n"
        f"set-up: {found.set_up * 1e3:.0f} ms"
    )


if __name__ == "__main__":
    main()
