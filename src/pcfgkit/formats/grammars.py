"""The grammar formats, and the choice among them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pcfgkit.errors import FormatError, GrammarError, UsageError
from pcfgkit.formats import gr, lt, pcfg_reader, pcfg_writer
from pcfgkit.formats.files import FilePath, check_writable, read_text, source_name, write_lines
from pcfgkit.model.grammar import Grammar


class _Format(NamedTuple):
    read: Callable[[str, str, str | None], Grammar]
    """From the text, its name in messages, and a start symbol that overrides the text's."""
    obstacle: Callable[[Grammar], str | None]
    """Why the format cannot say a grammar, whatever its weights; None if it can."""
    write: Callable[[Grammar], Iterator[str]]


_FORMATS = {
    "pcfg": _Format(pcfg_reader.read, pcfg_writer.obstacle, pcfg_writer.write),
    "cfg": _Format(pcfg_reader.read, pcfg_writer.obstacle, pcfg_writer.write_cfg),
    "lt": _Format(lt.read, lt.obstacle, lt.write),
    "gr": _Format(gr.read, gr.obstacle, gr.write),
}
_CHOICES = ", ".join(_FORMATS)


def load(path: FilePath, format: str | None, start: str | None, encoding: str | None) -> Grammar:
    text = read_text(path, encoding)
    return from_text(text, format or _format_of(path), start, source_name(path))


def from_text(text: str, format: str, start: str | None, source: str = "grammar text") -> Grammar:
    try:
        return _named(format).read(text, source, start)
    except GrammarError as error:
        raise GrammarError(f"{source}: {error}") from None


def save(grammar: Grammar, path: FilePath, format: str | None) -> None:
    write_lines(path, _able_to_say(grammar, format or _format_of(path)).write(grammar))


def check_save(grammar: Grammar, path: FilePath, format: str | None) -> None:
    _able_to_say(grammar, format or _format_of(path))
    check_writable(path)


def to_text(grammar: Grammar, format: str) -> str:
    return "\n".join(_able_to_say(grammar, format).write(grammar)) + "\n"


def _able_to_say(grammar: Grammar, name: str) -> _Format:
    format = _named(name)
    if obstacle := format.obstacle(grammar):
        remedy = "rename it" if pcfg_writer.obstacle(grammar) else "save it as .pcfg"
        raise FormatError(f"cannot save this grammar as .{name}: {obstacle}; {remedy}")
    return format


def _named(name: str) -> _Format:
    if name not in _FORMATS:
        raise UsageError(f"unknown grammar format {name!r}; choose one of {_CHOICES}")
    return _FORMATS[name]


def _format_of(path: FilePath) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix in ("", "txt"):
        return "pcfg"
    if suffix not in _FORMATS:
        raise UsageError(
            f"{path}: .{suffix} is not the suffix of a grammar format; use one of {_CHOICES}, "
            "or name the format with format= (CLI: --format, --output-format)"
        )
    return suffix
