"""Corpora that are read and trained on in pieces, against the same corpora held whole."""

import errno
import gzip
import io
import pickle
import tempfile
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.cli.main import run
from pcfgkit.formats import blocks, scratch
from pcfgkit.formats.sentences import corpus_from_text

GRAMMAR = pk.Grammar.from_string("S -> S S [0.2] | 'a' S 'b' [0.1] | 'a' [0.4] | 'b' [0.3]")
RNG = np.random.default_rng(0)
SENTENCES = [" ".join(RNG.choice([*"aaabbbbc"], RNG.integers(1, 7))) for _ in range(90)]


def shrink(patch, piece=40, block=64):
    patch.setattr(scratch, "PIECE", piece)
    patch.setattr(blocks, "BLOCK", block)


def contents(corpus):
    return list(corpus), list(corpus.lines), corpus.weights.tolist()


@given(
    text=st.text("ab é猫😀\n\r\t", max_size=120),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
    pack=st.sampled_from([bytes, gzip.compress]),
    block=st.sampled_from([4, 8, 32]),
)
def test_blocks_may_end_anywhere(tmp_path_factory, text, encoding, pack, block):
    path = tmp_path_factory.getbasetemp() / "blocks.txt"
    path.write_bytes(pack(text.encode(encoding)))
    expected = contents(corpus_from_text(text, "f", empty_sentences=True))
    with pytest.MonkeyPatch.context() as patch:
        shrink(patch, 5, block)
        corpus = pk.read_corpus(path, encoding=encoding.removesuffix("-sig"), empty_sentences=True)
        assert contents(corpus) == expected
        assert [corpus.sentences[i] for i in range(-len(corpus), 0)] == expected[0]
        assert list(pickle.loads(pickle.dumps(corpus))) == expected[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("plain", [0, 3, 200])
def test_the_encoding_is_told_wherever_it_first_shows(tmp_path, monkeypatch, encoding, plain):
    text = "plain words\r\n" * plain + "le café où nous étions déjà allés\r\n" * 99
    (tmp_path / "c").write_bytes(text.encode(encoding))
    expected = contents(corpus_from_text(text, "f"))
    shrink(monkeypatch, block=256)
    assert contents(pk.read_corpus(tmp_path / "c")) == expected


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("counts", "# note\n2.5 a b\n\n0 c\n"),
        ("counts", "2 : a b\n3 : c\n"),
        ("tagged-tags", "a/X b/Y\n"),
        (None, "1\ta\t_\tX\t_\t_\t0\t_\t_\t_\n2\tb\t_\tY\t_\t_\t1\t_\t_\t_\n\n"),
    ],
)
def test_every_format_streams(tmp_path, monkeypatch, format, text):
    (tmp_path / "c").write_text(text * 50)
    expected = contents(pk.read_corpus(tmp_path / "c", format=format))
    shrink(monkeypatch)
    corpus = pk.read_corpus(tmp_path / "c", format=format)
    assert isinstance(corpus.sentences, scratch.StoredSentences)
    assert contents(corpus) == expected


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"1 : a\n" * 50 + b"1 a\n", {"format": "counts"}, "line 51: the first lines have ' : '"),
        (b"a\n" * 50 + b"b" * 999, {}, "line 51: the line has more than 500"),
        ("é a\n".encode() * 99 + b"\xe9 a\n", {}, "is not utf-8"),
        (b"a\n" * 99 + b"\0", {"encoding": "utf-8"}, "NUL"),
        (b"a\n" * 99, {"encoding": "hex"}, "unknown encoding"),
        (gzip.compress(b"a\n" * 999)[:-5], {}, "damaged gzip"),
    ],
    ids=["colon", "long", "mixed", "nul", "codec", "cut"],
)
def test_late_faults_are_named(tmp_path, monkeypatch, data, options, message):
    (tmp_path / "c").write_bytes(data)
    shrink(monkeypatch)
    monkeypatch.setattr(blocks, "LONGEST_LINE", 500)
    with pytest.raises(pk.PcfgError, match=message):
        pk.read_corpus(tmp_path / "c", **options)


@pytest.mark.parametrize(
    "settings", [{}, {"batch_size": 25}, {"curriculum": 2}, {"method": "viterbi"}], ids=str
)
def test_streaming_changes_only_the_rounding(monkeypatch, settings):
    def fit(make):
        options = {"iterations": 3, "tol": 0, "heldout": make(SENTENCES[:40]), **settings}
        return pk.train(GRAMMAR, make(SENTENCES), **options)

    whole = fit(list)
    shrink(monkeypatch)
    streamed = fit(iter)
    assert streamed.grammar.weights == pytest.approx(whole.grammar.weights, rel=1e-12)
    assert streamed.log_probs == pytest.approx(whole.log_probs, rel=1e-12)
    assert streamed.heldout_log_likelihoods == pytest.approx(whole.heldout_log_likelihoods)
    assert streamed.unparsed == whole.unparsed != ()
    assert streamed.grammar.weights.tobytes() == fit(list).grammar.weights.tobytes()


def test_a_stream_resumes_from_its_own_checkpoint_only(tmp_path, monkeypatch):
    shrink(monkeypatch)
    pk.train(GRAMMAR, iter(SENTENCES), iterations=2, tol=0, checkpoint=tmp_path)
    resumed = pk.train(GRAMMAR, iter(SENTENCES), iterations=4, tol=0, checkpoint=tmp_path)
    unbroken = pk.train(GRAMMAR, iter(SENTENCES), iterations=4, tol=0)
    assert resumed.grammar.weights.tobytes() == unbroken.grammar.weights.tobytes()
    with pytest.raises(pk.UsageError, match="another corpus"):
        pk.train(GRAMMAR, iter([*SENTENCES[:-1], "b a"]), iterations=4, tol=0, checkpoint=tmp_path)


def test_a_late_unknown_word_is_named(monkeypatch):
    shrink(monkeypatch)
    with pytest.raises(pk.NoParseError, match="'owl' of line 100"):
        pk.train(GRAMMAR, iter([""] * 99 + ["a owl"]))


def test_a_full_disk_is_named(monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    shrink(monkeypatch)
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda buffering: Full())
    with pytest.raises(pk.FileError, match=r"No space left.*TMPDIR"):
        pk.train(GRAMMAR, iter(SENTENCES))


def test_the_command_holds_less_than_a_byte_per_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shrink(monkeypatch, 4000, 8192)
    pk.Grammar.from_string("S -> 'a' S | 'b' S | 'b'").save("g.pcfg")

    def peak(lines):
        (tmp_path / "c").write_text(("a b " * 500 + "\n") * lines)
        tracemalloc.start()
        try:
            assert run(["train", "c", "-g", "g.pcfg", "-o", "out.pcfg", "--iterations", "1"]) == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    pk.train(pk.Grammar.load("g.pcfg"), ["a b " * 500], iterations=1)  # Loads the kernel.
    _, small, large = peak(20), peak(20), peak(320)
    assert large - small < 300 * 1000
