"""Public names: partial brackets."""

from pcfgkit.inference.bracketed import BracketedCorpus, bracketed, read_bracketed
from pcfgkit.model.brackets import Bracket
from pcfgkit.treebank.bracketing import treebank_brackets

__all__ = ["Bracket", "BracketedCorpus", "bracketed", "read_bracketed", "treebank_brackets"]
