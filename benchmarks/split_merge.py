"""Trains and parses beside the Berkeley parser, as whole commands on one core."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pcfgkit as pk

LONGEST = 40
PCFGKIT = [sys.executable, "-m", "pcfgkit"]


class Run(NamedTuple):
    seconds: float
    megabytes: float


class Result(NamedTuple):
    training: Run
    parsing: Run
    scores: pk.Scores


def timed(*command: object, cores: int = 1) -> Run:
    """A command's time by the clock, and its peak memory."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    start = time.perf_counter()
    with subprocess.Popen(
        [*map(str, command)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, allowed),
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024)


class Experiment:
    """Both programs get the same cleaned trees and sentences, and one scorer."""

    def __init__(self, data: Path, part: str, cycles: int, folder: Path) -> None:
        self.cycles = cycles
        self.trees, self.sentences = folder / "train.ptb", folder / "sentences.txt"
        self.grammar, self.parses = folder / "grammar.npz", folder / "parses.ptb"
        timed(*PCFGKIT, "convert", data / "craft/train.ptb", "--to=clean-trees", "-o", self.trees)
        cleaned = map(pk.clean_tree, pk.read_trees(data / "craft" / f"{part}.ptb"))
        self.gold = [tree for tree in cleaned if tree and len(tree.leaves()) <= LONGEST]
        pk.write_sentences(self.sentences, [tree.leaves() for tree in self.gold])
        pk.parse(pk.refine(self.gold[:20], cycles=1), [self.gold[0].leaves()])  # Compiles.

    def refine(self, product: int = 1, cores: int = 1) -> Run:
        options = f"--cycles={self.cycles}", f"--product={product}"
        return timed(*PCFGKIT, "refine", self.trees, "-o", self.grammar, *options, cores=cores)

    def ours(self, product: int = 1) -> Result:
        training = self.refine(product)
        parsing = timed(*PCFGKIT, "parse", "-g", self.grammar, self.sentences, "-o", self.parses)
        return Result(training, parsing, self._scores())

    def berkeley(self, jar: Path) -> Result:
        grammar, java = self.grammar.with_suffix(".gr"), ("java", "-Dfile.encoding=UTF-8")
        trainer = *java, "-cp", jar, "edu.berkeley.nlp.PCFGLA.GrammarTrainer"
        options = "-treebank", "SINGLEFILE", "-SMcycles", self.cycles
        training = timed(*trainer, "-path", self.trees, "-out", grammar, *options)
        files = "-inputFile", self.sentences, "-outputFile", self.parses
        return Result(training, timed(*java, "-jar", jar, "-gr", grammar, *files), self._scores())

    def _scores(self) -> pk.Scores:
        return pk.evaluate(self.gold, pk.read_parses(self.parses))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds craft/train.ptb")
    parser.add_argument("--berkeley", type=Path, help="BerkeleyParser-1.7.jar")
    parser.add_argument("--cycles", type=int, default=4)
    parser.add_argument("--part", choices=("dev", "test"), default="dev")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        experiment = Experiment(arguments.data, arguments.part, arguments.cycles, Path(folder))
        results = {"one grammar": experiment.ours(), "product of four": experiment.ours(4)}
        if arguments.berkeley:
            results["Berkeley"] = experiment.berkeley(arguments.berkeley)
    for name, (training, parsing, scores) in results.items():
        print(name, training, parsing, scores.f1, scores.parsed, scores.sentences)


if __name__ == "__main__":
    main()
