"""`pcfgkit refine`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.paths import check_json_apart, check_paths
from pcfgkit.cli.readers import TreebankReader
from pcfgkit.formats.files import output_name


def refine(
    output: options.Output,
    treebank_files: options.TreebankFiles = None,
    cycles: Annotated[
        int | None,
        Option(metavar="N", help="Times to split and merge.  [default: by the treebank's size]"),
    ] = None,
    product: Annotated[
        int, Option(metavar="N", help="Learn N grammars, which parse together.")
    ] = 1,
    seed: Annotated[int, Option(metavar="S", help="The seed of the first grammar's splits.")] = 0,
    heldout: Annotated[
        str | None, Option(metavar="FILE", help="Keep the cycle with the best F1 on these trees.")
    ] = None,
    checkpoint: Annotated[
        str | None, Option(metavar="DIR", help="Save each cycle here, and resume from it.")
    ] = None,
    json: options.Json = False,
    threads: options.Threads = None,
    output_format: options.OutputFormat = None,
    *,
    treebank_reader: TreebankReader,
) -> None:
    """Learn hidden subcategories of a treebank's labels, for the most accurate parses.

    Ctrl-C saves the last finished cycle.
    """
    check_json_apart(output, json)
    paths = treebank_files or ["-"]
    check_paths(output, *paths, heldout)
    steps = pk.refine_steps(
        treebank_reader.read(*paths),
        cycles=cycles,
        product=product,
        seed=seed,
        heldout=None if heldout is None else treebank_reader.read(heldout),
        checkpoint=checkpoint,
        threads=threads,
        progress=progress_bar,
        check=lambda unsplit: unsplit.check_save(output, output_format),
    )
    state = None
    try:
        for state in steps:
            _report(state, json)
    finally:
        if state:
            grammar = state.best.grammar
            grammar.save(output, output_format)
            rules = report.counted(len(grammar.rules), "rule")
            say(f"saved cycle {state.best.cycle}, with {rules}, to {output_name(output)}")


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
    text = f"{state.subcategories:,} subcategories, log likelihood {state.log_likelihood:.1f}"
    if scores:
        text += f"; held-out F1 {scores.f1:.2f}, {scores.parsed:,} of {scores.sentences:,} parsed"
    say(f"cycle {state.cycle}: {text}")
