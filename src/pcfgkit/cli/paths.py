"""Checking, before any work, that a command can use its inputs and outputs together."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from pcfgkit.cli.console import say
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import is_standard_output, source_name
from pcfgkit.formats.output import check_writable


def check_paths(output: str, *given: str | None) -> None:
    """Refuse an output that cannot be written, or that is one of the inputs that are given."""
    inputs = [path for path in given if path is not None]
    if inputs.count("-") > 1:
        raise UsageError("only one input can come from standard input; name a file for the other")
    for path in (*inputs, *_lexicons(output, inputs)):
        if output != "-" and _same_file(path, output):
            raise UsageError(
                f"the output {output} would overwrite the input {source_name(path)}; "
                "choose another -o"
            )
    check_writable(output)
    if "-" in inputs and sys.stdin.isatty():
        say("reading from the keyboard; end with Ctrl-D")


def _lexicons(output: str, inputs: list[str]) -> list[str]:
    """BitPar's rules bring a second input with them."""
    from pcfgkit.formats.bitpar import lexicon_beside  # Not at the top: it imports NumPy.

    return [] if output == "-" else [str(each) for each in map(lexicon_beside, inputs) if each]


def _same_file(source: str, output: str) -> bool:
    with suppress(OSError):
        status = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        return stat.S_ISREG(status.st_mode) and os.path.samestat(status, Path(output).stat())
    return False


def check_json_apart(output: str, json: bool) -> None:
    """For a command that prints its progress as JSON and then writes a grammar."""
    if json and is_standard_output(output):
        raise UsageError("--json and the grammar cannot share standard output; give -o a file")
