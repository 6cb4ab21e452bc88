"""The groups of options that say how grammars, sentences and trees are written."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pcfgkit as pk
from pcfgkit.cli import options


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
class CorpusReader:
    corpus_format: options.CorpusFormat = None
    empty_sentences: options.EmptySentences = False
    encoding: options.Encoding = None

    def read(self, path: str) -> pk.Corpus:
        return pk.read_corpus(
            path,
            format=self.corpus_format,
            encoding=self.encoding,
            empty_sentences=self.empty_sentences,
        )


@dataclass(frozen=True)
class TreebankReader:
    spaced_leaves: options.SpacedLeaves = None
    encoding: options.Encoding = None

    def read(self, *paths: str) -> list[pk.Tree]:
        read = partial(pk.read_trees, encoding=self.encoding, spaced_leaves=self.spaced_leaves)
        return [tree for path in paths for tree in read(path)]
