import csv
import math

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pcfgkit.formats.delimited import row_writer

OUTPUTS = [("x.csv", ","), ("x.TSV.gz", "\t"), ("-", "\t")]


@pytest.mark.parametrize(("path", "delimiter"), OUTPUTS)
@given(row=st.lists(st.text('a,"\n '), min_size=1, max_size=3))
@example(row=["a,b", "c\td"])
@example(row=["a,b"])
@example(row=[""])
def test_a_row_reads_back(path, delimiter, row):
    assert [*csv.reader([row_writer(path)(row)], delimiter=delimiter)] == [row]


@pytest.mark.parametrize(("path", "delimiter"), OUTPUTS)
@given(row=st.lists(st.text('a=@,"\t\n '), min_size=1, max_size=3))
def test_no_cell_reads_back_as_a_formula(path, delimiter, row):
    [cells] = csv.reader([row_writer(path)(row)], delimiter=delimiter)
    assert len(cells) == len(row)
    assert not [cell for cell in map(str.strip, cells) if cell[1:] and cell[0] in "=@"]


def test_formulas_are_defused_and_numbers_are_not():
    rows = [["=1+1", "a"], ["a", " @b"], ["-1.5", "a-b"], [-math.inf, -1e-5], ["-inf+1", "-"]]
    lines = ["'=1+1,a", "a,' @b", "-1.5,a-b", "-inf,-1e-05", "'-inf+1,-"]
    assert [*map(row_writer("-", ","), rows)] == lines


def test_a_quote_within_a_cell_is_left_for_cut():
    assert row_writer("-")([1, 'say "a"']) == '1\tsay "a"'
    assert row_writer("x.tsv")([1, 'say "a"']) == '1\t"say ""a"""'
