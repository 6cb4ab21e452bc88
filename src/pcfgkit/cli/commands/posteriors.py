"""`pcfgkit posteriors`."""

from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.arguments import source_of
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.formats.delimited import row_writer


def posteriors(
    grammar_file: options.GrammarFile,
    arguments: options.CorpusOrSentence = None,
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
    source = source_of(arguments)
    check_paths(output, source, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    corpus = corpus_reader.read_sentence_or_file(source, grammar, blanks=False)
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
    # A sentence may also have no rows because they are all below `least`.
    bare = [at for at, rows in enumerate(found) if not rows]
    again = pk.Corpus([corpus.sentences[at] for at in bare], [corpus.lines[at] for at in bare])
    report.say_no_parse(report.unparsed_lines(again, pk.log_prob(grammar, again, threads=threads)))
