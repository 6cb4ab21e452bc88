"""`pcfgkit surprisal`."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.cli.surprisal_table import (
    json_rows,
    region_json,
    region_table,
    say_how_rows_were_read,
    say_problems,
    table_rows,
)
from pcfgkit.formats.delimited import delimiter_for, row_writer


def surprisal(
    grammar_file: options.GrammarFile,
    corpus_file: Annotated[
        str,
        Argument(
            metavar="CORPUS", help="A sentence per line, or a .csv or .tsv; - is standard input."
        ),
    ] = "-",
    output: options.Output = "-",
    measures: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="Add columns: syntactic, lexical, next_word_entropy, next_tag_entropy, entropy, "
            "entropy_reduction or partial_tree.",
        ),
    ] = None,
    by_region: Annotated[
        bool, Option("--by-region", help="Print a row of sums for each region, not for each word.")
    ] = False,
    regions: Annotated[
        str | None, Option(metavar="A,B", help="A sheet's columns that each hold a region.")
    ] = None,
    region_mark: Annotated[
        str | None, Option(metavar="MARK", help="What separates regions in the text, such as '|'.")
    ] = None,
    column: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A sheet's column of text.  [default: sentence, text or stimulus]",
        ),
    ] = None,
    group_by: Annotated[
        str | None,
        Option(
            metavar="A,B",
            help="Join a sheet's rows that share these columns into a sentence; none joins no "
            "rows.  [default: by item and condition, if rows hold regions or words]",
        ),
    ] = None,
    json: options.Json = False,
    threads: options.Threads = None,
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print a table of each word's surprisal, in bits."""
    # Not at the top, where `pcfgkit --help` would wait for NumPy.
    from pcfgkit.inference.measures import checked_measures
    from pcfgkit.model.tagged import words_alone

    check_paths(output, corpus_file, grammar=grammar_file)
    names = checked_measures(",".join(measures or ()))
    grammar = grammar_reader.read(grammar_file)
    sheet = None
    is_named_a_sheet = delimiter_for(corpus_file) and not corpus_reader.corpus_format
    if is_named_a_sheet or column is not None or group_by is not None or regions:
        keys = None if group_by is None else [] if group_by == "none" else group_by.split(",")
        sheet = pk.read_sheet(
            corpus_file,
            column,
            group_by=keys,
            regions=regions.split(",") if regions else (),
            region_mark=region_mark,
            encoding=corpus_reader.encoding,
        )
        corpus = sheet.corpus(empty_sentences=corpus_reader.empty_sentences)
        corpus_reader = replace(corpus_reader, raw=corpus_reader.raw is not False)
        corpus_reader.say_missing_flags(corpus, grammar)
    else:
        corpus = words_alone(corpus_reader.read_lines(corpus_file, grammar))
    raw = bool(corpus_reader.raw)
    if sheet is None and region_mark is not None:
        sheet = pk.marked_regions(corpus, region_mark)
        corpus = replace(sheet.corpus(empty_sentences=True), skipped_blank=corpus.skipped_blank)
    if by_region and sheet is None:
        raise pk.UsageError("the input has no regions; give a sheet, or --region-mark")
    # Words stay as typed where they can, since a sheet finds their regions by their spelling.
    cutter = replace(corpus_reader, raw=raw and corpus_reader.unspaced and not sheet)
    sentences = cutter.best_cuts(cutter.cut(corpus, grammar), grammar, threads)
    rows = pk.surprisal(
        grammar, sentences, measures=names, raw=raw, threads=threads, progress=progress_bar
    )
    row = row_writer(output, "," if sheet and sheet.delimiter != "\t" else "\t")
    if by_region and sheet:
        sums = sheet.region_sums(rows)
        lines = region_json(sums) if json else map(row, region_table(sums))
    else:
        lines = json_rows(rows, sheet, names) if json else map(row, table_rows(rows, sheet, names))
    report.write_results(output, lines)
    if sheet:
        say_how_rows_were_read(sheet, corpus)
    say_problems(rows)
