"""`pcfgkit chart`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk
from pcfgkit.cli import options, pictures, report
from pcfgkit.cli.arguments import source_of
from pcfgkit.cli.console import say
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.errors import UsageError
from pcfgkit.formats.delimited import delimiter_for, row_writer
from pcfgkit.formats.figures import power_text
from pcfgkit.formats.files import source_name

_HEADER = "p", "q", "symbol", "inside β", "outside α", "posterior", "words"
_MOST_WORDS_SHOWN = 8


def chart(
    grammar_file: options.GrammarFile,
    sentence: Annotated[
        list[str] | None,
        Argument(metavar="WORD", help="The sentence, in quotes or not.  [default: standard input]"),
    ] = None,
    output: options.Output = "-",
    json: options.Json = False,
    draw: pictures.Draw = False,
    values: Annotated[
        str, Option(metavar="NAMES", help="What a picture shows of each symbol.")
    ] = "inside,outside,posterior",
    top: Annotated[
        int, Option(metavar="K", min=1, help="The most symbols in a picture's cell.")
    ] = 4,
    symbols: Annotated[
        bool, Option("--symbols", help="Show the grammar's own symbols, not the treebank's labels.")
    ] = False,
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print a sentence's inside, outside and posterior values.

    Spans run from word p to word q, counted from 1 and inclusive. -o FILE.svg draws the chart,
    and -o FILE.html writes a page that explains each cell.
    """
    suffix = pictures.picture_suffix(output, ".svg", ".html", json=json)
    if draw and json:
        raise UsageError("--json writes figures, and --draw a picture; drop one of them")
    source = source_of(sentence, prefer_words=True)
    check_paths(output, source, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    words = _one_sentence(source, corpus_reader, grammar)
    if suffix or draw:
        result = _draw(grammar, words, output, suffix, values, top, symbols)
    else:
        result = pk.chart(grammar, words, symbols=symbols)
        report.write_results(
            output, map(_json_line, result.cells()) if json else _table(result, output)
        )
    if result.log_prob == -math.inf:
        say("no parse for this sentence; `pcfgkit check` says why")
    else:
        say(f"probability {power_text(result.log_prob)}, log {result.log_prob:.6f}")


def _draw(
    grammar: pk.Grammar,
    words: tuple[str, ...],
    output: str,
    suffix: str | None,
    values: str,
    top: int,
    symbols: bool,
) -> pk.Chart:
    from pcfgkit.viz import cells, page

    # Refused here, before the chart is filled.
    cells.checked_values(values)
    cells.check_length(len(words), page.MOST_WORDS if suffix == ".html" else cells.MOST_WORDS)
    result = pk.chart(grammar, words, symbols=symbols)
    drawing = {".svg": pk.chart_svg, ".html": pk.chart_html, None: pk.chart_text}[suffix]
    pictures.write_picture(output, drawing(result, values=values, top=top))
    return result


def _one_sentence(source: str, reader: CorpusReader, grammar: pk.Grammar) -> tuple[str, ...]:
    if not source.strip():
        return ()
    corpus = reader.read(source, grammar)
    if len(corpus) != 1:
        name = source_name(source)
        raise UsageError(f"{name} has {len(corpus):,} sentences; give chart exactly one")
    return corpus.sentences[0]


def _json_line(cell: pk.Cell) -> str:
    return report.json_line(
        symbol=cell.symbol,
        p=cell.start + 1,
        q=cell.end,
        inside=_exp(cell.log_inside),
        outside=_exp(cell.log_outside),
        posterior=cell.posterior,
        log_inside=cell.log_inside,
        log_outside=cell.log_outside,
    )


def _exp(log: float) -> float:
    try:
        return math.exp(log)
    except OverflowError:
        return math.inf


def _table(result: pk.Chart, output: str) -> Iterator[str]:
    from pcfgkit.model.segmentation import Segmentations
    from pcfgkit.viz.terminal import aligned, isolated

    space, is_delimited = " " * (type(result.words) is not Segmentations), delimiter_for(output)
    shown = {name: name if is_delimited else isolated(name) for name in result.labels}
    rows = [_HEADER, *(_row(cell, shown[cell.symbol], result, space) for cell in result.cells())]
    return map(row_writer(output), rows) if is_delimited else aligned(rows)


def _row(cell: pk.Cell, symbol: str, result: pk.Chart, space: str) -> tuple[str, ...]:
    words = result.words[cell.start : cell.end]
    if len(words) > _MOST_WORDS_SHOWN:
        words = (*words[:3], "…", *words[-3:])
    return (
        str(cell.start + 1),
        str(cell.end),
        symbol,
        power_text(cell.log_inside),
        power_text(cell.log_outside),
        f"{cell.posterior:.6g}",
        space.join(filter(None, words)),
    )
