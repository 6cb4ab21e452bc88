"""`pcfgkit counts`."""

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.annotated import AnyCorpusFormat, load_any_grammar, read_any_corpus
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.inputs import check_paths
from pcfgkit.model.rule import spell_word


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
    from pcfgkit.formats.spelling import spelled_rules  # Not at the top: it imports NumPy.

    check_paths(output, grammar_file, corpus_file)
    grammar = load_any_grammar(grammar_file, format, start, grammar_encoding or encoding, normalize)
    corpus = read_any_corpus(corpus_file, corpus_format, encoding, grammar, empty_sentences)
    expected = pk.expected_counts(grammar, corpus, threads=threads, progress=progress_bar)
    spelled = spelled_rules(
        grammar.table, grammar.nonterminals, list(map(spell_word, grammar.words))
    )
    rules = (
        f"{parent} -> {children}" if children else f"{parent} ->" for parent, children in spelled
    )
    rows = zip(rules, expected.counts.tolist(), grammar.weights.tolist(), strict=True)
    report.write_results(
        output,
        (
            report.json_line(rule=rule, count=count, weight=weight)
            if json
            else f"{count!r}\t{rule}"
            for rule, count, weight in rows
        ),
    )
    report.say_unparsed(report.unparsed_lines(corpus, expected.log_probs))
