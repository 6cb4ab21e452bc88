"""`pcfgkit masked`."""

import math
from collections.abc import Iterator
from typing import Annotated

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.arguments import source_of
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.formats.delimited import row_writer


def masked(
    grammar_file: options.GrammarFile,
    arguments: options.CorpusOrSentence = None,
    output: options.Output = "-",
    top: Annotated[
        int | None,
        Option(metavar="K", min=1, help="Also list the K likeliest words for each position."),
    ] = None,
    json: options.Json = False,
    threads: options.Threads = None,
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print each word's log probability given all the other words of its sentence."""
    source = source_of(arguments)
    check_paths(output, source, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    corpus = corpus_reader.read_sentence_or_file(source, grammar, blanks=False)
    corpus = corpus_reader.best_cuts(corpus, grammar, threads)
    found = pk.masked_words(grammar, corpus, threads=threads, progress=progress_bar)
    row, names = row_writer(output), ("line", "position", "word", "log_prob")

    def lines() -> Iterator[str]:
        if not json:
            yield row([*names, *("alternative", "probability") * bool(top)])
        for line, words in zip(corpus.lines, found, strict=True):
            for position, each in enumerate(words, 1):
                values = line, position, each.word, each.log_prob
                likeliest = each.alternatives().most_likely(top) if top else []
                if json:
                    more = {"alternatives": dict(likeliest)} if top else {}
                    yield report.json_line(**dict(zip(names, values, strict=True)), **more)
                else:
                    rows = [row([*values, *own]) for own in likeliest]
                    yield from rows or [row([*values, *("", "") * bool(top)])]

    report.write_results(output, lines())
    firsts = (words[0].log_prob if words else math.inf for words in found)
    report.say_no_parse(report.unparsed_lines(corpus, firsts))
