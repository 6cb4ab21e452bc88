"""Plain corpora: a sentence per line, with words separated by ASCII whitespace."""

import sys

from pcfgkit.formats.files import FilePath, read_text
from pcfgkit.formats.lines import lines_of
from pcfgkit.model.corpus import Corpus, words_of


def read_corpus(
    path: FilePath, *, encoding: str | None = None, empty_sentences: bool = False
) -> Corpus:
    """A file's sentences, with their line numbers. The path `-` is standard input.

    A blank line is skipped, or with `empty_sentences` is the sentence of no words.
    """
    sentences = {
        number: tuple(map(sys.intern, words))  # Each distinct word is stored once.
        for number, words in enumerate(map(words_of, lines_of(read_text(path, encoding))), 1)
        if words or empty_sentences
    }
    return Corpus(tuple(sentences.values()), tuple(sentences))
