"""`pcfgkit train`."""

from __future__ import annotations

from dataclasses import asdict
from itertools import chain
from os.path import realpath
from typing import Annotated

from typer import Context, Option

import pcfgkit as pk
from pcfgkit.cli import options, pictures, train_report
from pcfgkit.cli.annotated import AnnotatedReader
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.paths import check_json_apart, check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.cli.scheduler import Scheduler, connected
from pcfgkit.cli.train_options import MethodOptions
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import output_name
from pcfgkit.formats.output import check_writable
from pcfgkit.learn.settings import Settings


def train(
    context: Context,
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
    *,
    method: MethodOptions,
    heldout: Annotated[
        str | None, Option(metavar="FILE", help="Keep the iteration that is best on this corpus.")
    ] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="DIR", help="Save each iteration here, and resume from it.")
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the learning curve in this .svg file.")
    ] = None,
    json: options.Json = False,
    end_token: options.EndToken = False,
    threads: options.Threads = None,
    scheduler: Scheduler = None,
    device: Annotated[
        str, Option(metavar="NAME", help="With cuda, train a dense grammar on a GPU.")
    ] = "cpu",
    output_format: options.OutputFormat = None,
    corpus_reader: AnnotatedReader,
    grammar_reader: GrammarReader,
) -> None:
    """Re-estimate a grammar's weights from sentences by EM.

    Ctrl-C saves the last finished iteration.
    """
    settings = Settings(**asdict(method))
    _check_one_start(grammar_file, nonterminals, preterminals, grammar_reader.start)
    check_json_apart(output, json)
    if grammar_file == corpus_file == "-":
        raise UsageError("-g and the corpus cannot share standard input; name a file for one")
    check_paths(output, corpus_file, heldout)
    if plot is not None:
        _check_plot(plot, output, corpus_file, grammar_file, heldout)
    client = context.with_resource(connected(scheduler))
    given = None if grammar_file is None else grammar_reader.read(grammar_file)
    corpus = corpus_reader.read(corpus_file, given)
    heldout_corpus = None if heldout is None else corpus_reader.read(heldout, given)
    if given is not None:
        grammar = given
    elif nonterminals is not None:
        words = dict.fromkeys(chain.from_iterable(chain(corpus, heldout_corpus or ())))
        grammar = pk.random_grammar([tuple(words)], nonterminals, preterminals, seed=settings.seed)
    grammar.check_save(output, output_format)

    steps = pk.train_steps(
        grammar,
        corpus,
        heldout=heldout_corpus,
        checkpoint=checkpoint,
        threads=threads,
        client=client,
        device=device,
        progress=progress_bar,
        **asdict(settings),
    )
    fit: pk.Fit | None = None
    try:
        for step in steps:
            previous, fit = fit, step
            train_report.say_what_changed(fit, previous, settings)
            perplexity = pk.perplexity(corpus, fit.log_probs, end_token=end_token)
            train_report.report_iteration(fit, perplexity, settings, json)
        say(train_report.why_it_stopped(step, settings))
        _save(step.best, output, output_format, plot)
    except (KeyboardInterrupt, BrokenPipeError):
        try:
            say("interrupted" if fit else "interrupted before the first pass ended; nothing saved")
        finally:  # Standard error may be the pipe that closed.
            if fit:
                _save(fit.best, output, output_format, plot)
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


def _save(fit: pk.Fit, output: str, format: str | None, plot: str | None) -> None:
    fit.grammar.save(output, format)
    if plot is not None:
        pictures.write_picture(plot, pk.curve_svg(fit.log_likelihoods))
    run = f" of run {fit.restart + 1}" if fit.restart else ""
    say(f"saved iteration {fit.iterations}{run} to {output_name(output)}")
