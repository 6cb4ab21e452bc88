"""The options that say how sentences and trees are written, for every command that reads them."""

from typing import Annotated

from typer import Option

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
