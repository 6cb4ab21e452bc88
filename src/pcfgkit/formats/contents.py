"""Telling a grammar, a treebank and a corpus apart."""

from typing import Literal

from pcfgkit.errors import FormatError
from pcfgkit.formats import conllu, npz, penn
from pcfgkit.formats.bitpar import LEXICON_SUFFIXES, lexicon_beside
from pcfgkit.formats.detection import (
    format_of_text,
    looks_like_grammar,
    refuse_java,
    refuse_scored_trees,
)
from pcfgkit.formats.files import FilePath, source_name, suffix_of, text_of
from pcfgkit.formats.grammars import FORMAT_OF_SUFFIX
from pcfgkit.formats.lines import lines_of

_SAMPLE_SIZE = 100_000


def contents_of(
    data: bytes, path: FilePath, encoding: str | None
) -> Literal["grammar", "treebank", "corpus"]:
    """What `read_bytes(path)` gave. Only CoNLL-U can be known for a corpus."""
    if data.startswith(npz.MAGIC):
        return "grammar"
    refuse_java(data, source_name(path))
    sample = text_of(data, source_name(path), encoding)[:_SAMPLE_SIZE]
    refuse_scored_trees(sample, source_name(path))
    if penn.looks_like_trees(sample):
        return "treebank"
    if conllu.looks_like_conllu(lines_of(sample)):
        return "corpus"
    is_named = suffix_of(path) in (*FORMAT_OF_SUFFIX, *LEXICON_SUFFIXES) or lexicon_beside(path)
    # A number and some words may be a rule of `.gr`, a counted sentence or a numbered tree.
    if is_named or looks_like_grammar(sample) or format_of_text(sample) not in (None, "gr"):
        return "grammar"
    raise FormatError(
        f"{source_name(path)} is not clearly a grammar, a treebank or CoNLL-U; name a grammar's "
        "format with --format or a corpus's with --corpus-format, or remove what is outside trees"
    )
