import csv

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pcfgkit.formats.delimited import sheet_lines


@pytest.mark.parametrize("delimiter", ",\t")
@given(row=st.lists(st.text('a,"\n '), min_size=1, max_size=3))
@example(row=["a,b", "c\td"])
@example(row=["a,b"])
@example(row=[""])
def test_a_row_reads_back(delimiter, row):
    assert [*csv.reader(sheet_lines([row], delimiter), delimiter=delimiter)] == [row]


def test_formulas_are_defused_and_numbers_are_not():
    rows = [["=1+1", "a"], ["a", " @b"], ["-1.5", "a-b"]]
    assert [*sheet_lines(rows, ",")] == ["'=1+1,a", "a,' @b", "-1.5,a-b"]
