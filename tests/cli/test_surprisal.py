import io
import math
from pathlib import Path

import pandas as pd
import pytest

SHEET = 'item,condition,sentence\n1,-1,"A, b."\n2,=1+1,b zebra a.\n'


@pytest.fixture(autouse=True)
def punctuated_grammar(files):
    Path("p.pcfg").write_text("S -> 'a' S [0.25] | 'b' S [0.25] | ',' S [0.25] | '.' [0.25]\n")


def test_pandas_reads_the_table(cli):
    result = cli("surprisal -g p.pcfg", stdin='a .\n\na " b\na\n')
    table = pd.read_csv(io.StringIO(result.out), sep="\t")
    assert table.line.tolist() == [1, 1, 1, 3, 3, 3, 3, 4, 4]
    assert table.surprisal.fillna(-1).tolist() == pytest.approx(
        [2, 2, 0, 2, math.inf, -1, -1, 2, math.inf]
    )
    assert table.word[table.unknown].tolist() == ['"']
    assert table.position[table.is_end].tolist() == [3, 4, 2]
    assert "line 3 at '\"', line 4 at its end" in result.err


def test_a_sheet_keeps_its_columns_and_adds_up_each_word(cli):
    Path("s.csv").write_text(SHEET)
    result = cli("surprisal -g p.pcfg s.csv -o out.csv")
    table = pd.read_csv("out.csv")
    assert table.columns[:3].tolist() == ["item", "condition", "sentence"]
    assert table.condition.unique().tolist() == ["-1", "'=1+1"]
    assert table.word[:3].tolist() == ["A,", "b.", "</s>"]
    assert table.surprisal[:5].tolist() == pytest.approx([4, 4, 0, 2, math.inf])
    assert "as unknown: 'zebra'" in result.err
    rows = cli("surprisal -g p.pcfg s.csv --json").rows
    assert [row["unknown"] for row in rows if row["first_impossible"]] == [["zebra"]]
    assert rows[-1]["condition"] == "=1+1"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        "item;condition;sentence;;\n1;-1;A, b.;;\n;;;;\n2;=1+1;b zebra a.\n",
        "Study 1\n\nitem\tcondition\t sentence \n1\t-1\tA, b.\n2\t=1+1\tb zebra a.\n3\tx\t\n",
    ],
)
def test_sheets_as_people_save_them(cli, text):
    tables = []
    for each in SHEET, text:
        assert cli("surprisal -g p.pcfg --column Sentence -o o.csv", stdin=each).status == 0
        tables.append(pd.read_csv("o.csv").drop(columns="line"))
    assert tables[0].equals(tables[1])


def test_quotes_typed_in_a_tsv_and_clashing_names_survive(cli):
    Path("s.tsv").write_text('word\ttext\n7\t"a" b\n')
    first = cli("surprisal -g p.pcfg s.tsv --json").rows[0]
    assert (first["word"], first["pcfgkit_word"], first["text"]) == ("7", '"a"', '"a" b')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,words\n1,a\n", "--column"),
        ("item,text\n1,a, b\n", "line 2: 3 cells"),
        ('item,text\n1,a\n2,"a\n3,b\n', "line 3"),
    ],
)
def test_bad_sheets_name_the_cause(cli, text, message):
    Path("s.csv").write_text(text)
    result = cli("surprisal -g p.pcfg s.csv")
    assert result.status == 2
    assert message in result.err


def test_sample_prints_the_same_draws_in_each_form(cli):
    rows = cli("sample -g g.pcfg -n 20 --seed 3 --json").rows
    assert len(rows) == 20
    for option, key in ("", "sentence"), ("--trees", "tree"):
        lines = cli(f"sample -g g.pcfg -n 20 --seed 3 {option}").out.splitlines()
        assert lines == [row[key] for row in rows]


def test_samples_with_spaces_and_classes_read_back(cli):
    Path("u.pcfg").write_text("S -> 'New York' [0.25] | '<unk1>' [0.75]")
    drawn = cli("sample -g u.pcfg -n 9 --known-words").out
    rows = cli("surprisal -g u.pcfg --json", stdin=drawn).rows
    assert [(row["surprisal"], row["unknown"]) for row in rows] == [(2, []), (0, [])] * 9


@pytest.mark.parametrize("flag", ["--raw", "--tokenized", "--group-by item"])
def test_regions_are_read_in_context_and_keep_their_rows(cli, flag):
    Path("n.pcfg").write_text("S -> 'a' 'a' 'a' 'b' [0.75] | 'a' 'a' 'a' 'c' [0.25]")
    Path("s.csv").write_text("item,region,text\n1,1,a a\n1,4,c\n1,2,\n1,3,a\n1,5,\n")
    result = cli(f"surprisal -g n.pcfg s.csv --json {flag}")
    assert [row["region"] for row in result.rows] == ["1", "1", "3", "4", "4"]
    assert [row["surprisal"] for row in result.rows] == pytest.approx([0, 0, 0, 2, 0])
    assert "joined 5 rows into 1 sentence" in result.err
    assert "joined" not in cli("surprisal -g n.pcfg s.csv --group-by none").err
