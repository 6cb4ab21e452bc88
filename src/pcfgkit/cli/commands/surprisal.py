"""`pcfgkit surprisal`."""

from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.corpora import CorpusFormat
from pcfgkit.cli.inputs import check_paths, load_grammar
from pcfgkit.cli.surprisal_table import json_rows, say_problems, table_rows
from pcfgkit.formats.delimited import delimiter_for, sheet_lines


def surprisal(
    grammar_file: options.GrammarFile,
    corpus_file: Annotated[
        str,
        Argument(
            metavar="CORPUS", help="A sentence per line, or a .csv or .tsv; - is standard input."
        ),
    ] = "-",
    output: options.Output = "-",
    column: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A sheet's column of text.  [default: sentence, text or stimulus]",
        ),
    ] = None,
    raw: Annotated[
        bool | None,
        Option("--raw/--tokenized", help="Whether to tokenise.  [default: raw for a sheet]"),
    ] = None,
    json: options.Json = False,
    threads: options.Threads = None,
    corpus_format: CorpusFormat = None,
    empty_sentences: options.EmptySentences = False,
    normalize: options.Normalize = False,
    start: options.Start = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    grammar_encoding: options.GrammarEncoding = None,
) -> None:
    """Print a table of each word's surprisal, in bits."""
    check_paths(output, grammar_file, corpus_file)
    grammar = load_grammar(grammar_file, format, start, grammar_encoding or encoding, normalize)
    sheet = None
    if column is not None or (delimiter_for(corpus_file) and not corpus_format):
        sheet = pk.read_sheet(corpus_file, column, encoding=encoding)
        corpus = sheet.corpus(empty_sentences=empty_sentences)
    else:
        corpus = pk.read_corpus(
            corpus_file, format=corpus_format, encoding=encoding, empty_sentences=empty_sentences
        )
    raw = sheet is not None if raw is None else raw
    rows = pk.surprisal(grammar, corpus, raw=raw, threads=threads, progress=progress_bar)
    delimiter = delimiter_for(output) or ("," if sheet and sheet.delimiter != "\t" else "\t")
    report.write_results(
        output, json_rows(rows, sheet) if json else sheet_lines(table_rows(rows, sheet), delimiter)
    )
    say_problems(rows, sorted(sheet.rows.keys() - corpus.lines) if sheet else [])
