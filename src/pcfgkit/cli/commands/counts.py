"""`pcfgkit counts`."""

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.annotated import AnyCorpusFormat, load_any_grammar, read_any_corpus
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.inputs import check_paths


def counts(
    grammar_file: options.GrammarFile,
    corpus_file: options.CorpusFile = "-",
    output: options.Output = "-",
    json: options.Json = False,
    threads: options.Threads = None,
    corpus_format: AnyCorpusFormat = None,
    empty_sentences: options.EmptySentences = False,
    normalize: options.Normalize = False,
    start: options.Start = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    grammar_encoding: options.GrammarEncoding = None,
) -> None:
    """Print each rule's expected count over the sentences."""
    check_paths(output, grammar_file, corpus_file)
    grammar = load_any_grammar(grammar_file, format, start, grammar_encoding or encoding, normalize)
    corpus = read_any_corpus(corpus_file, corpus_format, encoding, grammar, empty_sentences)
    expected = pk.expected_counts(grammar, corpus, threads=threads, progress=progress_bar)
    report.write_results(
        output,
        (
            report.json_line(rule=str(rule), count=count, weight=rule.weight)
            if json
            else f"{count!r}\t{rule}"
            for rule, count in zip(grammar.rules, expected.counts.tolist(), strict=True)
        ),
    )
    report.say_unparsed(report.unparsed_lines(corpus, expected.log_probs))
