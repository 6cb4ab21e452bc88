"""An RNA sequence with its secondary structure."""

from typing import NamedTuple

Pairs = tuple[tuple[int, int], ...]
"""Places (i, j) of paired bases, from 0, with i < j, in order of i."""

BASES_OF = {
    **{base: base for base in "ACGU"},
    **{"R": "AG", "Y": "CU", "S": "CG", "W": "AU", "K": "GU", "M": "AC"},
    **{"B": "CGU", "D": "AGU", "H": "ACU", "V": "ACG", "N": "ACGU"},
}
"""The bases that each IUPAC code stands for."""

_SYNONYMS = str.maketrans("TXI", "UNA")


def codes_of(letters: str) -> str:
    """The letters in upper case, with U for T, N for X and, as in Easel, A for inosine."""
    return letters.upper().translate(_SYNONYMS)


class Rna(NamedTuple):
    name: str
    sequence: str
    """As written, without gaps."""
    pairs: Pairs | None = None
    """The nested pairs, or None if no structure is known."""
    pseudoknots: Pairs = ()
    line: int = 0


def dot_bracket(pairs: Pairs, length: int) -> str:
    marks = ["."] * length
    for left, right in pairs:
        marks[left], marks[right] = "(", ")"
    return "".join(marks)
