"""Reading a corpus in any format, among them those with brackets or RNA structures."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Annotated, get_args

from typer import Option

import pcfgkit as pk
from pcfgkit.cli.console import say
from pcfgkit.cli.options import CorpusFormat, EmptySentences, Encoding, KeepLabels
from pcfgkit.cli.readers import say_merged_labels
from pcfgkit.cli.report import counted
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import source_name

_BRACKETS = ("brackets", "labelled-brackets")
_TREES = ("tree-brackets", "tree-tag-brackets", "labelled-tree-brackets")
_RNA = ("fasta", "stockholm", "bpseq", "ct", "rna-sequences")
_RNA_FILE = re.compile(
    r"(?i)\.(a?fa|fas|fna|fasta|sto|stk|sth|stockholm|bpseq|ct|dbn?|fold|vienna)(\.gz)?$"
)

_Format = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"With brackets: {', '.join((*_BRACKETS, *_TREES))}. RNA: {', '.join(_RNA)} (which "
        f"ignores structures). {get_args(CorpusFormat)[1].help}",
    ),
]


@dataclass(frozen=True)
class CorpusReader:
    corpus_format: _Format = None
    non_crossing: Annotated[
        bool, Option("--non-crossing", help="Ask only that no phrase cross a bracket.")
    ] = False
    empty_sentences: EmptySentences = None
    encoding: Encoding = None
    keep_labels: KeepLabels = False

    def read(self, path: str, grammar: pk.Grammar | None = None, blanks: bool = False) -> pk.Corpus:
        """With `blanks`, a text's blank lines are kept, as sentences of no words."""
        from pcfgkit.inference.blank_lines import check_blank_lines  # It imports NumPy.

        corpus = self._read(path, grammar, blanks or self.empty_sentences)
        if blanks and self.empty_sentences is None and not all(corpus):
            line = next(line for line, words in zip(corpus.lines, corpus, strict=True) if not words)
            corpus = replace(corpus, skipped_blank=f"{source_name(path)}, line {line}")
        if grammar is not None:
            check_blank_lines(grammar, corpus)
        return corpus

    def _read(self, path: str, grammar: pk.Grammar | None, empty: bool | None) -> pk.Corpus:
        format = self.corpus_format
        # The name alone is not enough: .fa also marks Persian text.
        is_of_bases = grammar is not None and set(grammar.words) <= set("ACGUTacgut")
        if format is None and is_of_bases and _RNA_FILE.search(path):
            format = "fasta"
        if self.keep_labels and format not in (*_TREES, "labelled-brackets"):
            raise UsageError(f"--keep-labels is for trees; give --corpus-format {_TREES[-1]}")
        if self.non_crossing and format not in (*_BRACKETS, *_TREES):
            raise UsageError("--non-crossing is for brackets; give --corpus-format brackets")
        if format not in (*_BRACKETS, *_TREES, *_RNA):
            return pk.read_corpus(
                path, format=format, encoding=self.encoding, empty_sentences=empty
            )
        labelled = format.startswith("labelled")
        if format in _BRACKETS:
            return pk.read_bracketed(
                path,
                labelled=labelled,
                non_crossing=self.non_crossing,
                encoding=self.encoding,
                empty_sentences=empty,
            )
        if self.empty_sentences:
            raise UsageError(f"--empty-sentences does not apply to {format}; drop it")
        if format in _TREES:
            trees = pk.read_trees(path, encoding=self.encoding)
            tags, keep = "tag" in format, self.keep_labels
            if (labelled or tags) and not keep:
                say_merged_labels(trees)
            return pk.treebank_brackets(
                trees,
                labelled=labelled,
                tags=tags,
                keep_labels=keep,
                non_crossing=self.non_crossing,
            )
        if grammar is None:
            raise UsageError("RNA needs a grammar that pairs bases; start from one, such as -g g6")
        records = pk.read_rna(path, encoding=self.encoding)
        corpus = pk.rna_corpus(records, structures=format != "rna-sequences")
        _say_unused_pairs(records, corpus, grammar)
        return corpus


def _say_unused_pairs(records: list[pk.Rna], corpus: pk.RnaCorpus, grammar: pk.Grammar) -> None:
    if known := sum(pairs is not None for pairs in corpus.pairs):
        knots = sum(len(each.pseudoknots) for each in records)
        say(
            f"using the structures of {known:,} of {counted(len(corpus), 'sequence')}; opened "
            f"{counted(corpus.opened(grammar), 'pair')} around loops too short for the grammar, "
            f"and {knots:,} in pseudoknots"
        )
