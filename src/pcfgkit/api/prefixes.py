"""Public names: prefixes, surprisal and samples."""

from pcfgkit.compile.masses import total_mass
from pcfgkit.formats.sheets import Sheet, read_sheet
from pcfgkit.inference.generation import sample, samples
from pcfgkit.inference.incremental import NextWords, Prefix, next_words
from pcfgkit.inference.prefixes import prefix_log_probs
from pcfgkit.inference.surprisal import WordSurprisal, surprisal

__all__ = [
    "NextWords",
    "Prefix",
    "Sheet",
    "WordSurprisal",
    "next_words",
    "prefix_log_probs",
    "read_sheet",
    "sample",
    "samples",
    "surprisal",
    "total_mass",
]
