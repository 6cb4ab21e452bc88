"""FASTA. A dot-bracket line may follow each sequence, as in ViennaRNA's files."""

import re

from pcfgkit.formats.lines import lines_of
from pcfgkit.formats.rna_records import checked_residues, record
from pcfgkit.model.rna import Rna

_PAIRED = re.compile(r"[()\[\]{}<>]")
_ENERGY = re.compile(r"(?<=\S)\s+\(?\s*[-+]?\d[\d.]*\)?$")
_NUMBERING = re.compile(r"[\s\d]+")


def fasta_records(text: str, source: str) -> list[Rna]:
    """Before any `>` line, each line is a sequence of its own."""
    found: list[tuple[str, int, list[tuple[int, str]]]] = []
    has_header = False
    for number, line in enumerate(map(str.strip, lines_of(text)), 1):
        if not line or line[0] in ";#":
            continue
        if line[0] == ">":
            has_header = True
            found.append((line[1:].strip(), number, []))
        elif found and (has_header or not line.strip(".") or _PAIRED.search(line)):
            found[-1][2].append((number, line))
        else:
            found.append((f"sequence{len(found) + 1}", number, [(number, line)]))
    return [_record(*each, source) for each in found]


def _record(name: str, start: int, lines: list[tuple[int, str]], source: str) -> Rna:
    """The structure is the lines from the first pair on, with any lines of dots before them."""
    texts = [_ENERGY.sub("", text) for _, text in lines]
    cut = next((at for at, text in enumerate(texts) if _PAIRED.search(text)), len(texts))
    while cut and not texts[cut - 1].strip("."):
        cut -= 1
    residues = "".join(
        checked_residues(_NUMBERING.sub("", text), source, number) for number, text in lines[:cut]
    )
    structure = "".join(texts[cut:])
    # Dots alone are an alignment's gaps, unless there is one for each base.
    is_known = structure.strip(".") or len(structure) == len(residues)
    return record(name, residues, structure if is_known else None, source, start)
