"""The public names. Use them as `pcfgkit.<name>`."""

from pcfgkit.errors import (
    DivergenceError,
    FileError,
    FormatError,
    GrammarError,
    LimitError,
    NoParseError,
    PcfgError,
    UsageError,
)
from pcfgkit.formats.penn import read_trees
from pcfgkit.formats.sentences import read_corpus
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rule import Rule, Symbol
from pcfgkit.model.tree import Tree
from pcfgkit.treebank.clean import clean_tree
from pcfgkit.treebank.extract import extract

__all__ = [
    "Corpus",
    "DivergenceError",
    "FileError",
    "FormatError",
    "Grammar",
    "GrammarError",
    "LimitError",
    "NoParseError",
    "PcfgError",
    "Rule",
    "Symbol",
    "Tree",
    "UsageError",
    "clean_tree",
    "extract",
    "read_corpus",
    "read_trees",
]
