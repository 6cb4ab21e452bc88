"""Sheets whose rows hold sentences, regions or words. A | stands for a line break."""

import gzip

import pytest

import pcfgkit as pk

BOTH = ["the owls hunt", "the bats hunt"]


@pytest.fixture
def read(tmp_path):
    def sheet(text, name="s.csv", **options):
        data = text.replace("|", "\n").encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return pk.read_sheet(tmp_path / name, **options)

    return sheet


def sentences(sheet):
    return [" ".join(words) for words in sheet.corpus()]


@pytest.mark.parametrize(
    "text",
    [
        "item,region,text|1,1,the owls|1,2,hunt|2,1,the bats|2,2,hunt",
        "item,region,sentence|1,1,the owls|1,2,hunt|2,1,the bats|2,2,hunt",
        "item_number,condition_name,region_number,region_name,content|1,a,1,np,the owls|1,a,2,gap,"
        "|1,a,3,v,hunt|1,b,1,np,the bats|1,b,2,gap,|1,b,3,v,hunt",
        "Item,Cond,Region,Text|1,a,1,the owls|1,b,1,the bats|1,b,10,hunt|1,a,2,hunt",
        "item,ambiguity,region,text|1,y,1,the owls|1,y,2,hunt|1,n,1,the bats|1,n,2,hunt",
        "item,cond,roi,text|1,a,subject,the owls|,,verb,hunt|,b,subject,the bats|,,verb,hunt",
        "region,text|1,the owls|2,hunt|1,the bats|2,hunt",
        "word,zone,item|the,1,1|hunt,3,1|owls,2,1|the,1,2|bats,2,2|hunt,3,2",
        "item,word,rt|1,the,1|1,owls,2|1,hunt,3|2,the,4|2,bats,5|2,hunt,6",
        "item,region,word|1,1,the|1,1,owls|1,2,hunt|2,1,the|2,1,bats|2,2,hunt",
        "sentence,word|1,the|1,owls|1,hunt|2,the|2,bats|2,hunt",
        "Text_ID,Word_Number,Sentence_Number,Word|1,1,1,the|1,2,1,owls|1,3,1,hunt"
        "|1,4,2,the|1,5,2,bats|1,6,2,hunt",
        "Type,Item number,Word number,Word|a,1,1,the|a,1,2,owls|a,1,3,hunt"
        "|b,1,1,the|b,1,2,bats|b,1,3,hunt",
        # Whole sentences.
        "item,condition,sentence|1,a,the owls hunt|1,b,the bats hunt",
        "item,type,text|1,a,the owls hunt|1,b,the bats hunt",
        "item,region,text|1,2,the owls hunt|1,2,the bats hunt",
        "item,condition,region,text|1,a,2,the owls hunt|1,b,3,the bats hunt",
        "item,position,sentence|1,1,the owls hunt|1,2,the bats hunt",
        "item,position,text|1,early,the owls hunt|1,late,the bats hunt",
        "position,text|1,the owls hunt|2,the bats hunt",
        # Titles, and cells that could be taken for a header.
        "Stimuli,|item,sentence|1,the owls hunt|2,the bats hunt",
        "Stimuli,second draft||item,sentence|1,the owls hunt|2,the bats hunt",
        "Stimuli|sentence|the owls hunt|the bats hunt",
        "n,kind,sentence|1,text,the owls hunt|2,word,the bats hunt",
        'item,sentence|1,"the owls|hunt"|2,the bats hunt',
    ],
)
def test_layouts(read, text):
    assert sentences(read(text)) == BOTH


def test_a_sentence_that_is_repeated_for_its_words_is_not_joined(read):
    text = "item,position,word,sentence|1,1,owls,owls hunt|1,2,hunt,owls hunt"
    assert sentences(read(text)) == ["owls hunt"] * 2
    assert sentences(read(text, column="word")) == ["owls hunt"]


def test_a_story_is_cut_into_sentences(read):
    words = ["Mr.", "Owl", "hunts.", "Bats", "fly."]
    text = "word\tzone\titem|" + "|".join(f"{word}\t{at}\t1" for at, word in enumerate(words, 1))
    assert sentences(read(text, "s.tsv.gz")) == ["Mr. Owl hunts.", "Bats fly."]
    assert sentences(read(text, "s.tsv", group_by=["item"])) == [" ".join(words)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,text|1,the owls|1,hunt", "line 2: .*no column numbers"),
        ("id,text|1,the owls|1,hunt", "no column numbers"),
        ("item,cond,region,text|1,a,1,the|1,a,2,owls|1,A,3,hunt", "line 4: .*'region' 3"),
        ("item,sentence|1,The owls|1,hunt mice.", "no column numbers"),
        ("word,frequency|owls,3|hunt,4", "no column names the items"),
        ("item,x,region,text|1,a,1,owls|1,b,1,bats|1,a,2,hunt|1,b,2,fly", "same 'region' twice"),
        ("item,x,word|1,a,owls|1,a,hunt|1,b,bats|1,b,fly", "'x' may tell"),
        ("item,zone,word|1,2,owls|1,3,hunt", "starts at 'zone' 2"),
        ("item,zone,word|1,1,owls|1,3,hunt", "line 3: .*is missing"),
        ("item,zone,word|1,1,owls|1,,hunt", "line 3: the row has no 'zone'"),
        ("trial,region,text|1,1,the owls|2,2,hunt", "starts at 'region' 2"),
        ("item,region,sentence|1,1,owls hunt|1,2,bats hunt", "look like whole sentences"),
        ('item,sentence|1,"owls hunt|2,bats hunt"', "line 2: a quote"),
    ],
)
def test_what_is_unclear_is_refused(read, text, message):
    with pytest.raises(pk.FormatError, match=message):
        read(text)


def test_the_grouping_can_be_given(read):
    text = "item,x,region,text|1,a,1,owls|1,b,1,bats|1,a,2,hunt|1,b,2,fly"
    assert sentences(read(text, group_by=["Item", "x"])) == ["owls hunt", "bats fly"]
    assert sentences(read(text, group_by=[])) == ["owls", "bats", "hunt", "fly"]
    with pytest.raises(pk.FormatError, match="no column 'y'"):
        read(text, group_by=["y"])


def test_stray_quotes_in_a_tsv_are_text(read):
    sheet = read('item\tsentence|1\t"owls hunt|2\tbats hunt"', "s.tsv")
    assert sentences(sheet) == ['"owls hunt', 'bats hunt"']
