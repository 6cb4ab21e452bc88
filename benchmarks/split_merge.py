"""The split-merge row: training and parsing beside the Berkeley parser, as whole commands."""

import os
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from measure import BenchmarkError, check_same, peak_bytes, timed
from table import NOT_RUN, Result

import pcfgkit as pk

LONGEST = 40
PCFGKIT = [sys.executable, "-m", "pcfgkit"]


class Run(NamedTuple):
    seconds: float
    peak_bytes: int


class Outcome(NamedTuple):
    training: Run
    parsing: Run
    scores: pk.Scores


def run(*command: object, cores: int = 1) -> Run:
    """A command's time by the clock, and its peak memory."""
    words, allowed = [*map(str, command)], sorted(os.sched_getaffinity(0))[:cores]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen(
            words, stdout=log, stderr=log, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
        ) as process,
    ):
        seconds, (_, status, usage) = timed(lambda: os.wait4(process.pid, 0))
        if status:
            log.seek(0)
            raise BenchmarkError(f"`{' '.join(words)}` failed: {log.read()[-300:].strip()}")
    return Run(seconds, peak_bytes(usage))


class Experiment:
    """Both programs get the same cleaned trees and sentences, and one scorer."""

    def __init__(self, data: Path, part: str, cycles: int, folder: Path) -> None:
        self.cycles = cycles
        self.trees, self.sentences = folder / "train.ptb", folder / "sentences.txt"
        self.grammar, self.parses = folder / "grammar.npz", folder / "parses.ptb"
        run(*PCFGKIT, "convert", data / "craft/train.ptb", "--to=clean-trees", "-o", self.trees)
        cleaned = map(pk.clean_tree, pk.read_trees(data / "craft" / f"{part}.ptb"))
        self.gold = [tree for tree in cleaned if tree and len(tree.leaves()) <= LONGEST]
        pk.write_sentences(self.sentences, [tree.leaves() for tree in self.gold])
        # Other processes compile, since a command's peak memory starts from its parent's.
        few, sentence = folder / "few.ptb", folder / "one.txt"
        pk.write_trees(few, self.gold[:20])
        pk.write_sentences(sentence, [self.gold[0].leaves()])
        run(*PCFGKIT, "refine", few, "-o", self.grammar, f"--cycles={cycles}")
        run(*PCFGKIT, "parse", "-g", self.grammar, sentence)

    def refine(self, product: int = 1, cores: int = 1) -> Run:
        options = f"--cycles={self.cycles}", f"--product={product}"
        return run(*PCFGKIT, "refine", self.trees, "-o", self.grammar, *options, cores=cores)

    def ours(self, product: int = 1) -> Outcome:
        training = self.refine(product)
        parsing = run(*PCFGKIT, "parse", "-g", self.grammar, self.sentences, "-o", self.parses)
        return Outcome(training, parsing, self._scores())

    def berkeley(self, jar: Path) -> Outcome:
        grammar, java = self.grammar.with_suffix(".gr"), ("java", "-Dfile.encoding=UTF-8")
        trainer = *java, "-cp", jar, "edu.berkeley.nlp.PCFGLA.GrammarTrainer"
        options = "-treebank", "SINGLEFILE", "-SMcycles", self.cycles
        training = run(*trainer, "-path", self.trees, "-out", grammar, *options)
        files = "-inputFile", self.sentences, "-outputFile", self.parses
        return Outcome(training, run(*java, "-jar", jar, "-gr", grammar, *files), self._scores())

    def _scores(self) -> pk.Scores:
        return pk.evaluate(self.gold, pk.read_parses(self.parses, len(self.gold)))


def row(options: Namespace) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        experiment = Experiment(options.data, options.part, options.cycles, Path(folder))
        two_cores = experiment.refine(cores=2)
        other = experiment.grammar.rename(Path(folder, "two-cores.npz"))
        one = experiment.ours()
        weights = [pk.Grammar.load(path).weights for path in (experiment.grammar, other)]
        check_same("two threads", *weights)
        four = experiment.ours(4)
        jar = shutil.which("java") and options.berkeley
        berkeley = jar and experiment.berkeley(jar)
    seconds = one.training.seconds
    notes = [
        f"`--cycles {options.cycles}`, {len(experiment.gold):,} {options.part} sentences",
        _summary("one grammar", one, berkeley),
        _summary("product of four", four, berkeley),
        _summary("Berkeley", berkeley) if berkeley else f"Berkeley: {NOT_RUN}",
    ]
    return Result(
        f"{seconds:,.1f} s",
        f"Berkeley, {berkeley.training.seconds:,.1f} s" if berkeley else f"Berkeley, {NOT_RUN}",
        berkeley.training.seconds / seconds if berkeley else None,
        seconds / two_cores.seconds,
        one.training.peak_bytes,
        notes,
    )


def _summary(name: str, outcome: Outcome, berkeley: Outcome | None = None) -> str:
    training, parsing, scores = outcome
    text = (
        f"{name}: F1 {scores.f1:.2f} with {scores.parsed:,} parsed, "
        f"training {training.seconds:,.1f} s, parsing {parsing.seconds:,.1f} s"
    )
    if berkeley:
        text += f" ({berkeley.parsing.seconds / parsing.seconds:.1f}× Berkeley's parsing speed)"
    return text
