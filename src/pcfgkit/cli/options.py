"""Arguments and options that several commands share. Paths are strings, as `-` is one."""

from typing import Annotated

from typer import Argument, Option

_FORMATS = (
    "pcfg, cfg, lt, lt-pseudocount-first, gr, earleyx, bitpar, berkeley (read only), npz or dense"
)

CorpusFile = Annotated[
    str, Argument(metavar="CORPUS", help="A sentence per line; - is standard input.")
]
CorpusOrSentence = Annotated[
    list[str] | None,
    Argument(
        metavar="CORPUS",
        help="A file with a sentence per line, or one sentence.  [default: standard input]",
    ),
]
TreebankFiles = Annotated[
    list[str] | None,
    Argument(metavar="TREEBANK...", help="Trees in Penn brackets; - is standard input."),
]
GrammarFile = Annotated[str, Option("--grammar", "-g", metavar="FILE", help="The grammar.")]
Output = Annotated[
    str, Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output.")
]
Format = Annotated[
    str | None, Option(metavar="NAME", help=f"The grammar's format, if not detected: {_FORMATS}.")
]
OutputFormat = Annotated[
    str | None, Option(metavar="NAME", help=f"The output's format, if not its suffix: {_FORMATS}.")
]
Start = Annotated[
    str | None, Option(metavar="SYMBOL", help="The start symbol, in place of the grammar's.")
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of the inputs, such as shift_jis.")
]
GrammarEncoding = Annotated[
    str | None, Option(metavar="NAME", help="The grammar's encoding, if it is not --encoding.")
]
Normalize = Annotated[
    bool, Option("--normalize", help="First scale each parent's weights to sum to 1.")
]
CorpusFormat = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="How sentences are written: words, characters, tagged-words or tagged-tags (from "
        "word/TAG), counts (a count, then words), counts+characters, conllu-words, conllu-tags, "
        "conllu-xpos or lattices.  [default: words, conllu-words or lattices, by the content]",
    ),
]
SpacedLeaves = Annotated[
    bool | None,
    Option(
        "--spaced-leaves/--split-leaves",
        help="Whether (NNP New York) holds one word or two.  [default: one in square brackets]",
    ),
]
KeepLabels = Annotated[
    bool, Option("--keep-labels", help="Keep the trees' labels whole: do not cut NP-SBJ-1 to NP.")
]
EmptySentences = Annotated[
    bool | None,
    Option(
        "--empty-sentences/--skip-blank-lines",
        help="Whether a blank line is the sentence of no words.  [default: skip it, but ask if "
        "the grammar derives that sentence]",
    ),
]
EndToken = Annotated[
    bool, Option("--end-token", help="Count an end token per sentence in the perplexity.")
]
Threads = Annotated[
    int | None, Option(metavar="N", min=1, help="Threads to use.  [default: every usable core]")
]
CycleCheckpoint = Annotated[
    str | None, Option(metavar="DIR", help="Save each cycle here, and resume from it.")
]
Json = Annotated[bool, Option("--json", help="Write JSON Lines.")]
Prune = Annotated[
    float | None,
    Option(metavar="P", help="For a refined grammar, the posterior that a rule on a span needs."),
]
