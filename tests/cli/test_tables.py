"""Every command's tables, as a spreadsheet reads them."""

import csv
from pathlib import Path

import pytest


@pytest.mark.parametrize(("suffix", "delimiter"), [("csv", ","), ("tsv", "\t")])
@pytest.mark.parametrize(
    ("command", "cell"),
    [
        ("score -g f.gr f.txt -o", "'=1,=2"),
        ("counts -g f.gr f.txt -o", "'@S -> '=1,=2'"),
        ("surprisal -g f.gr f.txt -o", "'=1,=2"),
        ("parse -g f.gr f.txt --k-best 2 -o", "(@S =1,=2)"),
        ("chart -g f.gr =1,=2 -o", "'@S"),
        ("fold f.fa --probabilities", "'=1,=2"),
    ],
)
def test_no_cell_starts_a_formula(cli, command, cell, suffix, delimiter):
    Path("f.gr").write_text("0.5\t@S\t=1,=2\n0.5\t@S\tb\n")
    Path("f.txt").write_text("=1,=2\n")
    Path("f.fa").write_text(">=1,=2\nGGGGAAAACCCC\n")
    assert cli(f"{command} out.{suffix}").status == 0
    rows = [*csv.reader(Path(f"out.{suffix}").read_text().splitlines(), delimiter=delimiter)]
    cells = [each for row in rows for each in row]
    assert cell in cells
    assert len({*map(len, rows)}) == 1
    assert not [each for each in cells if each.startswith(("=", "@"))]


def test_scores_stay_numbers(cli):
    out = cli("score -g g.pcfg", stdin="a\n=b\n").out
    assert out == "-0.6931471805599453\ta\n-inf\t'=b\n"
