"""Times the best trees beside the E-step, and optionally beside NLTK's ViterbiParser."""

import argparse
import math
import time
from pathlib import Path
from typing import NamedTuple

import workloads
from run import e_step, median_seconds

import pcfgkit as pk


class Timings(NamedTuple):
    sentences: int
    parse: float
    e_step: float
    parse_two_threads: float


def timings(data: Path, budget: float = 6.0) -> Timings:
    """Median seconds on the treebank workload. Each run refreshes the grammar's weights."""
    grammar, sentences = workloads.treebank(data)
    corpus = pk.Corpus.of(sentences)
    jobs = [
        lambda: pk.parse(grammar.with_weights(grammar.weights), corpus, threads=1),
        e_step(grammar, corpus, 1),
        lambda: pk.parse(grammar.with_weights(grammar.weights), corpus, threads=2),
    ]
    if jobs[0]() != jobs[2]():
        raise SystemExit("viterbi: one and two threads give different trees")
    return Timings(len(corpus), *median_seconds(jobs, budget))


def against_nltk(data: Path, length: int = 5) -> tuple[float, float]:
    """Our seconds and NLTK's on the workload's first sentence of this length."""
    import nltk

    grammar, sentences = workloads.treebank(data)
    words = next(words for words in sentences if len(words) == length)
    productions = [
        nltk.ProbabilisticProduction(
            nltk.Nonterminal(rule.parent),
            [name if is_word else nltk.Nonterminal(name) for name, is_word in rule.children],
            prob=rule.weight,
        )
        for rule in grammar.rules
    ]
    parser = nltk.ViterbiParser(nltk.PCFG(nltk.Nonterminal(grammar.start), productions))
    start = time.perf_counter()
    [tree] = parser.parse(words)
    theirs = time.perf_counter() - start
    if not math.isclose(math.log(tree.prob()), pk.parse(grammar, [words])[0].log_prob):
        raise SystemExit("viterbi: NLTK's best tree has another probability")
    return median_seconds([lambda: pk.parse(grammar, [words], threads=1)], 0.5)[0], theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds gum/train.ptb")
    parser.add_argument("--nltk", action="store_true", help="also time NLTK on five words")
    arguments = parser.parse_args()
    found = timings(arguments.data)
    print(
        f"parse: {found.sentences / found.parse:,.0f} sentences/s, "
        f"{found.e_step / found.parse:.2f}× the E-step's rate; "
        f"two threads {found.parse / found.parse_two_threads:.2f}×"
    )
    if arguments.nltk:
        ours, theirs = against_nltk(arguments.data)
        print(f"five words: {ours * 1e3:.2f} ms, NLTK {theirs:.2f} s")


if __name__ == "__main__":
    main()
