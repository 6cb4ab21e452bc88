import io
import math
from pathlib import Path

import pandas as pd
import pytest

import pcfgkit as pk

GRAMMAR = """
S -> N S [0.5] | '.' [0.5]
N -> 'a' [0.5] | 'b' [0.25] | 'c' [0.25]
"""
LAYOUTS = {
    "item,region,text\n1,1,a b\n1,2,a\n1,3,c.\n2,1,b\n2,2,\n2,3,a a.\n": "",
    "item,region,word\n1,1,a\n1,1,b\n1,2,a\n1,3,c.\n2,1,b\n2,3,a\n2,3,a.\n": "",
    "item,3,1,2\n1,c.,a b,a\n2,a a.,b,\n": "--regions 1,2,3",
    "\ufeffitem; 1 ;2;3\r\n1;a b;a;c.\r\n;;;\r\n2;b;;a a.\r\n": "--regions 1,2,3",
    "item,sentence\n1,a b / a/c.\n2,b//a a.\n": "--region-mark /",
}


@pytest.fixture(autouse=True)
def grammar_file(files):
    Path("p.pcfg").write_text(GRAMMAR)


def table_of(result, separator=","):
    return pd.read_csv(io.StringIO(result.out), sep=separator)


@pytest.mark.parametrize(("text", "options"), LAYOUTS.items())
def test_every_layout_gives_the_same_regions(cli, text, options):
    Path("s.csv").write_bytes(text.encode())
    command = f"surprisal -g p.pcfg s.csv {options} --measures syntactic,next_tag_entropy"
    words, sums = table_of(cli(command)), table_of(cli(command + " --by-region"))
    assert words.region.tolist() == [1, 1, 2, 3, 3, 1, 3, 3, 3]
    assert words.surprisal.tolist() == pytest.approx([2, 3, 2, 4, 0, 3, 2, 3, 0])
    assert sums[["item", "region", "words", "word_count"]].to_numpy().tolist() == [
        [1, 1, "a b", 2],
        [1, 2, "a", 1],
        [1, 3, "c.", 1],
        [2, 1, "b", 1],
        [2, 3, "a a.", 2],
    ]
    assert sums.surprisal.tolist() == pytest.approx([5, 2, 4, 3, 5])
    assert sums.syntactic.tolist() == pytest.approx([2, 1, 2, 1, 3])
    assert sums.next_tag_entropy.tolist() == pytest.approx([1, 1, 0, 1, 0])


def test_marks_in_a_text_file_and_a_word_that_fails(cli):
    command = "surprisal -g p.pcfg --region-mark / --by-region --measures lexical"
    sums = table_of(cli(command, stdin="\na b / zebra a / c .\n"), "\t")
    assert sums.line.tolist() == [2, 2, 2]
    assert sums.surprisal.fillna(-1).tolist() == pytest.approx([5, math.inf, -1])
    assert sums.lexical.fillna(-1).tolist() == pytest.approx([3, -1, -1])
    assert sums.unknown.tolist() == [False, True, False]
    rows = cli(command + " --json", stdin="a b / zebra a / c .\n").rows
    assert [row["unknown"] for row in rows] == [[], ["zebra"], []]


def test_measures_are_added_by_name(cli):
    command = "surprisal -g p.pcfg --measures partial_tree --measures entropy"
    table, rows = (
        table_of(cli(command, stdin="a .\n"), "\t"),
        cli(command + " --json", stdin="a .\n").rows,
    )
    assert table.columns[-3:].tolist() == ["is_end", "partial_tree", "entropy"]
    assert table.partial_tree[0] == rows[0]["partial_tree"] == "(S (N a) (…))"
    assert table.entropy.tolist() == pytest.approx([3.5, 0, 0], abs=1e-12)


def test_regions_in_python():
    sheet = pk.marked_regions(["a b | c ."], "|")
    rows = pk.surprisal(pk.Grammar.from_string(GRAMMAR), sheet.corpus())
    assert [*sheet.regions_for(rows)] == ["1", "1", "2", "2", "2"]
    assert [each["surprisal"] for each in sheet.region_sums(rows)] == pytest.approx([5, 4])
    with pytest.raises(pk.UsageError, match="one sentence per line"):
        pk.marked_regions(pk.Corpus([("a", "|", "."), ("b", ".")], [1, 1]), "|")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("s.csv", "--regions"),
        ("s.csv --regions r1,r3", "no column 'r3'"),
        ("s.csv --regions r1,r2 --column r1", "no other column"),
        ("s.csv --column r1 --region-mark /", "no sentence has the region mark"),
        ("--by-region", "no regions"),
        ("--measures syntax", "choose from syntactic"),
    ],
)
def test_mistakes_name_their_remedy(cli, options, message):
    Path("s.csv").write_text("item,r1,r2\n1,a,b.\n")
    result = cli(f"surprisal -g p.pcfg {options}", stdin="a .\n")
    assert result.status == 2
    assert message in result.err
