"""`pcfgkit fold`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.formats.delimited import row_writer


def fold(
    sequence_file: Annotated[
        str, Argument(metavar="FASTA", help="FASTA, Stockholm, BPSEQ or CT; - is standard input.")
    ] = "-",
    grammar_file: options.GrammarFile = "g6",
    output: options.Output = "-",
    gamma: Annotated[
        float, Option(metavar="G", min=0, help="The worth of a paired base; more gives more pairs.")
    ] = 2.0,
    probabilities: Annotated[
        str | None, Option(metavar="FILE", help="Write a table of pair probabilities here.")
    ] = None,
    cutoff: Annotated[
        float, Option(metavar="P", min=0, max=1, help="The least pair probability to write.")
    ] = 1e-3,
    pseudoknots: Annotated[
        bool, Option("--pseudoknots", help="Score against the references' pseudoknots too.")
    ] = False,
    json: options.Json = False,
    threads: options.Threads = None,
    *,
    grammar_reader: GrammarReader,
) -> None:
    """Fold RNA by maximum expected accuracy, and score it against any structures in the file."""
    others = {"--probabilities": probabilities}
    check_paths(output, sequence_file, grammar=grammar_file, others=others)
    grammar = grammar_reader.read(grammar_file)
    records = pk.read_rna(sequence_file, encoding=grammar_reader.encoding)
    folds = pk.fold(
        grammar, records, gamma=gamma, cutoff=cutoff, threads=threads, progress=progress_bar
    )
    both = list(zip(records, folds, strict=True))
    report.write_results(
        output, (line for each in both for line in _lines(*each, json, pseudoknots))
    )
    if probabilities:
        rows = (
            (record.name.expandtabs(1), i, j, f"{chance:.6g}")
            for record, found in both
            for i, j, chance in _chances(found)
        )
        table = [("name", "i", "j", "probability"), *rows]
        report.write_results(probabilities, map(row_writer(probabilities, "\t"), table))
    report.say_unparsed([record.line for record, found in both if found is None])
    scores = pk.pair_scores(records, folds, pseudoknots=pseudoknots)
    if scores.sequences:
        say(
            f"sensitivity {scores.sensitivity:.2f}%, PPV {scores.ppv:.2f}%, F1 {scores.f1:.2f}% "
            f"on {report.counted(scores.sequences, 'sequence')} with a reference"
        )


def _chances(found: pk.Fold | None) -> list[tuple[int, int, float]]:
    """Bases count from 1, as they do in other RNA programs."""
    if found is None:
        return []
    left, right = (found.candidates.T + 1).tolist()
    return list(zip(left, right, found.probabilities.tolist(), strict=True))


def _lines(record: pk.Rna, found: pk.Fold | None, json: bool, pseudoknots: bool) -> Iterator[str]:
    if not json:
        yield from (f">{record.name}", record.sequence, *([found.structure] if found else []))
        return
    scores = pk.pair_scores([record], [found], pseudoknots=pseudoknots)
    yield report.json_line(
        line=record.line,
        name=record.name,
        sequence=record.sequence,
        structure=found.structure if found else None,
        pair_probabilities=_chances(found),
        **(scores._asdict() if scores.sequences else {}),
    )
