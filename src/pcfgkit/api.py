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
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.rule import Rule, Symbol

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
    "UsageError",
]
