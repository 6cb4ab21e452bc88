"""`pcfgkit eval`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import TreebankReader
from pcfgkit.errors import FormatError, UsageError
from pcfgkit.formats.files import source_name


def eval(
    gold_file: Annotated[str, Argument(metavar="GOLD", help="The right trees.")],
    test_file: Annotated[
        str, Argument(metavar="TEST", help="A parser's trees; - is standard input.")
    ] = "-",
    output: options.Output = "-",
    json: options.Json = False,
    max_length: Annotated[
        int | None, Option(metavar="N", min=1, help="Score only sentences of up to N words.")
    ] = None,
    max_words: Annotated[
        int | None, Option(metavar="N", min=1, help="The same, not counting punctuation.")
    ] = None,
    by_label: Annotated[
        bool, Option("--by-label", help="Add the unlabelled recall of each gold label.")
    ] = False,
    evalb: Annotated[bool, Option("--evalb", help="Score as EVALB does with COLLINS.prm.")] = False,
    punctuation: Annotated[
        str | None,
        Option(metavar="TAGS", help="The gold tags to ignore, with spaces between; '' for none."),
    ] = None,
    baseline: Annotated[
        str | None,
        Option(metavar="KIND", help="Score left, right or random trees, in place of TEST."),
    ] = None,
    seed: Annotated[int, Option(metavar="S", help="The seed of the random baseline.")] = 0,
    *,
    treebank_reader: TreebankReader,
) -> None:
    """Score parses against gold trees."""
    if baseline and test_file != "-":
        raise UsageError("--baseline makes its own trees; leave out TEST")
    check_paths(output, gold_file, None if baseline else test_file)
    gold = treebank_reader.read(gold_file)
    if not gold:
        raise FormatError(f"{source_name(gold_file)} has no trees; name the file of gold trees")
    keep_labels = treebank_reader.keep_labels
    test = (
        pk.baseline_trees(
            gold, baseline, seed=seed, punctuation=punctuation, keep_labels=keep_labels
        )
        if baseline
        else pk.read_parses(
            test_file,
            len(gold),
            encoding=treebank_reader.encoding,
            spaced_leaves=treebank_reader.spaced_leaves,
        )
    )
    scores, recalls = pk.evaluate_by_label(
        gold,
        test,
        max_length=max_length,
        max_words=max_words,
        punctuation=punctuation,
        evalb=evalb,
        keep_labels=keep_labels,
    )
    more = {"labels": [each._asdict() for each in recalls]} if by_label else {}
    table = _table(scores, recalls if by_label else [])
    report.write_results(output, [report.json_line(**scores._asdict(), **more)] if json else table)


def _table(scores: pk.Scores, recalls: list[pk.LabelRecall]) -> Iterator[str]:
    for name, value in scores._asdict().items():
        figure = f"{value:.2f}" if isinstance(value, float) else str(value)
        yield f"{name.replace('_', ' ').replace('f1', 'F1'):<22}{figure:>8}"
    for label, spans, recall in recalls:
        yield f"{'recall of ' + label:<22}{recall:>8.2f}  of {spans:,}"
