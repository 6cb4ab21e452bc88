"""`pcfgkit posteriors`."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.formats.delimited import row_writer


def posteriors(
    grammar_file: options.GrammarFile,
    corpus_file: options.CorpusFile = "-",
    output: options.Output = "-",
    of_tags: Annotated[
        bool, Option("--of-tags", help="List each word's tags, in place of all spans.")
    ] = False,
    least: Annotated[
        float, Option(metavar="P", min=0, max=1, help="Leave out the posteriors below this.")
    ] = 0.0,
    json: options.Json = False,
    threads: options.Threads = None,
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print the posterior of each label on each span, or of each word's tags.

    Spans run from word p to word q, counted from 1 and inclusive.
    """
    check_paths(output, corpus_file, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    corpus = corpus_reader.read(corpus_file, grammar)
    find = pk.tag_posterior_lists if of_tags else pk.span_posterior_lists
    found: list[list[Any]] = find(
        grammar, corpus, least=least, threads=threads, progress=progress_bar
    )
    names = "line", "p", "q", *(pk.TagPosterior if of_tags else pk.SpanPosterior)._fields[2:]
    row = row_writer(output)

    def lines() -> Iterator[str]:
        if not json:
            yield row(names)
        for line, rows in zip(corpus.lines, found, strict=True):
            for start, *rest in rows:
                values = line, start + 1, *rest
                if json:
                    yield report.json_line(**dict(zip(names, values, strict=True)))
                else:
                    yield row("" if value is None else value for value in values)

    report.write_results(output, lines())
    both = zip(corpus.lines, corpus, found, strict=True)
    bare = {line: words for line, words, rows in both if not rows}
    logs = pk.log_prob(grammar, bare.values(), threads=threads)
    report.say_no_parse(report.unparsed_lines(pk.Corpus([*bare.values()], [*bare]), logs))
