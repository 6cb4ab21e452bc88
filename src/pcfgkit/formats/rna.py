"""Reading a file of RNA in whichever format it is."""

import re

from pcfgkit.formats.fasta import fasta_records
from pcfgkit.formats.files import FilePath, read_text, source_name
from pcfgkit.formats.lines import lines_of
from pcfgkit.formats.pair_tables import ROW, pair_table_records
from pcfgkit.formats.stockholm import stockholm_records
from pcfgkit.model.rna import Rna

_STOCKHOLM = re.compile(r"# STOCKHOLM|#=G[FCSR]\s|//$")


def read_rna(path: FilePath, *, encoding: str | None = None) -> list[Rna]:
    """The sequences of a FASTA, Stockholm, BPSEQ or CT file, whichever it is."""
    # Files that were joined with `cat` have a byte order mark each.
    lines = [line.removeprefix("\ufeff").strip() for line in lines_of(read_text(path, encoding))]
    if any(map(ROW.fullmatch, lines)):
        return pair_table_records(lines, source_name(path))
    first = next((line for line in lines if line[:1] == ">" or _STOCKHOLM.match(line)), ">")
    return (fasta_records if first[0] == ">" else stockholm_records)(lines, source_name(path))
