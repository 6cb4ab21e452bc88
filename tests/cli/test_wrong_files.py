"""A file of the wrong kind is named as such, and no input is overwritten."""

from pathlib import Path

import pytest

FILES = {
    "t.ptb": "(S (N a) (N b))\n",
    "b.rules": "12\tS\tN\tN\n",
    "b.lex": "a\tN 4\n",
    "e.rules": "12\tS\tN\tN\n",
    "e.lex": "\n",
    "empty.ptb": "",
    "counted.txt": "2 a b\n1 b a\n",
    "numbered.txt": "1\towls hunt\n2\tbats sleep\n",
    "tagged.txt": "a/N b/V\n",
}


@pytest.fixture(autouse=True)
def inputs(files):
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score -g g.pcfg t.ptb", "t.ptb holds trees"),
        ("train -g g.pcfg t.ptb -o out.pcfg", "t.ptb holds trees"),
        ("score -g b.rules corpus.txt -o b.lex", "would overwrite the input b.lex"),
        ("convert b.rules -o b.lex --output-format pcfg", "would overwrite the input b.lex"),
        ("convert e.rules", "e.lex is empty"),
        ("convert corpus.txt", "--corpus-format"),
        ("convert counted.txt", "not clearly a grammar"),
        ("convert numbered.txt", "not clearly a grammar"),
        ("convert tagged.txt --corpus-format tagged-words --to tags", "has no trees"),
        ("convert t.ptb -o t.conllu", "not written"),
        ("eval empty.ptb empty.ptb", "empty.ptb has no trees"),
    ],
)
def test_refusals(cli, line, message):
    result = cli(line)
    assert (result.status, message in result.err) == (2, True), result.err
    assert {name: Path(name).read_text() for name in FILES} == FILES


def test_the_remedies_work(cli):
    assert "a -> b [2.0]" in cli("convert counted.txt --format gr").out
    assert cli("convert tagged.txt --corpus-format tagged-tags --to tags").out == "N V\n"


def test_extract_joins_several_files(cli):
    Path("u.txt").write_text("[S [N a]]")
    assert "S -> N [0.5]" in cli("extract t.ptb u.txt --plain").out
