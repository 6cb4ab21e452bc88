"""`pcfgkit induce`."""

from __future__ import annotations

from typing import Annotated, Any, cast

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options
from pcfgkit.cli.commands.refine import follow
from pcfgkit.cli.console import progress_bar
from pcfgkit.cli.corpus_reader import CorpusReader
from pcfgkit.cli.paths import check_paths
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import source_name


def induce(
    output: options.Output,
    corpus_file: options.CorpusFile = "-",
    seed: Annotated[int, Option(metavar="S", help="The seed of every random choice.")] = 0,
    branching: Annotated[
        str | None,
        Option(metavar="SIDE", help="left as Japanese, or right as English.  [default: judged]"),
    ] = None,
    teacher: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Trees for some of the sentences, as hints. May be repeated."),
    ] = None,
    teacher_weight: Annotated[
        float, Option(metavar="W", help="What a teacher or a bracket adds to a span's log weight.")
    ] = 5.0,
    seconds: Annotated[
        float | None, Option(metavar="N", help="Aim to end within N seconds.")
    ] = None,
    checkpoint: options.CycleCheckpoint = None,
    json: options.Json = False,
    threads: options.Threads = None,
    output_format: options.OutputFormat = None,
    *,
    corpus_reader: CorpusReader,
) -> None:
    """Learn a parser from sentences alone, with their punctuation.

    Ctrl-C or SIGTERM saves the last finished cycle.
    """
    check_paths(
        output,
        corpus_file,
        *teacher or (),
        output_format=output_format,
        checkpoint=checkpoint,
        others={"--json": "-" if json else None},
    )
    encoding = corpus_reader.encoding
    steps = pk.induce_steps(
        corpus_reader.read(corpus_file),
        seed=seed,
        branching=cast(Any, branching),
        teachers=[tree for path in teacher or () for tree in _teacher_trees(path, encoding)],
        teacher_weight=teacher_weight,
        seconds=seconds,
        checkpoint=checkpoint,
        threads=threads,
        progress=progress_bar,
        check=lambda unsplit: unsplit.check_save(output, output_format),
    )
    follow(steps, output, output_format, json)


def _teacher_trees(path: str, encoding: str | None) -> list[pk.Tree]:
    trees = [*pk.read_trees(path, encoding=encoding)]
    if not any(map(pk.Tree.leaves, trees)):
        raise UsageError(
            f"{source_name(path)} has no tree with words; give trees such as (S (N Owls) (V hunt)) "
            "or drop this --teacher"
        )
    return trees
