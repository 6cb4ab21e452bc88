"""FASTA. Dot-bracket lines may follow each sequence, as in ViennaRNA's files."""

import re

from pcfgkit.formats.rna_records import checked_residues, record
from pcfgkit.model.rna import Rna

_PAIRED = re.compile(r"[()\[\]{}<>]")
_ENERGY = re.compile(r"(?<=\S)\s+(?P<bracket>[(\[{])?\s*[-+]?\d+(?:\.\d.*|\)?)$")
_NUMBERING = re.compile(r"[\s\d]+")
_REMARK = re.compile(r"[;#]|//|frequency of mfe|(minimum )?free energy|ensemble div|length =")


def fasta_records(lines: list[str], source: str) -> list[Rna]:
    """Before any `>` line, each line is a sequence of its own."""
    found: list[tuple[str, int, list[tuple[int, str]]]] = []
    has_header = follows_energy = False
    for number, line in enumerate(lines, 1):
        if not line or _REMARK.match(line):
            continue
        energy = _ENERGY.search(line)
        if follows_energy and energy and energy["bracket"] in ("[", "{") and line[0] != ">":
            continue  # `RNAfold -p` sums up the ensemble below the structure of least energy.
        follows_energy = bool(energy and energy["bracket"] == "(")
        text = line[: energy.start()] if energy else line
        if line[0] == ">":
            has_header = True
            found.append((line[1:].strip(), number, []))
        elif found and (has_header or not text.strip(".") or _PAIRED.search(text)):
            found[-1][2].append((number, text))
        else:
            found.append((f"sequence{len(found) + 1}", number, [(number, text)]))
    return [rna for each in found for rna in _records(*each, source)]


def _records(name: str, start: int, lines: list[tuple[int, str]], source: str) -> list[Rna]:
    """One per structure. They start at the first pair, or at any lines of dots before it."""
    texts = [text for _, text in lines]
    cut = next((at for at, text in enumerate(texts) if _PAIRED.search(text)), len(texts))
    while cut and not texts[cut - 1].strip("."):
        cut -= 1
    residues = "".join(
        checked_residues(_NUMBERING.sub("", text), source, number) for number, text in lines[:cut]
    )
    structures = [""]
    for text in texts[cut:]:
        if structures[-1] and len(structures[-1]) == len(residues):
            structures.append("")
        structures[-1] += text
    # Dots alone are an alignment's gaps, unless there is one for each base.
    known = [each for each in structures if each.strip(".") or 0 < len(each) == len(residues)]
    return [record(name, residues, each, source, start) for each in known] or [
        record(name, residues, None, source, start)
    ]
