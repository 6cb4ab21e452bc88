"""Cutting text into lines, showing a line safely, and errors that name a line."""

import re

from pcfgkit.errors import FormatError

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")


def lines_of(text: str) -> list[str]:
    """The lines, without a byte order mark. Unlike `str.splitlines`, U+2028 ends no line."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def line_error(source: str, line: int, problem: object) -> FormatError:
    return FormatError(f"{source}, line {line}: {problem}")


def excerpt(text: str) -> str:
    """The start of some text, quoted for a message."""
    return repr(text[:60]) + ("..." if len(text) > 60 else "")


def printable(line: str) -> str:
    """The line with JSON's escapes for whatever would control a terminal or break the line."""
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
