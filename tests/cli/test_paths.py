"""No command changes what it reads, or writes one file twice."""

import errno
import gzip
import sys
from pathlib import Path

import pytest

import pcfgkit as pk

FILES = {
    "b.rules": "1\tS\tN\tN\n",
    "b.lex": "a\tN 1\n",
    "b.gram": "1\tS\tN\n",
    "long.rules": "1\tS\tN\tN\n",
    "long.lexicon": "a\tN 1\n",
    "e.grammar": "ROOT_0 -> S_0 1.0\nS_0 -> N_0 N_0 1.0\n",
    "e.lexicon": "N a [1.0]\n",
    "e.splits": "S\t0\nN\t0\n",
    "bare.grammar": "ROOT_0 -> S_0 1.0\nS_0 -> N_0 N_0 1.0\n",
    "bare.lexicon": "N a [1.0]\n",
    "typed.txt": "1\tS\tN N\n1\tN\ta\n",
    "typed.gr": "1\tS\tN N\n1\tN\ta\n",
    "words.lex": "a b\n",
    "g.lt": "1 S --> N N\n1 N --> a\n",
    "words.txt": "a a\n",
    "t.ptb": "(S (N a) (N b))\n",
    "r.fa": ">r\nGGGAAACCC\n",
}
TRAIN = "train corpus.txt -g g.pcfg --iterations 1"


@pytest.fixture(autouse=True)
def inputs(files):
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("link.txt").symlink_to("b.lex")
    Path("hard.txt").hardlink_to("corpus.txt")
    Path("z.rules.gz").write_bytes(gzip.compress(FILES["b.rules"].encode()))
    Path("z.lex").write_text(FILES["b.lex"])
    Path("ck").mkdir()
    Path("ck/checkpoint.npz").write_text("saved")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{TRAIN} --checkpoint ck -o ck/checkpoint.npz", "what --checkpoint writes"),
        (f"{TRAIN} --checkpoint new -o ./new/checkpoint.npz", "what --checkpoint writes"),
        (f"{TRAIN} --checkpoint ck -o ck/.lock", "what --checkpoint writes"),
        (f"{TRAIN} --checkpoint new/deeper -o new", "what --checkpoint writes"),
        (f"{TRAIN} --checkpoint c.svg --plot c.svg -o o.pcfg", "give --plot another name"),
        ("refine t.ptb --checkpoint ck -o ck/checkpoint.npz", "what --checkpoint writes"),
        ("train corpus.txt -g ck/checkpoint.npz --checkpoint ck -o o.pcfg", "the input ck/"),
        ("convert b.rules -o b.gram", "overwrite the input b.lex"),
        ("train corpus.txt -g b.rules -o b.gram", "overwrite the input b.lex"),
        ("train corpus.txt -g b.rules -o b.lex --output-format pcfg", "the input b.lex"),
        ("score corpus.txt -g b.rules -o link.txt", "overwrite the input b.lex"),
        ("score corpus.txt -g g.pcfg -o hard.txt", "overwrite the input corpus.txt"),
        ("convert long.rules -o long.gram", "change how long.rules reads"),
        ("convert z.rules.gz -o z.gram.gz", "change how z.rules.gz reads"),
        ("convert typed.txt -o typed.rules", "change how typed.txt reads"),
        ("convert e.grammar -o e.splits --output-format pcfg", "overwrite the input e.splits"),
        ("show -g e.grammar -o e.lexicon", "overwrite the input e.lexicon"),
        ("sample -g bare.grammar -o bare.splits", "change how bare.grammar reads"),
        ("train words.lex -g g.pcfg -o words.rules", "overwrite the input words.lex"),
        ("extract words.lex -o words.txt --output-format bitpar", "the input words.lex"),
        ("convert g.pcfg -o b.gram", "the lexicon of another grammar"),
        ("convert g.pcfg -o long.gram", "the lexicon of another grammar"),
        ("convert b.rules -o b.txt --output-format gr", "read back as BitPar's rules"),
        ("fold r.fa -o out --probabilities ./out", "overwrite what -o writes"),
        ("fold r.fa --probabilities -", "share standard output"),
        ("io corpus.txt -g g.lt -T g.lt", "give -T another name"),
    ],
)
def test_a_clash_is_refused_and_nothing_changes(cli, line, message):
    before, result = contents(), cli(line)
    assert (result.status, message in result.err) == (2, True), result.err
    assert contents() == before


@pytest.mark.parametrize(
    ("source", "target"),
    [("g.pcfg", "g.rules"), ("g.lt", "g.rules"), ("typed.gr", "typed.rules")],
)
def test_a_lexicon_may_lie_beside_a_grammar_that_ignores_it(cli, source, target):
    rules = pk.Grammar.load(source).rules
    assert [cli(f"convert {source} -o {target}").status for _ in range(2)] == [0, 0]
    assert set(pk.Grammar.load(source).rules) == set(pk.Grammar.load(target).rules) == set(rules)


def test_bitpar_files_may_be_trained_in_place(cli):
    assert cli("train -g long.rules -o long.rules", stdin="a a").status == 0


def test_redirected_output_counts_as_written(cli, monkeypatch):
    with Path("out.pcfg").open("w") as stream:
        monkeypatch.setattr(sys, "stdout", stream)
        assert "overwrite what -o writes" in cli(f"{TRAIN} --json -o out.pcfg").err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    "line",
    [
        "io words.txt -g g.lt -T /dev/full",
        "convert g.pcfg -o /dev/full",
        "convert g.pcfg -o /dev/full --output-format npz",
        f"{TRAIN} -o /dev/full",
    ],
)
def test_a_full_disk_is_named(cli, line):
    result = cli(line)
    assert result.status == 2
    assert "cannot write /dev/full: No space left on device; free some space" in result.err


@pytest.mark.parametrize(("platform", "status"), [("win32", 141), ("linux", 2)])
@pytest.mark.parametrize("format", ["pcfg", "npz"])
def test_einval_is_a_closed_pipe_on_windows(cli, monkeypatch, platform, status, format):
    def closed(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    assert cli("convert g.pcfg -o first.npz").status == 0  # Imports see the true platform.
    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "writelines", closed)
        patch.setattr(sys.stdout.buffer, "write", closed)
        patch.setattr(sys, "platform", platform)
        assert cli(f"convert g.pcfg --output-format {format}").status == status
