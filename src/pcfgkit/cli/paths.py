"""Checking, before any work, all that a command reads against all that it writes."""

import os
import stat
import sys
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from pcfgkit.cli.console import say
from pcfgkit.errors import UsageError
from pcfgkit.formats.files import Argument, is_standard_output, output_name, source_name, suffix_of
from pcfgkit.formats.output import check_writable


def check_paths(
    output: str,
    *inputs: str | None,
    grammar: str | None = None,
    may_replace_grammar: bool = False,
    output_format: str | None = None,
    checkpoint: str | None = None,
    others: Mapping[str, str | None] | None = None,
) -> None:
    """Refuse outputs that cannot be written, or that would change an input or each other.

    Args:
        grammar: One more input, which may bring other files with it.
        may_replace_grammar: Whether `output` may be `grammar` itself.
        others: The outputs besides `output`, by the option that asks for each.
    """
    from pcfgkit.formats import bitpar, companions  # Not at the top: they import NumPy.

    given = [path for path in (grammar, *inputs) if path is not None]
    given = [path for path in given if not isinstance(path, Argument)]
    if given.count("-") > 1:
        raise UsageError("two inputs cannot share standard input; name a file for one")
    outputs = {"-o": output, **{name: path for name, path in (others or {}).items() if path}}
    printing = [name for name, path in outputs.items() if is_standard_output(path)]
    if len(printing) > 1:
        raise UsageError(f"{' and '.join(printing)} cannot share standard output; give -o a file")

    lexicons = [("-o", str(path)) for path in companions.saved_with(output, output_format)]
    written: dict[Hashable, tuple[str, str]] = {}
    for option, path in (*_checkpoint_paths(checkpoint), *outputs.items(), *lexicons):
        if place := _place(path, sys.stdout):
            if place in written:
                raise _refusal(option, path, f"overwrite what {written[place][0]} writes")
            written[place] = option, path

    if grammar is not None and may_replace_grammar and is_same_file(grammar, output):
        given = given[1:]
    elif grammar is not None:
        for each in companions.read_with(grammar, lambda each: _place(str(each)) in written):
            harm = f"overwrite the input {each}" if each.exists() else f"change how {grammar} reads"
            raise _refusal(*written[_place(str(each))], harm)
    for path in given:
        if (place := _place(path, sys.stdin)) in written:
            raise _refusal(*written[place], f"overwrite the input {source_name(path)}")
    if output_format == "gr" != suffix_of(output) and (lexicon := bitpar.lexicon_beside(output)):
        raise _refusal("-o", output, f"be read back as BitPar's rules, with {lexicon}")

    for path in outputs.values():
        check_writable(path)
    if "-" in given and sys.stdin.isatty():
        say("reading from the keyboard; end with Ctrl-D")


def is_same_file(source: str, output: str) -> bool:
    place = _place(source, sys.stdin)
    return place is not None and output != "-" and place == _place(output)


def _checkpoint_paths(folder: str | None) -> Iterator[tuple[str, str]]:
    """Its files, and the folders that would be made for them."""
    if folder is not None:
        from pcfgkit.learn.checkpoint import FILE_NAME, LOCK_NAME

        saved = Path(os.path.realpath(folder), FILE_NAME)
        for path in Path(folder, FILE_NAME), Path(folder, LOCK_NAME), *saved.parents:
            yield "--checkpoint", str(path)


def _place(path: str, dash: TextIO | None = None) -> Hashable:
    """What all names of one file share, though it may not exist yet. `-` names `dash`.

    Devices, pipes and folders have None, since writing replaces nothing in them.
    """
    with suppress(OSError):
        status = os.fstat(dash.fileno()) if path == "-" and dash else Path(path).stat()
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return None if path == "-" else os.path.normcase(os.path.realpath(path))


def _refusal(option: str, path: str, harm: str) -> UsageError:
    return UsageError(
        f"cannot write {output_name(path)}: that would {harm}; give {option} another name"
    )
