"""BPSEQ and CT, which give each base a row with its number and its partner's."""

import re
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

from pcfgkit.formats.lines import excerpt, line_error
from pcfgkit.formats.rna_records import checked_residues, columns_to_rna
from pcfgkit.model.rna import Pairs, Rna

# No base pairs with itself, so `61 A 61` is a numbered line of FASTA.
ROW = re.compile(
    r"(?P<number>\d{1,9})\s+(?P<base>[^\d\s])\s+(?!(?P=number)$)"
    r"(?:(?P<previous>\d{1,9})\s+\d+\s+)?(?P<partner>-1|\d{1,9})(?(previous)(?:\s.*)?|(?:\s*#.*)?)"
)
_BROKEN_ROW = re.compile(r"\d+\s+\S(\s|$)")
_CT_HEADER = re.compile(
    r"(?i)(\d{1,9})\b\s*(?:(?:energy|dG)\s*=\s*\S+\s*(?:\[initially[^\]]*\])?)?(.*)"
)
_NAME = re.compile(r"(?i)(?:>|#?\s*(?:file)?\s?name\s*:)(.*)")

_Lines = list[tuple[int, str]]


class _Row(NamedTuple):
    line: int
    base: str
    partner: int
    """From 1. It is 0 for an unpaired base, and -1 if nothing is known."""
    previous: str | None
    """Only in CT, where 0 starts a strand."""


def pair_table_records(lines: list[str], source: str) -> list[Rna]:
    """A record for each structure, or for each of its strands."""
    records: list[Rna] = []
    for header, rows in _tables(lines, source):
        name = _name(header, rows, source) or f"sequence{len(records) + 1}"
        starts = [at for at, row in enumerate(rows) if not at or row.previous == "0"]
        for strand, (start, end) in enumerate(pairwise([*starts, len(rows)]), 1):
            title = name if len(starts) == 1 else f"{name} strand {strand}"
            residues = "".join(row.base for row in rows[start:end])
            is_known = any(row.partner >= 0 for row in rows)
            found = _split_knots(_pairs(rows, start, end, source)) if is_known else None
            records.append(columns_to_rna(title, residues, found, rows[start].line))
    return records


def _tables(lines: list[str], source: str) -> list[tuple[_Lines, list[_Row]]]:
    """Each run of rows numbered from 1, with the other lines that come before it."""
    tables: list[tuple[_Lines, list[_Row]]] = []
    others: _Lines = []
    for number, line in enumerate(lines, 1):
        if not (row := ROW.fullmatch(line)):
            others += [(number, line)] if line else []
            continue
        expected = len(tables[-1][1]) + 1 if tables else 1
        if int(row["number"]) == 1:
            tables.append((others, []))
            _check_no_rows(others[:-1] if row["previous"] else others, source)
        elif int(row["number"]) != expected:
            _check_no_rows(others, source)
            problem = f"base {row['number']} is where {expected} should be; number them 1, 2, 3..."
            raise line_error(source, number, problem)
        others = []
        base = checked_residues(row["base"], source, number)
        tables[-1][1].append(_Row(number, base, int(row["partner"]), row["previous"]))
    _check_no_rows(others, source)
    return tables


def _check_no_rows(others: _Lines, source: str) -> None:
    for number, line in others:
        if _BROKEN_ROW.match(line):
            problem = f"{excerpt(line)} is not a row; write it like 1 G 8, or in CT 1 G 0 2 8 1"
            raise line_error(source, number, problem)


def _name(header: _Lines, rows: list[_Row], source: str) -> str:
    if rows[0].previous and header and (match := _CT_HEADER.match(header[-1][1])):
        if int(match[1]) != len(rows):
            problem = f"the header promises {match[1]} bases, but {len(rows)} follow; correct it"
            raise line_error(source, header[-1][0], problem)
        return match[2].strip()
    named = [match[1] for _, line in header if (match := _NAME.match(line))]
    return next((each.strip("#; \t") for each in [*named, *(line for _, line in header)]), "")


def _pairs(rows: list[_Row], start: int, end: int, source: str) -> Pairs:
    """Those of one strand, counted from its start."""
    pairs = []
    for at, row in enumerate(rows[start:end], start):
        other = row.partner - 1
        if not row.partner:
            continue
        if other < 0:
            problem = "has an unknown partner (-1) among known ones; give every partner, or none"
        elif other == at or other >= len(rows) or rows[other].partner != at + 1:
            problem = f"pairs with {row.partner}, which does not pair with it; correct one of them"
        elif not start <= other < end:
            problem = "pairs with another strand, which a grammar cannot do; give single strands"
        else:
            pairs += [(at - start, other - start)] if at < other else []
            continue
        raise line_error(source, row.line, f"base {at + 1} {problem}")
    return tuple(pairs)


def _split_knots(pairs: Pairs) -> tuple[Pairs, Pairs]:
    """The most pairs that nest, and the others, which are the pseudoknots."""
    partner = list(range(max((right for _, right in pairs), default=0) + 1))
    for left, right in pairs:
        partner[left], partner[right] = right, left
    crossing = [(i, j) for i, j in pairs if min(span := partner[i : j + 1]) < i or max(span) > j]
    most_under: dict[tuple[int, int], Pairs] = {}
    whole = -1, len(partner)
    for outer in [*sorted(crossing, key=lambda pair: pair[1]), whole]:
        ends = [outer[0]]
        choices: list[Pairs] = [(outer,)]  # The most that fit up to each of the ends.
        for (left, right), inner in most_under.items():
            before = choices[bisect_left(ends, left) - 1]
            if left > outer[0] and len(before) + len(inner) > len(choices[-1]):
                ends.append(right)
                choices.append(before + inner)
        most_under[outer] = choices[-1]
    knots = set(crossing).difference(most_under[whole])
    return tuple(pair for pair in pairs if pair not in knots), tuple(sorted(knots))
