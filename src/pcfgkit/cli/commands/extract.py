"""`pcfgkit extract`."""

from typing import Annotated

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options
from pcfgkit.cli.console import say
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import TreebankReader
from pcfgkit.cli.report import counted


def extract(
    treebank_files: options.TreebankFiles = None,
    output: options.Output = "-",
    plain: Annotated[
        bool,
        Option("--plain", help="Keep the treebank's own rules, but for the options given below."),
    ] = False,
    vertical: Annotated[
        int | None,
        Option(metavar="V", min=1, help="Labels per symbol: 2 adds the parent's.  [default: 3]"),
    ] = None,
    horizontal: Annotated[
        int | None,
        Option(metavar="H", min=0, help="Binarise, remembering H siblings.  [default: 2]"),
    ] = None,
    unknown_words: Annotated[
        bool | None,
        Option(
            "--unknown-words/--no-unknown-words",
            help="Learn classes for unseen words.  [default: learn them]",
        ),
    ] = None,
    start: options.Start = None,
    output_format: options.OutputFormat = None,
    *,
    treebank_reader: TreebankReader,
) -> None:
    """Make a treebank's grammar by relative frequency, set to parse new text."""
    paths = treebank_files or ["-"]
    check_paths(output, *paths, output_format=output_format)
    trees = treebank_reader.read(*paths)
    grammar = pk.extract(
        trees,
        plain=plain,
        vertical=vertical,
        horizontal=horizontal,
        unknown_words=unknown_words,
        start=start,
        keep_labels=treebank_reader.keep_labels,
    )
    grammar.save(output, output_format)
    say(
        f"{counted(len(trees), 'tree')}: {counted(len(grammar.rules), 'rule')}, "
        f"{counted(len(grammar.nonterminals), 'nonterminal')}, "
        f"{counted(len(grammar.words), 'word')}"
    )
