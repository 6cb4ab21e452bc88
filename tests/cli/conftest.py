import io
import json
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from pcfgkit.cli.main import run


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Work in a folder with a grammar, and a corpus whose line 4 has no parse."""
    monkeypatch.chdir(tmp_path)
    Path("g.pcfg").write_text("S -> S S [0.25] | 'a' [0.5] | 'b' [0.25]\n")
    Path("corpus.txt").write_text("a\n\na b\nc\n")


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run a command line in this process."""

    def call(line, *arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return Result(run([*line.split(), *arguments]), *capsys.readouterr())

    return call
