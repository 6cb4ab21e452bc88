import gzip
import os
import stat

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import pcfgkit as pk
from pcfgkit.formats import files
from pcfgkit.formats.files import read_text, text_of
from pcfgkit.formats.output import check_writable, write_lines


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.txt"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["é", "น้ำ ช้าง", "S -> 'niños' [1]", "§¶\x1b", "上海"])
def test_short_unicode_files(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize("text", ["é", "niños", "N -> 'søster' | 'Straße'"])
def test_short_latin_1_files(path, text):
    path.write_bytes(text.encode("latin-1"))
    assert read_text(path) == text


def test_late_accents_count():
    text = "S -> A B [0.5]\n" * 100_000 + "A -> 'garçon' | 'crêpe' | 'déjà'\n"
    assert text_of(text.encode(), "file")[-40:] == text[-40:]


def test_a_named_encoding_is_obeyed(path):
    path.write_bytes("น้ำ".encode("tis-620"))
    assert read_text(path, "tis-620") == "น้ำ"
    with pytest.raises(pk.FormatError, match="is not utf-8"):
        read_text(path, "utf-8")
    with pytest.raises(pk.UsageError, match="unknown encoding"):
        read_text(path, "utf-9")


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"a\0b c"])
def test_other_bytes_are_refused(path, data):
    path.write_bytes(data)
    with pytest.raises(pk.FormatError, match="--encoding"):
        read_text(path)


def test_a_missing_file_is_named(path):
    with pytest.raises(pk.FileError, match=r"cannot read .*file\.txt: No such file"):
        read_text(path)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_corpus_splits_only_on_ascii_space(path, newline):
    path.write_bytes(newline.join(["\ufeff a\tb\u00a0c ", " ", "d\u2028e\x0cf", ""]).encode())
    corpus = pk.read_corpus(path, encoding="utf-8")
    assert corpus == pk.Corpus((("a", "b\u00a0c"), ("d\u2028e", "f")), (1, 3))
    with_empty = pk.read_corpus(path, empty_sentences=True)
    assert (with_empty.sentences[1], with_empty.lines) == ((), (1, 2, 3))


def test_a_failed_write_leaves_the_old_file(path):
    def lines():
        yield "new"
        raise KeyboardInterrupt

    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_lines(path, lines())
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_writing_keeps_the_mode_and_the_link(path):
    path.write_text("old")
    path.chmod(0o640)
    link = path.with_name("link")
    link.symlink_to(path)
    write_lines(link, ["é"])
    assert link.is_symlink()
    assert path.read_bytes() == "é\n".encode()
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_streams_are_written_in_place(path, capsys):
    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    for target in path, "/dev/stdout":
        check_writable(target)
        write_lines(target, ["a"])
    assert os.read(reader, 9) == b"a\n"
    os.close(reader)
    assert capsys.readouterr().out == "a\n"


def test_check_writable(path):
    check_writable(path)
    assert not list(path.parent.iterdir())
    with pytest.raises(pk.FileError, match="No such file or directory"):
        check_writable(path / "inside")
    with pytest.raises(pk.FileError, match="Is a directory"):
        check_writable(path.parent)


def test_gzip_is_written_by_name_and_read_by_content(path):
    packed = path.with_name("file.txt.GZ")
    write_lines(packed, ["é", "b"])
    assert gzip.decompress(packed.read_bytes()) == "é\nb\n".encode()
    path.write_bytes(packed.read_bytes() * 2)
    assert read_text(path) == "é\nb\né\nb\n"


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b[:10] + b"\xff" + b[11:]])
def test_damaged_gzip_is_refused(path, damage):
    path.write_bytes(damage(gzip.compress(b"a b c\n" * 99)))
    with pytest.raises(pk.FormatError, match="damaged gzip"):
        read_text(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_holds_for_unpacked_bytes(path, monkeypatch, pack):
    monkeypatch.setattr(files, "MOST_BYTES", 3_000_000)
    path.write_bytes(pack(b"a" * 3_000_000))
    assert len(read_text(path)) == 3_000_000
    path.write_bytes(pack(b"a" * 3_000_001))
    with pytest.raises(pk.LimitError, match="larger than the limit"):
        read_text(path)


@given(st.text(st.characters(codec="utf-8", min_codepoint=1) | st.sampled_from("[|{~→×éß")))
@example("\t1.0000000000000002e+16\tน\\\tน\\\n")
def test_valid_utf_8_is_always_utf_8(text):
    assert text_of(f"a{text}".encode(), "file") == f"a{text}"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("ช้าง กิน กล้วย ใน สวน\nนก บิน ข้าม แม่น้ำ\n", "tis-620"),
        ("猫 が 魚 を 食べ た\n鳥 は 空 を 飛ぶ\n", "shift_jis"),
        ("чёрная кошка ловит мышь\nдевочка читает книгу\n", "cp1251"),
        ("żółta gęś śpi na łące\nźrebię pije wodę\n", "cp1250"),
        ("żółta gęś śpi na łące\nźrebię pije wodę\n", "iso8859-2"),
        ("猫头鹰 在 晚上 捕捉 老鼠\n我们 喜欢 看 书\n", "gb18030"),
        ("貓頭鷹 在 晚上 捕捉 老鼠\n我們 喜歡 看 書\n", "big5"),
        ("猫 が 魚 を 食べ た\n鳥 は 空 を 飛ぶ\n", "euc_jp"),
        ("le garçon a mangé une crêpe à Noël\n", "cp1252"),
    ],
)
@pytest.mark.parametrize("repeats", [1, 5000])
def test_code_pages_are_told_apart(caplog, text, encoding, repeats):
    assert text_of((text * repeats).encode(encoding), "file") == text * repeats
    assert "--encoding" in caplog.text


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("thai-thtb/thtb_orchidpp.txt", "tis-620"), ("keyaki/wikipedia_Shanghai.psd", "shift_jis")],
)
def test_public_treebanks_in_code_pages(data, name, encoding):
    encoded = (data / name).read_text("utf-8").encode(encoding, "ignore")
    assert text_of(encoded, name).encode(encoding) == encoded
