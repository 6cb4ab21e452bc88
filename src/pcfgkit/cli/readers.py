"""The groups of options that say how grammars, sentences and trees are written."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pcfgkit as pk
from pcfgkit.cli import options
from pcfgkit.cli.console import say


@dataclass(frozen=True)
class GrammarReader:
    normalize: options.Normalize = False
    start: options.Start = None
    format: options.Format = None
    encoding: options.Encoding = None
    grammar_encoding: options.GrammarEncoding = None

    def read(self, path: str) -> pk.Grammar:
        """`g6` is the shipped RNA grammar, unless a file has that name."""
        if path == "g6" and not Path(path).is_file():
            return pk.g6() if self.start is None else pk.g6().with_start(self.start)
        encoding = self.grammar_encoding or self.encoding
        grammar = pk.Grammar.load(path, format=self.format, start=self.start, encoding=encoding)
        return grammar.normalized() if self.normalize else grammar


@dataclass(frozen=True)
class TreebankReader:
    spaced_leaves: options.SpacedLeaves = None
    keep_labels: options.KeepLabels = False
    encoding: options.Encoding = None

    def read(self, *paths: str) -> list[pk.Tree]:
        read = partial(pk.read_trees, encoding=self.encoding, spaced_leaves=self.spaced_leaves)
        trees = [tree for path in paths for tree in read(path)]
        if not self.keep_labels:
            say_merged_labels(trees)
        return trees


def say_merged_labels(trees: list[pk.Tree]) -> None:
    def first(names: list[str], most: int) -> str:
        return ", ".join(names[:most] + [f"{len(names) - most:,} more"] * (len(names) > most))

    if merged := pk.merged_labels(trees):
        groups = [f"{label} ({first(cut, 3)})" for label, cut in merged.items()]
        say(f"merged labels into {first(groups, 6)}; --keep-labels keeps them whole")
