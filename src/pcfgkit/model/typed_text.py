"""From text as people type it to a grammar's sentences."""

import re
from collections.abc import Callable

from pcfgkit.errors import UsageError
from pcfgkit.model.corpus import words_of
from pcfgkit.model.derived import per_table
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.segmentation import segmenter_of
from pcfgkit.model.table import RuleTable
from pcfgkit.model.tokenizer import Tokenizer
from pcfgkit.model.unknown import ANY_WORD

# In text that is tokenised already, a mark between spaces, unless a closing mark follows.
_AFTER_LONE_STOP = re.compile(r"""(?<=\s[.!?])\s+(?![\s.!?'"”’)\]]|-RRB-)""")
# With no grammar to follow, marks and English clitics come off and case is kept.
_ANY_VOCABULARY = frozenset([".", "I", "'s", ANY_WORD])


def sentences_of(line: str) -> list[str]:
    import sentencex  # Not at the top, as few runs need it.

    pieces = (
        piece for each in sentencex.segment("en", line) for piece in _AFTER_LONE_STOP.split(each)
    )
    return [piece for piece in map(str.strip, pieces) if piece]


@per_table
def tokenizer_of(table: RuleTable) -> Tokenizer:
    return Tokenizer(table.word_index)


def cutter(grammar: Grammar | None, raw: bool, unspaced: bool) -> Callable[[str], tuple[str, ...]]:
    """What turns one sentence's text into its words, or into the lattice of all its cuts."""
    if unspaced and grammar is None:
        raise UsageError(
            "--unspaced cuts text into a grammar's words; give -g, or make each character a word "
            "with --corpus-format characters"
        )
    tokenizer = Tokenizer(_ANY_VOCABULARY) if grammar is None else tokenizer_of(grammar.table)

    def tokens(text: str) -> tuple[str, ...]:
        return tuple(token for word in tokenizer.split(text) for token in word.tokens)

    if grammar is None or not unspaced:
        return tokens if raw else words_of
    lattice = segmenter_of(grammar).lattice
    return (lambda text: lattice(" ".join(tokens(text)))) if raw else lattice


@takes_grammar
def tokenize(
    grammar: Grammar, text: str, *, split_sentences: bool = True, unspaced: bool = False
) -> list[tuple[str, ...]]:
    """Typed text as sentences of the grammar's tokens. A line break always ends a sentence.

    With `unspaced`, each sentence is a `Lattice` of the ways to cut it into words.
    """
    if not isinstance(text, str):
        raise UsageError(f"expected text but got {text!r:.80}; pass one string, with line breaks")
    cut, lines = cutter(grammar, not unspaced, unspaced), re.split("[\r\n]", text)
    texts = [each for line in lines for each in sentences_of(line)] if split_sentences else lines
    return [words for words in map(cut, texts) if words]
