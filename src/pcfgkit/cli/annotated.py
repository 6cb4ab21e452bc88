"""Reading a corpus in any format, among them those with brackets or RNA structures."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, get_args

from typer import Option

import pcfgkit as pk
from pcfgkit.cli.console import say
from pcfgkit.cli.corpora import CorpusFormat
from pcfgkit.cli.inputs import load_grammar
from pcfgkit.cli.report import counted
from pcfgkit.errors import UsageError

_BRACKETS = ("brackets", "labelled-brackets")
_TREES = ("tree-brackets", "tree-tag-brackets", "labelled-tree-brackets")
_RNA = ("fasta", "stockholm", "rna-sequences")
_RNA_FILE = re.compile(r"\.(fa|fna|fasta|sto|stk|stockholm)(\.gz)?$", re.IGNORECASE)

AnyCorpusFormat = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help=f"With brackets: {', '.join((*_BRACKETS, *_TREES))}. RNA: {', '.join(_RNA)} (which "
        f"ignores structures). {get_args(CorpusFormat)[1].help}",
    ),
]


def read_any_corpus(
    path: str,
    format: str | None,
    encoding: str | None,
    grammar: pk.Grammar | None,
    empty_sentences: bool = False,
) -> pk.Corpus:
    """What `train`, `log_prob` and `expected_counts` take. Says which RNA pairs go unused."""
    # The name alone is not enough: .fa also marks Persian text.
    is_of_bases = grammar is not None and set(grammar.words) <= set("ACGUTacgut")
    if format is None and is_of_bases and _RNA_FILE.search(path):
        format = "fasta"
    if format not in (*_BRACKETS, *_TREES, *_RNA):
        return pk.read_corpus(
            path, format=format, encoding=encoding, empty_sentences=empty_sentences
        )
    if empty_sentences:
        raise UsageError(f"--empty-sentences does not apply to {format}; drop it")
    labelled = format.startswith("labelled")
    if format in _BRACKETS:
        return pk.read_bracketed(path, labelled=labelled, encoding=encoding)
    if format in _TREES:
        trees = pk.read_trees(path, encoding=encoding)
        return pk.treebank_brackets(trees, labelled=labelled, tags="tag" in format)
    if grammar is None:
        raise UsageError("RNA needs a grammar that pairs bases; start from one, such as -g g6")
    records, structures = pk.read_rna(path, encoding=encoding), format != "rna-sequences"
    corpus = pk.rna_corpus(records, structures=structures)
    if known := sum(pairs is not None for pairs in corpus.pairs):
        knots = sum(len(each.pseudoknots) for each in records)
        say(
            f"using the structures of {known:,} of {counted(len(corpus), 'sequence')}; opened "
            f"{counted(corpus.opened(grammar), 'pair')} around loops too short for the grammar, "
            f"and {knots:,} in pseudoknots"
        )
    return corpus


def load_any_grammar(
    path: str, format: str | None, start: str | None, encoding: str | None, normalize: bool
) -> pk.Grammar:
    """As `load_grammar`, but `g6` is the shipped RNA grammar unless a file has that name."""
    if path != "g6" or Path(path).is_file():
        return load_grammar(path, format, start, encoding, normalize)
    return pk.g6() if start is None else pk.g6().with_start(start)
