"""`pcfgkit chart`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import say
from pcfgkit.cli.inputs import check_paths, load_grammar
from pcfgkit.errors import UsageError

_HEADER = "p", "q", "symbol", "inside β", "outside α", "posterior", "words"
_MOST_WORDS_SHOWN = 8


def chart(
    grammar_file: options.GrammarFile,
    sentence: Annotated[
        str | None,
        Argument(metavar="SENTENCE", help="The words, in quotes.  [default: standard input]"),
    ] = None,
    output: options.Output = "-",
    json: options.Json = False,
    normalize: options.Normalize = False,
    start: options.Start = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    grammar_encoding: options.GrammarEncoding = None,
) -> None:
    """Print a sentence's inside, outside and posterior values.

    Spans run from word p to word q, counted from 1 and inclusive.
    """
    if Path(output).suffix.lower() in (".svg", ".png", ".html"):
        raise UsageError(f"chart writes a table, and {output} names a picture; use a .txt file")
    check_paths(output, grammar_file, *(["-"] if sentence is None else []))
    grammar = load_grammar(grammar_file, format, start, grammar_encoding or encoding, normalize)
    result = pk.chart(grammar, _piped_sentence(encoding) if sentence is None else sentence)
    report.write_results(output, map(_json_line, result.cells()) if json else _table(result))
    if result.log_prob == -math.inf:
        say("no parse for this sentence")
    else:
        say(f"probability {report.exp_text(result.log_prob)}, log {result.log_prob:.6f}")


def _piped_sentence(encoding: str | None) -> tuple[str, ...]:
    corpus = pk.read_corpus("-", encoding=encoding)
    if len(corpus) != 1:
        raise UsageError(f"standard input has {len(corpus):,} sentences; give chart exactly one")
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


def _table(result: pk.Chart) -> Iterator[str]:
    from rich.cells import cell_len  # Thai marks take no column, and Japanese letters two.

    rows = [_HEADER, *(_row(cell, result) for cell in result.cells())]
    widths = [max(map(cell_len, set(column))) for column in zip(*rows, strict=True)]
    for *figures, words in rows:
        padded = (
            text + " " * (width - cell_len(text))
            for text, width in zip(figures, widths, strict=False)
        )
        yield "  ".join([*padded, words])


def _row(cell: pk.Cell, result: pk.Chart) -> tuple[str, ...]:
    words = result.words[cell.start : cell.end]
    if len(words) > _MOST_WORDS_SHOWN:
        words = (*words[:3], "…", *words[-3:])
    return (
        str(cell.start + 1),
        str(cell.end),
        cell.symbol,
        report.exp_text(cell.log_inside),
        report.exp_text(cell.log_outside),
        f"{cell.posterior:.6g}",
        " ".join(words),
    )
