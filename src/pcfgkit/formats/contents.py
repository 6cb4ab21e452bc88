"""Telling a grammar, a treebank and a corpus apart."""

from typing import Literal

from pcfgkit.formats import conllu, npz, penn
from pcfgkit.formats.files import FilePath, source_name, text_of
from pcfgkit.formats.lines import lines_of

_SAMPLE_SIZE = 100_000


def contents_of(
    data: bytes, path: FilePath, encoding: str | None
) -> Literal["grammar", "treebank", "corpus"]:
    """What `read_bytes(path)` gave. Only CoNLL-U can be known for a corpus."""
    if data.startswith(npz.MAGIC):
        return "grammar"
    sample = text_of(data, source_name(path), encoding)[:_SAMPLE_SIZE]
    if penn.looks_like_trees(sample):
        return "treebank"
    return "corpus" if conllu.looks_like_conllu(lines_of(sample)) else "grammar"
