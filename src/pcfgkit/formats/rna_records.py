"""What the RNA formats share: residues, gaps, and structures in WUSS or dot-bracket form."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from string import ascii_lowercase, ascii_uppercase

from pcfgkit.formats.lines import excerpt, line_error
from pcfgkit.model.rna import BASES_OF, Pairs, Rna

_GAPS = ".-_~*"
_UNPAIRED = ".,:_-~"
_OPENER = dict(zip(")>]}" + ascii_lowercase, "(<[{" + ascii_uppercase, strict=True))
_LETTERS = "".join(BASES_OF) + "TXI"
_NOT_A_RESIDUE = re.compile(f"[^{_LETTERS}{_LETTERS.lower()}{re.escape(_GAPS)}]")


def checked_residues(text: str, source: str, line: int) -> str:
    if wrong := _NOT_A_RESIDUE.search(text):
        problem = f"{wrong[0]!r} in {excerpt(text)} is not a base; use A, C, G, U, T or IUPAC codes"
        raise line_error(source, line, problem)
    return text


def record(name: str, residues: str, structure: str | None, source: str, line: int) -> Rna:
    if structure is None:
        return columns_to_rna(name, residues, None, line)
    try:
        if len(structure) != len(residues):
            raise ValueError(f"has {len(structure):,} columns, not {len(residues):,}")
        found = _pairs_of(structure)
    except ValueError as error:
        problem = f"the structure of {excerpt(name)} {error}; correct it"
        raise line_error(source, line, problem) from None
    return columns_to_rna(name, residues, found, line)


def columns_to_rna(name: str, residues: str, found: tuple[Pairs, Pairs] | None, line: int) -> Rna:
    """A sequence without its gaps. A base whose partner is a gap is unpaired."""
    is_base = [each not in _GAPS for each in residues]
    sequence = "".join(each for each in residues if each not in _GAPS)
    if found is None:
        return Rna(name, sequence, line=line)
    place = list(accumulate(is_base, initial=0))
    pairs, knots = (
        tuple((place[i], place[j]) for i, j in each if is_base[i] and is_base[j]) for each in found
    )
    return Rna(name, sequence, pairs, knots, line)


def _pairs_of(structure: str) -> tuple[Pairs, Pairs]:
    """The nested pairs and the pseudoknots: letters, and any kind of bracket that crosses."""
    unclosed: dict[str, list[int]] = {opener: [] for opener in _OPENER.values()}
    found = defaultdict(list)
    for at, mark in enumerate(structure):
        if mark in unclosed:
            unclosed[mark].append(at)
        elif mark in _OPENER:
            if not unclosed[_OPENER[mark]]:
                raise ValueError(f"has a {mark!r} in column {at + 1} that closes nothing")
            found[_OPENER[mark]].append((unclosed[_OPENER[mark]].pop(), at))
        elif mark not in _UNPAIRED:
            raise ValueError(f"has {mark!r} in column {at + 1}, which is not a pair or a dot")
    for mark, places in unclosed.items():
        if places:
            raise ValueError(f"never closes the {mark!r} in column {places[-1] + 1}")
    pairs: list[tuple[int, int]] = []
    for kind in "(<[{":
        if kind in found and nest(both := sorted(pairs + found[kind])):
            pairs = both
            del found[kind]
    return tuple(pairs), tuple(sorted(pair for each in found.values() for pair in each))


def nest(pairs: Iterable[tuple[int, int]]) -> bool:
    """Whether no two of these sorted pairs cross."""
    around: list[int] = []
    for left, right in pairs:
        while around and around[-1] < left:
            around.pop()
        if around and around[-1] < right:
            return False
        around.append(right)
    return True
