"""The methods of `Grammar` that read or write a format. `api` attaches them."""

# mypy: disable-error-code="misc"
from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from pcfgkit.formats import dense, grammars, nltk_objects
from pcfgkit.formats.dense import DenseArrays
from pcfgkit.model.grammar import Grammar


class GrammarMethods:
    @staticmethod
    def load(
        path: str | PathLike[str],
        *,
        format: str | None = None,
        start: str | None = None,
        encoding: str | None = None,
        lexicon: str | PathLike[str] | None = None,
    ) -> Grammar:
        """Read a file, gzipped or not. `lexicon` names one that is not beside the rules.

        `format` is "pcfg", "cfg", "lt", "lt-pseudocount-first", "gr", "earleyx", "bitpar",
        "berkeley", "npz" or "dense". By default the suffix and the content tell it.
        """
        return grammars.load(path, format, start, encoding, lexicon)

    @staticmethod
    def from_string(text: str, format: str | None = None, start: str | None = None) -> Grammar:
        """Read the text of a grammar file. By default the content tells the format."""
        return grammars.from_string(text, format, start)

    @staticmethod
    def from_nltk(grammar: Any) -> Grammar:
        """The grammar of an `nltk.PCFG`, or of an `nltk.CFG` with weight 1 on every rule."""
        return nltk_objects.from_nltk(grammar)

    def to_nltk(self: Grammar) -> Any:
        """An `nltk.PCFG` if each parent's weights sum to 1, or else an `nltk.CFG` if all are 1."""
        return nltk_objects.to_nltk(self)

    @staticmethod
    def from_arrays(
        terms: ArrayLike,
        rules: ArrayLike,
        roots: ArrayLike,
        words: Sequence[str] | None = None,
        symbols: Sequence[str] | None = None,
        start: str = "ROOT",
    ) -> Grammar:
        """A rule for each entry that is not 0, in arrays laid out as `DenseArrays` says."""
        return dense.from_arrays(terms, rules, roots, words, symbols, start)

    def to_arrays(self: Grammar) -> DenseArrays:
        """The weights of a grammar in Chomsky normal form as dense arrays."""
        return dense.to_arrays(self)

    def save(self: Grammar, path: str | PathLike[str], format: str | None = None) -> None:
        """Write a file atomically. A format that would lose anything raises `FormatError`."""
        grammars.save(self, path, format)

    def check_save(self: Grammar, path: str | PathLike[str], format: str | None = None) -> None:
        """Raise what `save` would raise for these rules, whatever their weights. Writes nothing."""
        grammars.check_save(self, path, format)

    def to_string(self: Grammar, format: str = "pcfg") -> str:
        """The text that `save` writes."""
        return grammars.to_text(self, format)
