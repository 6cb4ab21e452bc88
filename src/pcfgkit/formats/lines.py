"""Cutting text into lines, and errors that name a line."""

from pcfgkit.errors import FormatError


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
