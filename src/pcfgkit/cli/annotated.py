"""Reading a corpus in any format, among them those with brackets or RNA structures."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Annotated, get_args

from typer import Option

import pcfgkit as pk
from pcfgkit.cli.console import say
from pcfgkit.cli.options import CorpusFormat
from pcfgkit.cli.readers import CorpusReader
from pcfgkit.cli.report import counted
from pcfgkit.errors import UsageError

_BRACKETS = ("brackets", "labelled-brackets")
_TREES = ("tree-brackets", "tree-tag-brackets", "labelled-tree-brackets")
_RNA = ("fasta", "stockholm", "rna-sequences")
_RNA_FILE = re.compile(r"\.(fa|fna|fasta|sto|stk|stockholm)(\.gz)?$", re.IGNORECASE)

_Format = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"With brackets: {', '.join((*_BRACKETS, *_TREES))}. RNA: {', '.join(_RNA)} (which "
        f"ignores structures). {get_args(CorpusFormat)[1].help}",
    ),
]


@dataclass(frozen=True)
class AnnotatedReader(CorpusReader):
    corpus_format: _Format = None

    def read(self, path: str, grammar: pk.Grammar | None = None) -> pk.Corpus:
        """What `train`, `log_prob` and `expected_counts` take."""
        format = self.corpus_format
        # The name alone is not enough: .fa also marks Persian text.
        is_of_bases = grammar is not None and set(grammar.words) <= set("ACGUTacgut")
        if format is None and is_of_bases and _RNA_FILE.search(path):
            format = "fasta"
        if format not in (*_BRACKETS, *_TREES, *_RNA):
            return super().read(path)
        if self.empty_sentences:
            raise UsageError(f"--empty-sentences does not apply to {format}; drop it")
        labelled = format.startswith("labelled")
        if format in _BRACKETS:
            return pk.read_bracketed(path, labelled=labelled, encoding=self.encoding)
        if format in _TREES:
            trees = pk.read_trees(path, encoding=self.encoding)
            return pk.treebank_brackets(trees, labelled=labelled, tags="tag" in format)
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
