"""`pcfgkit score`."""

from functools import partial

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.arguments import source_of
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.formats.delimited import row_writer


def score(
    grammar_file: options.GrammarFile,
    arguments: options.CorpusOrSentence = None,
    output: options.Output = "-",
    json: options.Json = False,
    end_token: options.EndToken = False,
    prune: options.Prune = None,
    threads: options.Threads = None,
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print each sentence's log probability, and the perplexity.

    They are exact unless --prune is given, which makes them quick lower bounds.
    """
    source = source_of(arguments)
    check_paths(output, source, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    corpus = corpus_reader.read_sentence_or_file(source, grammar, blanks=False)
    weigh = pk.log_prob if prune is None else partial(pk.pruned_log_prob, prune=prune)
    log_probs = weigh(grammar, corpus, threads=threads, progress=progress_bar)
    rows = zip(corpus.lines, log_probs.tolist(), map(report.sentence_text, corpus), strict=True)
    row = row_writer(output)
    report.write_results(
        output,
        (
            report.json_line(line=line, log_prob=log, sentence=text) if json else row([log, text])
            for line, log, text in rows
        ),
    )
    report.say_unparsed(report.unparsed_lines(corpus, log_probs))
    say(report.perplexity_text(pk.perplexity(corpus, log_probs, end_token=end_token)))
    if any(isinstance(each, pk.Lattice) for each in corpus.sentences[:1]):
        say(f"the perplexity is per {'character' if corpus_reader.unspaced else 'position'}")
