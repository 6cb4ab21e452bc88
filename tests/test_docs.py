"""Runs the manual's examples, and holds its flags and links to the product's."""

import doctest
import io
import re
import shlex
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import pytest
from typer.main import get_command

from pcfgkit.cli.main import app, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = get_command(app).commands

# A block that needs a data set, another program, a cluster or a GPU has only its flags checked.
CANNOT_RUN = re.compile(r"DATA/|^java |--scheduler|--device", re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


class Command(NamedTuple):
    arguments: list[str]
    stdin: str
    output: str | None
    """Standard output and error together, if the page shows them."""


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks_in(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", text_of(page), re.DOTALL | re.MULTILINE)


def commands_in(kind, block):
    """Its pcfgkit commands. `echo` or `printf` may feed one; what follows one is left out."""
    block = block.replace("\\\n", "").replace("pcfgkit-io", "pcfgkit io")
    shown = {
        "sh": [(line, None) for line in block.splitlines()],
        "console": re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE),
    }
    for line, output in shown.get(kind, ()):
        if found := re.match(r"(?:(?:echo|printf) (.*) \| )?pcfgkit (.*?)(?: [|>] .*)?$", line):
            stdin = " ".join(shlex.split(found[1] or "")).replace(r"\n", "\n")
            yield Command(shlex.split(found[2], comments=True), stdin, output)


def check_command(command):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    stdin = io.TextIOWrapper(io.BytesIO(command.stdin.encode()))
    with patch.object(sys, "stdin", stdin), redirect_stdout(stream), redirect_stderr(stream):
        status = run(command.arguments)
    output = stream.buffer.getvalue().decode()
    assert status == 0, f"pcfgkit {shlex.join(command.arguments)}\n{output}"
    if command.output is not None:
        matches = doctest.OutputChecker().check_output(command.output, output, doctest.ELLIPSIS)
        assert matches, f"pcfgkit {shlex.join(command.arguments)} prints\n{output}"


def flags_of(command):
    return {flag for each in command.params for flag in each.opts + each.secondary_opts}


@each_page
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, block in blocks_in(page):
        if kind == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), None)
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            assert runner.run(test, clear_globs=False).failed == 0
            names = test.globs
        elif not CANNOT_RUN.search(block):
            for command in commands_in(kind, block):
                check_command(command)


@each_page
def test_commands_take_the_flags_shown(page):
    for block in blocks_in(page):
        for (name, *arguments), _, _ in commands_in(*block):
            flags = {each for each in arguments if re.match(r"--?[a-zA-Z]", each)}
            assert flags <= flags_of(COMMANDS[name]), name


def test_the_manual_has_every_flag_and_no_other():
    real = {flag for each in COMMANDS.values() for flag in flags_of(each) if flag[:2] == "--"}
    scripts = "".join(map(text_of, [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("examples/*.py")]))
    prose = re.sub(r"```.*?```", "", "".join(map(text_of, PAGES)), flags=re.DOTALL)
    named = set(re.findall(r"(?<![\w-])--[a-z][\w-]+", prose))
    assert real - named == set()
    assert named - real - set(re.findall(r'"(--[\w-]+)"', scripts)) <= {"--help", "--version"}


def test_every_command_is_listed():
    listed = re.findall(r"^\| \[`(\w+)`\]", text_of(ROOT / "docs" / "cli.md"), re.MULTILINE)
    assert sorted(listed) == sorted(COMMANDS)


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
