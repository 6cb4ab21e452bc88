"""`pcfgkit convert`."""

from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk
from pcfgkit.cli import options
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader, say_merged_labels
from pcfgkit.cli.typed_text import TypedText, say_unknown_words
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import read_bytes, source_name, suffix_of, text_of

_KIND_OF_SUFFIX = {
    **dict.fromkeys(["ptb", "mrg", "psd", "tree", "trees", "penn"], "trees"),
    "tags": "tags",
    "tagged": "tagged",
}


def convert(
    input_file: Annotated[
        str, Argument(metavar="IN", help="A grammar, treebank or corpus; - is standard input.")
    ] = "-",
    output: options.Output = "-",
    to: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="What to make of a treebank: sentences, tags, tagged (word/TAG), trees or "
            "clean-trees.  [default: by the suffix (.tags, .tagged, .ptb), else sentences]",
        ),
    ] = None,
    format: options.Format = None,
    output_format: options.OutputFormat = None,
    normalize: options.Normalize = False,
    cnf: Annotated[
        bool, Option("--cnf", help="Write Chomsky normal form, with the same probabilities.")
    ] = False,
    start: options.Start = None,
    corpus_format: options.CorpusFormat = None,
    spaced_leaves: options.SpacedLeaves = None,
    keep_labels: options.KeepLabels = False,
    encoding: options.Encoding = None,
    grammar_file: Annotated[
        str | None,
        Option("--grammar", "-g", metavar="FILE", help="Whose words --raw or --unspaced cut into."),
    ] = None,
    *,
    typed_text: TypedText,
) -> None:
    """Convert a grammar to another format, or a treebank to sentences, tags or trees."""
    # Not at the top, where `pcfgkit --help` would wait for NumPy.
    from pcfgkit.formats import grammars, penn, sentences
    from pcfgkit.formats.contents import contents_of

    check_paths(output, grammar_file, grammar=input_file, output_format=output_format)
    if grammar_file and not typed_text.flag:
        raise UsageError("-g is for --raw and --unspaced; to convert that grammar, drop the -g")
    data, source, suffix = read_bytes(input_file), source_name(input_file), suffix_of(output)
    kind = "corpus" if corpus_format or typed_text.flag else "grammar" if format else None
    kind = kind or contents_of(data, input_file, encoding)
    if kind == "grammar":
        if to:
            raise UsageError(f"{source} is a grammar; in place of --to, give --output-format")
        grammar = grammars.from_bytes(data, input_file, format, start, encoding)
        grammar = grammar.normalized() if normalize else grammar
        (pk.to_cnf(grammar) if cnf else grammar).save(output, output_format)
        return
    if output_format or normalize or cnf or start or suffix in grammars.FORMAT_OF_SUFFIX:
        maker = "extract" if kind == "treebank" else "train --nonterminals N"
        raise UsageError(f"{source} is a {kind}; make a grammar from it with `pcfgkit {maker}`")
    if suffix in ("conllu", "conll"):
        raise UsageError("CoNLL-U is read but not written; choose another suffix, such as .txt")
    text, to = text_of(data, source, encoding), to or _KIND_OF_SUFFIX.get(suffix, "sentences")
    if kind == "treebank":
        trees = penn.trees_from_text(text, source, spaced_leaves)
        pk.export_treebank(output, trees, to, keep_labels=keep_labels)
        if not keep_labels and to not in ("sentences", "trees"):
            say_merged_labels(trees)
        return
    if to != "sentences" and not (
        to == "tags" and (corpus_format or "").endswith(("tags", "xpos"))
    ):
        raise UsageError(f"{source} has no trees; choose its words or tags with --corpus-format")
    corpus = sentences.corpus_from_text(text, source, corpus_format)
    if corpus.counts is not None:
        raise UsageError("plain sentences would lose the counts; every command can read them as is")
    given = None if grammar_file is None else GrammarReader().read(grammar_file)
    corpus = typed_text.cut(corpus, given)
    if given is not None:
        say_unknown_words(corpus, given)
    if lattices := [each for each in corpus if isinstance(each, pk.Lattice)]:
        pk.write_lattices(output, lattices)
    else:
        pk.write_sentences(output, corpus)
