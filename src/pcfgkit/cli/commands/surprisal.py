"""`pcfgkit surprisal`."""

from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import CorpusReader, GrammarReader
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
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print a table of each word's surprisal, in bits."""
    check_paths(output, corpus_file, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    sheet = None
    if column is not None or (delimiter_for(corpus_file) and not corpus_reader.corpus_format):
        sheet = pk.read_sheet(corpus_file, column, encoding=corpus_reader.encoding)
        corpus = sheet.corpus(empty_sentences=corpus_reader.empty_sentences)
    else:
        corpus = corpus_reader.read(corpus_file)
    raw = sheet is not None if raw is None else raw
    rows = pk.surprisal(grammar, corpus, raw=raw, threads=threads, progress=progress_bar)
    delimiter = delimiter_for(output) or ("," if sheet and sheet.delimiter != "\t" else "\t")
    report.write_results(
        output, json_rows(rows, sheet) if json else sheet_lines(table_rows(rows, sheet), delimiter)
    )
    say_problems(rows, sorted(sheet.rows.keys() - corpus.lines) if sheet else [])
