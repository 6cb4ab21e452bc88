"""What only a real process shows: signals, terminals, pipes and imports."""

import os
import pty
import random
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import pcfgkit as pk


def start(line, python_options=(), **streams):
    command = [sys.executable, *python_options, "-m", "pcfgkit", *line.split()]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **streams)


@pytest.mark.parametrize("line", ["--help", "train --help"])
def test_help_imports_no_numerics(line):
    out, imports = start(line, ["-X", "importtime"]).communicate()
    assert b"Usage: pcfgkit" in out
    assert b"typer" in imports
    assert not re.search(b"numpy|numba", imports)


def test_a_closed_pipe_is_quiet():
    Path("trees.mrg").write_text("".join(f"(S w{index})" for index in range(20_000)))
    with start("extract trees.mrg --plain") as process:
        assert process.stdout.readline().startswith(b"S -> 'w0'")
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (141, b"")


def test_redirected_input_is_not_overwritten():
    with Path("corpus.txt").open() as corpus:
        _, err = start("score -g g.pcfg -o corpus.txt", stdin=corpus).communicate()
    assert b"would overwrite" in err


def test_a_terminal_gets_a_bar_and_no_control_characters():
    Path("corpus.txt").write_text("a b\n\x1b]0;title\x07 [bold]x\n")
    screen, terminal = pty.openpty()
    shown = b""
    with start("score -g g.pcfg corpus.txt", stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert process.returncode == 0
    assert b"parsing" in shown
    assert rb"\u001b]0;title\u0007 [bold]x" in shown


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("line", ["--help", "convert g.pcfg"])
def test_a_full_standard_output_is_one_error(line):
    with Path("/dev/full").open("w") as full, start(line, stdout=full) as process:
        assert re.fullmatch(b"error: cannot write standard output: .*\n", process.stderr.read())
    assert process.returncode == 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_last_finished_iteration(stop):
    draw = random.Random(0)
    sentences = [" ".join(draw.choices("abcdef", k=20)) for _ in range(100)]
    Path("corpus.txt").write_text("\n".join(sentences))
    line = "train corpus.txt --nonterminals 4 --iterations 1000000 --tol 0 -o out.pcfg"
    with start(line, bufsize=0) as process:
        err = process.stderr.readline() + process.stderr.readline()
        process.send_signal(stop)
        try:
            err += process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 128 + stop
    assert b"Traceback" not in err
    saved = int(re.search(rb"interrupted\nsaved iteration (\d+) to out.pcfg", err)[1])
    fit = pk.train(pk.random_grammar(sentences, 4), sentences, iterations=saved, tol=0)
    assert pk.Grammar.load("out.pcfg").rules == pk.with_unknown_words(fit.grammar, sentences).rules


def test_a_terminal_that_hangs_up_loses_no_training():
    Path("corpus.txt").write_text("a a b\n")
    screen, terminal = pty.openpty()
    line = "train corpus.txt -g g.pcfg --iterations 1000000 --tol 0 -o out.pcfg"
    with start(line, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"iteration 1" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGHUP)
        os.close(screen)
    assert process.returncode == 129
    assert pk.Grammar.load("out.pcfg").weights == pytest.approx([0.4, 0.4, 0.2])
