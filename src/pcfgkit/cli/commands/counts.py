"""`pcfgkit counts`."""

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.formats.delimited import row_writer


def counts(
    grammar_file: options.GrammarFile,
    corpus_file: options.CorpusFile = "-",
    output: options.Output = "-",
    json: options.Json = False,
    threads: options.Threads = None,
    *,
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Print each rule's expected count over the sentences."""
    from pcfgkit.formats.spelling import rule_texts  # Not at the top: it imports NumPy.

    check_paths(output, corpus_file, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    corpus = corpus_reader.read(corpus_file, grammar)
    expected = pk.expected_counts(grammar, corpus, threads=threads, progress=progress_bar)
    rules = rule_texts(grammar.table, grammar.nonterminals)
    rows = zip(rules, expected.counts.tolist(), grammar.weights.tolist(), strict=True)
    row = row_writer(output)
    report.write_results(
        output,
        (
            report.json_line(rule=rule, count=count, weight=weight) if json else row([count, rule])
            for rule, count, weight in rows
        ),
    )
    report.say_unparsed(report.unparsed_lines(corpus, expected.log_probs))
