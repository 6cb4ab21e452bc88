"""The options that say how sentences and trees are written, for every command that reads them."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

import pcfgkit as pk

CorpusFormat = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="How sentences are written: words, characters, tagged-words or tagged-tags (from "
        "word/TAG), counts (a count, then words), counts+characters, conllu-words, conllu-tags "
        "or conllu-xpos.  [default: words, from lines or CoNLL-U]",
    ),
]
SpacedLeaves = Annotated[
    bool | None,
    Option(
        "--spaced-leaves/--split-leaves",
        help="Whether (NNP New York) holds one word or two.  [default: one in square brackets]",
    ),
]
TreebankFiles = Annotated[
    list[str] | None,
    Argument(metavar="TREEBANK...", help="Trees in Penn brackets; - is standard input."),
]


def read_treebanks(
    paths: list[str], encoding: str | None, spaced_leaves: bool | None
) -> "list[pk.Tree]":
    read = partial(pk.read_trees, encoding=encoding, spaced_leaves=spaced_leaves)
    return [tree for path in paths for tree in read(path)]
