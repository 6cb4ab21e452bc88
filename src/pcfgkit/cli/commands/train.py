"""`pcfgkit train`."""

from __future__ import annotations

from os.path import realpath
from typing import Annotated

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, pictures, report
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.corpora import CorpusFormat
from pcfgkit.cli.inputs import check_paths, load_grammar
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import check_writable, is_standard_output, output_name


def train(
    output: options.Output,
    corpus_file: options.CorpusFile = "-",
    grammar_file: Annotated[
        str | None, Option("--grammar", "-g", metavar="FILE", help="Start from this grammar.")
    ] = None,
    nonterminals: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Start from a random grammar of N nonterminals."),
    ] = None,
    preterminals: Annotated[
        int | None,
        Option(metavar="T", min=0, help="With 0, the nonterminals emit the words.  [default: 2N]"),
    ] = None,
    seed: Annotated[int, Option(metavar="S", min=0, help="The seed of the random grammar.")] = 0,
    iterations: Annotated[int, Option(metavar="K", min=0, help="The most EM steps to take.")] = 100,
    tol: Annotated[
        float, Option(metavar="T", min=0, help="Stop when a step's relative gain is below this.")
    ] = 1e-6,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the learning curve in this .svg file.")
    ] = None,
    json: options.Json = False,
    end_token: options.EndToken = False,
    threads: options.Threads = None,
    corpus_format: CorpusFormat = None,
    empty_sentences: options.EmptySentences = False,
    normalize: options.Normalize = False,
    start: options.Start = None,
    format: options.Format = None,
    output_format: options.OutputFormat = None,
    encoding: options.Encoding = None,
    grammar_encoding: options.GrammarEncoding = None,
) -> None:
    """Re-estimate a grammar's weights from sentences by EM.

    Ctrl-C saves the last finished iteration.
    """
    _check_one_start(grammar_file, nonterminals, preterminals, start)
    if json and is_standard_output(output):
        raise UsageError("--json and the grammar cannot share standard output; give -o a file")
    if grammar_file == corpus_file == "-":
        raise UsageError("-g and the corpus cannot share standard input; name a file for one")
    check_paths(output, corpus_file)
    if plot is not None:
        _check_plot(plot, output, corpus_file, grammar_file)
    corpus = pk.read_corpus(
        corpus_file, format=corpus_format, encoding=encoding, empty_sentences=empty_sentences
    )
    if grammar_file is not None:
        grammar = load_grammar(grammar_file, format, start, grammar_encoding or encoding, normalize)
    elif nonterminals is not None:
        grammar = pk.random_grammar(corpus, nonterminals, preterminals, seed=seed)
    grammar.check_save(output, output_format)

    steps = pk.train_steps(
        grammar, corpus, iterations=iterations, tol=tol, threads=threads, progress=progress_bar
    )
    fit: pk.Fit | None = None
    try:
        for step in steps:
            previous, fit = fit, step
            _say_what_changed(fit, previous)
            _report_iteration(fit, pk.perplexity(corpus, fit.log_probs, end_token=end_token), json)
        say(_why_it_stopped(step, tol))
        _save(step, output, output_format, plot)
    except (KeyboardInterrupt, BrokenPipeError):
        try:
            say("interrupted" if fit else "interrupted before the first pass ended; nothing saved")
        finally:  # Standard error may be the pipe that closed.
            if fit:
                _save(fit, output, output_format, plot)
        raise


def _check_one_start(
    grammar_file: str | None, nonterminals: int | None, preterminals: int | None, start: str | None
) -> None:
    if (grammar_file is None) == (nonterminals is None):
        raise UsageError("give exactly one of -g FILE (a grammar) and --nonterminals N (random)")
    if preterminals is not None and nonterminals is None:
        raise UsageError("--preterminals sizes a random grammar; drop it, or use --nonterminals")
    if start is not None and grammar_file is None:
        raise UsageError("--start names a symbol of a grammar file; drop it, or use -g")


def _check_plot(plot: str, *other_files: str | None) -> None:
    if pictures.picture_suffix(plot, ".svg") is None:
        raise UsageError(f"--plot draws SVG; use a name that ends in .svg, not {plot}")
    if realpath(plot) in map(realpath, filter(None, other_files)):
        raise UsageError(f"--plot would overwrite {plot}, which this run uses; choose another name")
    check_writable(plot)


def _say_what_changed(fit: pk.Fit, previous: pk.Fit | None) -> None:
    if previous is None:
        if fit.normalized:
            say("normalized the grammar: the weights of some parent did not sum to 1")
        if rules := int((fit.grammar.pseudocounts != 0).sum()):
            say(f"using the pseudo-counts of {report.counted(rules, 'rule')}")
    if previous is None or fit.unparsed != previous.unparsed:
        report.say_unparsed(fit.unparsed)
    if fit.fell:
        objective = "likelihood with its prior" if fit.grammar.pseudocounts.any() else "likelihood"
        say(f"warning: the {objective} fell in iteration {fit.iterations}")


def _report_iteration(fit: pk.Fit, perplexity: pk.Perplexity, json: bool) -> None:
    if not json:
        say(f"iteration {fit.iterations}: {report.perplexity_text(perplexity)}")
        return
    row = report.json_line(
        iteration=fit.iterations,
        log_likelihood=fit.log_likelihoods[-1],
        perplexity=perplexity.value,
        parsed=perplexity.parsed,
        sentences=perplexity.sentences,
        unparsed_lines=fit.unparsed,
        fell=fit.fell,
        converged=fit.converged,
    )
    report.write_results("-", [row])


def _why_it_stopped(fit: pk.Fit, tol: float) -> str:
    steps = report.counted(fit.iterations, "iteration")
    if fit.converged:
        return f"converged after {steps}: the relative gain was below --tol {tol:g}"
    return f"stopped at the limit of {steps}; raise --iterations to go on"


def _save(fit: pk.Fit, output: str, format: str | None, plot: str | None) -> None:
    fit.grammar.save(output, format)
    if plot is not None:
        pictures.write_picture(plot, pk.curve_svg(fit.log_likelihoods))
    say(f"saved iteration {fit.iterations} to {output_name(output)}")
