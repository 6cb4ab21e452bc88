"""Stockholm alignments, with a structure per sequence (`#=GR name SS`) or one for all."""

from collections import defaultdict

from pcfgkit.formats.lines import excerpt, line_error
from pcfgkit.formats.rna_records import checked_residues, record
from pcfgkit.model.rna import Rna


def stockholm_records(lines: list[str], source: str) -> list[Rna]:
    records: list[Rna] = []
    residues: dict[str, list[str]] = defaultdict(list)
    structures: dict[str | None, list[str]] = defaultdict(list)  # None holds the consensus.
    starts: dict[str, int] = {}
    block: set[str] = set()
    for number, line in enumerate([*lines, "//"], 1):
        match ["//"] if line.startswith(("//", "# STOCKHOLM")) else line.split():
            case ["//"]:
                for name in structures.keys() - residues.keys() - {None}:
                    problem = f"{name!r} has a structure but no sequence; correct the name"
                    raise line_error(source, number, problem)
                for name, parts in residues.items():
                    structure = "".join(structures.get(name) or structures[None]) or None
                    records.append(record(name, "".join(parts), structure, source, starts[name]))
                for each in residues, structures, starts, block:
                    each.clear()
            case ["#=GR", name, "SS", *marks]:
                structures[name] += marks
            case ["#=GC", "SS_cons", *marks]:
                structures[None] += marks
            case []:
                block.clear()
            case [first, *_] if first[0] == "#":
                pass
            case [name, _] if name in block:
                problem = (
                    f"{name!r} is in this block twice; rename one, or put a blank line between"
                )
                raise line_error(source, number, problem)
            case [name, letters]:
                block.add(name)
                starts.setdefault(name, number)
                residues[name].append(checked_residues(letters, source, number))
            case _:
                problem = f"{excerpt(line)} is not Stockholm; write a name, a space and its bases"
                raise line_error(source, number, problem)
    return records
