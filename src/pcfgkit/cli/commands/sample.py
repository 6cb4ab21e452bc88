"""`pcfgkit sample`."""

from __future__ import annotations

from itertools import islice
from typing import Annotated

from typer import Option

import pcfgkit as pk
from pcfgkit.cli import options, report
from pcfgkit.cli.paths import check_paths
from pcfgkit.cli.readers import GrammarReader
from pcfgkit.model.unknown import unspaced


def sample(
    grammar_file: options.GrammarFile,
    number: Annotated[int, Option("--number", "-n", metavar="N", min=0, help="How many.")] = 1,
    trees: Annotated[bool, Option("--trees", help="Print trees instead of sentences.")] = False,
    seed: Annotated[int, Option(metavar="S", min=0, help="Another seed gives other draws.")] = 0,
    max_words: Annotated[
        int | None, Option(metavar="N", min=0, help="Draw again if a sentence is longer.")
    ] = None,
    max_nodes: Annotated[
        int, Option(metavar="N", min=1, help="Draw again if a tree is larger.")
    ] = 100_000,
    known_words: Annotated[
        bool, Option("--known-words", help="Draw no unknown-word class, such as <unk1/a/a/ing>.")
    ] = False,
    output: options.Output = "-",
    json: options.Json = False,
    *,
    grammar_reader: GrammarReader,
) -> None:
    """Draw sentences or trees from a grammar, in proportion to their weights."""
    check_paths(output, grammar=grammar_file)
    grammar = grammar_reader.read(grammar_file)
    drawn = pk.samples(
        grammar, seed=seed, max_words=max_words, max_nodes=max_nodes, known_words=known_words
    )
    report.write_results(output, (_line(tree, trees, json) for tree in islice(drawn, number)))


def _line(tree: pk.Tree, as_tree: bool, json: bool) -> str:
    words = tree.leaves()
    sentence = " ".join(map(unspaced, words))
    if json:
        return report.json_line(sentence=sentence, words=words, tree=str(tree))
    return str(tree) if as_tree else sentence.replace("\n", "\\n")
