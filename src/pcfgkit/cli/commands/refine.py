"""`pcfgkit refine`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import TreebankReader
from pcfgkit.cli.signals import despite_interrupt
from pcfgkit.formats.files import output_name


def refine(
    output: options.Output,
    treebank_files: options.TreebankFiles = None,
    cycles: Annotated[
        int | None,
        Option(metavar="N", help="Times to split and merge.  [default: what suits the trees]"),
    ] = None,
    product: Annotated[
        int, Option(metavar="N", help="Learn N grammars, which parse together.")
    ] = 1,
    seed: Annotated[int, Option(metavar="S", help="The seed of the first grammar's splits.")] = 0,
    heldout: Annotated[
        str | None, Option(metavar="FILE", help="Keep the cycle with the best F1 on these trees.")
    ] = None,
    checkpoint: options.CycleCheckpoint = None,
    json: options.Json = False,
    threads: options.Threads = None,
    output_format: options.OutputFormat = None,
    *,
    treebank_reader: TreebankReader,
) -> None:
    """Learn hidden subcategories of a treebank's labels, for the most accurate parses.

    Ctrl-C or SIGTERM saves the last finished cycle.
    """
    paths = treebank_files or ["-"]
    check_paths(
        output,
        *paths,
        heldout,
        output_format=output_format,
        checkpoint=checkpoint,
        others={"--json": "-" if json else None},
    )
    steps = pk.refine_steps(
        treebank_reader.read(*paths),
        cycles=cycles,
        product=product,
        seed=seed,
        heldout=None if heldout is None else treebank_reader.read(heldout),
        keep_labels=treebank_reader.keep_labels,
        checkpoint=checkpoint,
        threads=threads,
        progress=progress_bar,
        check=lambda unsplit: unsplit.check_save(output, output_format),
    )
    follow(steps, output, output_format, json)


def follow(steps: Iterator[pk.Refinement], output: str, format: str | None, json: bool) -> None:
    """Report each cycle, and save the best finished one however the run ends."""
    state = None
    try:
        for state in steps:
            _report(state, json)
    finally:
        if state:
            despite_interrupt(partial(_save, state.best, output, format))


def _save(state: pk.Refinement, output: str, format: str | None) -> None:
    state.grammar.save(output, format)
    rules = report.counted(len(state.grammar.rules), "rule")
    say(f"saved cycle {state.cycle}, with {rules}, to {output_name(output)}")


def _report(state: pk.Refinement, json: bool) -> None:
    scores = state.heldout
    if json:
        row = report.json_line(
            cycle=state.cycle,
            subcategories=state.subcategories,
            log_likelihood=state.log_likelihood,
            heldout=scores and scores._asdict(),
        )
        report.write_results("-", [row])
        return
    siblings, (phrases, tags), cycles = state.estimator.recipe
    if cycles and state.cycle == 1:
        say(
            f"held-out trees chose {report.counted(cycles, 'cycle')}, {siblings} remembered "
            f"siblings, and smoothing of {phrases} for phrases and {tags} for tags"
        )
    text = f"{state.subcategories:,} subcategories, log likelihood {state.log_likelihood:.1f}"
    if scores:
        text += f"; held-out F1 {scores.f1:.2f}, {scores.parsed:,} of {scores.sentences:,} parsed"
    say(f"cycle {state.cycle}: {text}")
