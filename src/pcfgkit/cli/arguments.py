"""Telling a sentence from a file's name among a command's arguments."""

import os
import re
from pathlib import Path

from pcfgkit.errors import FileError, UsageError
from pcfgkit.formats.files import Argument

_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{1,8}$|^(\.\.?|~)/\S|^/\w")


def source_of(arguments: list[str] | None, *, prefer_words: bool = False) -> str:
    """A path, or an `Argument`. With `prefer_words`, only a name with a suffix can be a file's."""
    first, *rest = arguments or ["-"]
    if prefer_words and arguments:
        is_file = not rest and _FILE_NAME.search(first) and os.path.isfile(first)  # noqa: PTH113
        return first if is_file else Argument(" ".join(arguments))
    # Unlike `Path.exists`, this takes a sentence that is too long for a file's name.
    if not rest and (first == "-" or os.path.lexists(first)):
        return first
    for each in first, *rest:
        if rest and _FILE_NAME.search(each):
            raise UsageError(f"{each} looks like a file; give one file, or one sentence in quotes")
        if _FILE_NAME.search(each) or ("/" in each[1:] and os.path.isdir(Path(each).parent)):  # noqa: PTH112
            raise no_such_file(each)
    return Argument(" ".join([first, *rest]))


def no_such_file(name: str) -> FileError:
    return FileError(
        f"cannot read {name}: No such file or directory; check the path, or if it is a sentence, "
        "give it on standard input"
    )
