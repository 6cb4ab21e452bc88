"""`pcfgkit check`."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Exit, Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader


def check(
    grammar_file: options.GrammarFile,
    corpus_file: Annotated[
        str | None,
        Argument(metavar="CORPUS", help="Sentences to try.  [default: standard input, if piped]"),
    ] = None,
    output: options.Output = "-",
    json: options.Json = False,
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 if there is a problem or a sentence fails.")
    ] = False,
    threads: options.Threads = None,
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Say what is wrong with a grammar, and why sentences fail."""
    from pcfgkit.viz.findings import failure_lines, grammar_lines

    if corpus_file is None and grammar_file != "-" and sys.stdin and not sys.stdin.isatty():
        corpus_file = "-"
    check_paths(output, corpus_file, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    corpus = pk.Corpus.of([])
    if corpus_file is not None:
        corpus = corpus_reader.read(corpus_file, grammar, say_unknown=False)
    found, failed = pk.check_grammar(grammar), 0

    def lines() -> Iterator[str]:
        nonlocal failed
        yield from [_grammar_row(found)] if json else grammar_lines(grammar, found)
        # Failures that scroll by on the terminal are their own sign of progress.
        progress = None if output == "-" and sys.stdout.isatty() else progress_bar
        for failure in pk.diagnose(grammar, corpus, threads=threads, progress=progress):
            failed += 1
            yield from [_failure_row(failure)] if json else ["", *failure_lines(failure)]

    report.write_results(output, lines())
    if len(corpus):
        say(f"{len(corpus) - failed:,} of {report.counted(len(corpus), 'sentence')} parsed")
    if strict and (failed or not found.ok):
        raise Exit(1)


def _grammar_row(found: pk.GrammarReport) -> str:
    fields = found._asdict()
    sums = {
        name: None if total == math.inf else total for name, total in found.unnormalized.items()
    }
    return report.json_line(kind="grammar", ok=found.ok, **fields | {"unnormalized": sums})


def _failure_row(failure: pk.Failure) -> str:
    return report.json_line(
        kind="sentence",
        line=failure.line,
        sentence=" ".join(failure.words),
        unknown=[each._asdict() | {"position": each.position + 1} for each in failure.unknown],
        stuck_at=failure.stuck_at + 1,
        cause=failure.cause,
        pieces=[
            {"p": start + 1, "q": end, "symbols": names} for start, end, names in failure.pieces
        ],
    )
