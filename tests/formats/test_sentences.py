import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats import sentences
from pcfgkit.formats.sentences import corpus_from_text

ROWS = [("1-2", "du", "_"), ("1", "de", "ADP"), ("2", "le", "DET"), ("2.1", "x", "X")]
CONLLU = "# text = du\n" + "".join(f"{n}\t{w}\t_\t{t}\t_\t_\t0\t_\t_\t_\n" for n, w, t in ROWS)


@pytest.mark.parametrize(
    ("format", "text", "expected", "counts"),
    [
        (None, "1 a/b\n\n# c", ["1 a/b", "# c"], None),
        ("characters", "ab  e\u0301\n", ["a b é"], None),
        ("tagged-words", "1/2/CD //SYM", ["1/2 /"], None),
        ("tagged-tags", "1/2/CD //SYM", ["CD SYM"], None),
        ("counts", "# note\n2 a b\n\n0.5\t: c\n3", ["a b", ": c", ""], (2, 0.5, 3)),
        ("counts", "2 : a b\n0 : c", ["a b", "c"], (2, 0)),
        ("counts+characters", "12 ab", ["a b"], (12,)),
        (None, CONLLU + "\n" + CONLLU, ["de le", "de le"], None),
        ("conllu-tags", CONLLU, ["ADP DET"], None),
    ],
)
def test_formats(format, text, expected, counts):
    corpus = corpus_from_text(text, "f", format)
    assert ([*map(" ".join, corpus)], corpus.counts) == (expected, counts)


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("counts", "1 a\nb c", "line 2: the count 'b'"),
        ("counts", "-1 a", "line 1: the count '-1'"),
        ("counts", "1,200 a", "line 1: .*1,200"),
        ("tagged-words", "a/B\nc", "line 2: 'c' is not a word with its tag"),
        ("conllu-xpos", CONLLU, "line 3: column 5 has no tag"),
        (None, CONLLU + "4\ta", "line 6: .* is not word 3"),
        ("tags", "a", "choose one of"),
    ],
)
def test_errors(format, text, message):
    with pytest.raises(pk.PcfgError, match=message):
        corpus_from_text(text, "f", format)


def test_length_limit(monkeypatch):
    monkeypatch.setattr(sentences, "MAX_WORDS", 2)
    with pytest.raises(pk.LimitError, match="line 2"):
        corpus_from_text("a b\na b c", "f")


@given(written=st.lists(st.lists(st.text("a#( \u2028น", min_size=1), max_size=3), max_size=3))
def test_written_sentences_read_back(tmp_path_factory, written):
    path = tmp_path_factory.getbasetemp() / "written.txt"
    pk.write_sentences(path, written)
    read = pk.read_corpus(path, format="words", empty_sentences=True)
    assert [[word.replace("\u00a0", " ") for word in words] for words in read] == written


@pytest.mark.parametrize(
    ("name", "format", "size"),
    [
        ("brent/br-phono.txt", "characters", (9790, 95809)),
        ("thai-ud/th_pud-ud-test.conllu", None, (1000, 22330)),
        ("thai-ud/th_pud-ud-test.conllu", "conllu-tags", (1000, 22330)),
        ("johnson-io/testeng-counts.yld", "counts", (5, 29)),
    ],
)
def test_public_corpora(data, name, format, size):
    corpus = pk.read_corpus(data / name, format=format)
    assert (len(corpus), sum(map(len, corpus))) == size


@pytest.mark.parametrize(
    "text",
    [
        "(S (N a))",
        "( (S\n  (N a)))",
        "((S (N a)))",
        "# c\n(ROOT\n (N a))",
        "[S [N a]]",
        "(S a (S b))",
    ],
)
def test_a_treebank_is_not_taken_for_sentences(text):
    with pytest.raises(pk.FormatError, match=r"holds trees.*convert.*--corpus-format words"):
        corpus_from_text(text, "f")
    assert [
        word for words in corpus_from_text(text, "f", "words") for word in words
    ] == text.split()


@pytest.mark.parametrize(
    "text",
    ["( ( 1 + 2 ) * 3 )", "( ( ) )", "(())", "[noise] yes [loud noise]", "(See it) (or not)"],
)
def test_a_sentence_may_start_with_a_bracket(text):
    assert list(corpus_from_text(text, "f")) == [tuple(text.split())]
