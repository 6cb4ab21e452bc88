"""`pcfgkit extract`."""

from typing import Annotated

from typer import Argument

import pcfgkit as pk
from pcfgkit.cli import options
from pcfgkit.cli.console import say
from pcfgkit.cli.inputs import check_paths
from pcfgkit.cli.report import counted


def extract(
    treebank_file: Annotated[
        str, Argument(metavar="TREEBANK", help="Trees in Penn brackets; - is standard input.")
    ] = "-",
    output: options.Output = "-",
    start: options.Start = None,
    output_format: options.OutputFormat = None,
    encoding: options.Encoding = None,
) -> None:
    """Make a treebank's grammar by relative frequency."""
    check_paths(output, treebank_file)
    trees = pk.read_trees(treebank_file, encoding=encoding)
    grammar = pk.extract(trees)
    if start is not None:
        grammar = grammar.with_start(start)
    grammar.save(output, output_format)
    say(
        f"{counted(len(trees), 'tree')}: {counted(len(grammar.rules), 'rule')}, "
        f"{counted(len(grammar.nonterminals), 'nonterminal')}, "
        f"{counted(len(grammar.words), 'word')}"
    )
