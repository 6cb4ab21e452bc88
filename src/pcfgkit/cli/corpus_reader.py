"""Reading a corpus in any format, among them those with brackets or RNA structures."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Annotated, get_args

from typer import Option

import pcfgkit as pk
from pcfgkit.cli.arguments import no_such_file
from pcfgkit.cli.console import say
from pcfgkit.cli.options import CorpusFormat, EmptySentences, Encoding, KeepLabels
from pcfgkit.cli.readers import say_merged_labels
from pcfgkit.cli.report import counted
from pcfgkit.cli.typed_text import TypedText, say_unknown_words
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import Argument, source_name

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
class CorpusReader(TypedText):
    corpus_format: _Format = None
    ignore_tags: Annotated[
        bool, Option("--ignore-tags", help="Of word/TAG text or CoNLL-U, read the words alone.")
    ] = False
    non_crossing: Annotated[
        bool, Option("--non-crossing", help="Ask only that no phrase cross a bracket.")
    ] = False
    empty_sentences: EmptySentences = None
    encoding: Encoding = None
    keep_labels: KeepLabels = False

    def read(
        self,
        path: str,
        grammar: pk.Grammar | None = None,
        blanks: bool = False,
        say_unknown: bool = True,
    ) -> pk.Corpus:
        """With `blanks`, a text's blank lines are kept, as sentences of no words."""
        text = self.read_lines(path, grammar, blanks)
        corpus = self.cut(text, grammar)
        if grammar is not None and say_unknown and not isinstance(corpus, pk.RnaCorpus):
            say_unknown_words(corpus, grammar)
        return corpus

    def read_sentence_or_file(self, source: str, grammar: pk.Grammar, blanks: bool) -> pk.Corpus:
        """As `read`, but a lone argument with an unknown word is taken for a mistyped file."""
        from pcfgkit.model.lattice import path_of
        from pcfgkit.model.lookalikes import is_unspaced_script, unknown_words

        is_bare = isinstance(source, Argument) and not self.corpus_format
        if is_bare and source.split() == [source] and not is_unspaced_script(source):
            text = self.cut(self._read(source, grammar, True), grammar)
            if unknown_words(grammar.table, chain.from_iterable(map(path_of, text))):
                raise no_such_file(source)
        return self.read(source, grammar, blanks)

    def best_cuts(self, corpus: pk.Corpus, grammar: pk.Grammar, threads: int | None) -> pk.Corpus:
        """For figures per word, unspaced text is cut as its best tree cuts it."""
        from pcfgkit.model.lattice import path_of

        if not self.unspaced:
            return corpus
        both = zip(pk.parse(grammar, corpus, threads=threads), corpus, strict=True)
        cuts = (tuple(best.tree.leaves()) if best else path_of(own) for best, own in both)
        return replace(corpus, sentences=tuple(cuts))

    def read_lines(self, path: str, grammar: pk.Grammar | None, blanks: bool = False) -> pk.Corpus:
        """The lines as written, before any is `cut`."""
        from pcfgkit.inference.blank_lines import check_blank_lines  # It imports NumPy.

        if self.flag and (self.corpus_format or "").endswith(("characters", "tags", "xpos")):
            raise UsageError(f"{self.flag} is for text, not {self.corpus_format}; drop one of them")
        corpus = _with_heeded_tags(
            self._read(path, grammar, blanks or self.empty_sentences), grammar
        )
        if self.corpus_format in (None, "words", "counts"):
            self.say_missing_flags(corpus, grammar)
        if blanks and self.empty_sentences is None and not all(corpus):
            line = next(line for line, words in zip(corpus.lines, corpus, strict=True) if not words)
            corpus = replace(corpus, skipped_blank=f"{source_name(path)}, line {line}")
        if grammar is not None:
            check_blank_lines(grammar, corpus)
        return corpus

    def _read(self, path: str, grammar: pk.Grammar | None, empty: bool | None) -> pk.Corpus:
        format = self.corpus_format
        encoding = "utf-8" if isinstance(path, Argument) else self.encoding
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
                path,
                format=format,
                encoding=encoding,
                empty_sentences=empty,
                ignore_tags=self.ignore_tags,
            )
        labelled = format.startswith("labelled")
        if format in _BRACKETS:
            return pk.read_bracketed(
                path,
                labelled=labelled,
                non_crossing=self.non_crossing,
                encoding=encoding,
                empty_sentences=empty,
            )
        if self.empty_sentences:
            raise UsageError(f"--empty-sentences does not apply to {format}; drop it")
        if format in _TREES:
            trees = pk.read_trees(path, encoding=encoding)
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
        records = pk.read_rna(path, encoding=encoding)
        corpus = pk.rna_corpus(records, structures=format != "rna-sequences")
        _say_unused_pairs(records, corpus, grammar)
        return corpus


def _with_heeded_tags(corpus: pk.Corpus, grammar: pk.Grammar | None) -> pk.Corpus:
    """If no tag holds, the plain words are quicker, and resume a checkpoint that had only those."""
    from pcfgkit.formats.scratch import kept
    from pcfgkit.model.tagged import Tagged, heeded_tags

    if not any(isinstance(words, Tagged) for words in islice(filter(None, corpus), 1)):
        return corpus
    if grammar is None:
        say("ignored the tags, as there is no grammar for them to constrain")
    elif heeded_tags(grammar.table, corpus):
        return corpus
    return replace(corpus, sentences=kept(map(tuple, corpus)))


def _say_unused_pairs(records: list[pk.Rna], corpus: pk.RnaCorpus, grammar: pk.Grammar) -> None:
    if known := sum(pairs is not None for pairs in corpus.pairs):
        knots = sum(len(each.pseudoknots) for each in records)
        say(
            f"using the structures of {known:,} of {counted(len(corpus), 'sequence')}; opened "
            f"{counted(corpus.opened(grammar), 'pair')} around loops too short for the grammar, "
            f"and {knots:,} in pseudoknots"
        )
