"""`pcfgkit train`."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from itertools import chain
from typing import Annotated

from typer import Context, Option

import pcfgkit as pk
from pcfgkit.cli import options, pictures, train_report
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths, is_same_file
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.cli.scheduler import Scheduler, connected
from pcfgkit.cli.signals import despite_interrupt
from pcfgkit.cli.train_options import MethodOptions
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import output_name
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
    unknown_words: Annotated[
        bool | None,
        Option(
            "--unknown-words/--no-unknown-words",
            help="Add classes for unseen words to the result.  [default: with --nonterminals]",
        ),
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
    corpus_reader: CorpusReader,
    grammar_reader: GrammarReader,
) -> None:
    """Re-estimate a grammar's weights from sentences by EM.

    Ctrl-C or SIGTERM saves the last finished iteration.
    """
    settings = Settings(**asdict(method))
    _check_one_start(grammar_file, nonterminals, preterminals, grammar_reader.start)
    if plot is not None and pictures.picture_suffix(plot, ".svg") is None:
        raise UsageError(f"--plot draws SVG; use a name that ends in .svg, not {plot}")
    check_paths(
        output,
        corpus_file,
        heldout,
        grammar=grammar_file,
        may_replace_grammar=True,
        output_format=output_format,
        checkpoint=checkpoint,
        others={"--plot": plot, "--json": "-" if json else None},
    )
    # A run resumes only from the grammar that it started with.
    keeps_start = checkpoint is not None and grammar_file and is_same_file(grammar_file, output)
    client = context.with_resource(connected(scheduler))
    given = None if grammar_file is None else grammar_reader.read(grammar_file)
    corpus = corpus_reader.read(corpus_file, given)
    heldout_corpus = None if heldout is None else corpus_reader.read(heldout, given)
    if given is not None:
        grammar = given
    elif nonterminals is not None:
        from pcfgkit.model.lattice import every_word  # Not at the top: it imports NumPy.

        words = dict.fromkeys(every_word(chain(corpus, heldout_corpus or ())))
        grammar = pk.random_grammar([tuple(words)], nonterminals, preterminals, seed=settings.seed)

    def finished(trained: pk.Grammar) -> pk.Grammar:
        has_classes = given is None if unknown_words is None else unknown_words
        return pk.with_unknown_words(trained, corpus) if has_classes else trained

    def save(fit: pk.Fit) -> None:
        finished(fit.grammar).save(output, output_format)
        _draw(fit, plot)
        run = f" of run {fit.restart + 1}" if fit.restart else ""
        say(f"saved iteration {fit.iterations}{run} to {output_name(output)}")

    # A random start always takes classes; another grammar may refuse them.
    (grammar if given is None else finished(given)).check_save(output, output_format)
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
    except (KeyboardInterrupt, OSError):
        with suppress(OSError):  # Standard error may be what failed.
            say("interrupted" if fit else "interrupted before the first pass ended; nothing saved")
        if fit and keeps_start:
            _draw(fit.best, plot)
            say(f"left {output} as it was; the same command resumes from {checkpoint}")
        elif fit:
            save(fit.best)
        raise
    despite_interrupt(lambda: save(step.best))


def _check_one_start(
    grammar_file: str | None, nonterminals: int | None, preterminals: int | None, start: str | None
) -> None:
    if (grammar_file is None) == (nonterminals is None):
        raise UsageError("give exactly one of -g FILE (a grammar) and --nonterminals N (random)")
    if preterminals is not None and nonterminals is None:
        raise UsageError("--preterminals sizes a random grammar; drop it, or use --nonterminals")
    if start is not None and grammar_file is None:
        raise UsageError("--start names a symbol of a grammar file; drop it, or use -g")


def _draw(fit: pk.Fit, plot: str | None) -> None:
    if plot is not None:
        pictures.write_picture(plot, pk.curve_svg(fit.log_likelihoods))
