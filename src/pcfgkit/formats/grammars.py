"""The grammar formats, and the choice among them."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from os import PathLike
from typing import NamedTuple

from pcfgkit.errors import FormatError, GrammarError, LimitError, UsageError
from pcfgkit.formats import (
    bitpar,
    earleyx,
    files,
    gr,
    lt,
    npz,
    output,
    pcfg_reader,
    pcfg_writer,
)
from pcfgkit.formats.berkeley import reader as berkeley
from pcfgkit.formats.detection import format_of_text, is_typed, refuse_java, refuse_scored_trees
from pcfgkit.formats.files import FilePath
from pcfgkit.formats.lines import excerpt
from pcfgkit.formats.spelling import ARROW_PATTERN
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.table import MOST_RULES


class _Format(NamedTuple):
    """One that is a single text has `read` and `write`. Any other has `save`."""

    obstacle: Callable[[Grammar], str | None]
    """Why the format cannot say a grammar, whatever its weights; None if it can."""
    suffixes: tuple[str, ...] = ()
    read: Callable[[str, str, str | None], Grammar] | None = None
    """From a text, its name in messages, and a start symbol that overrides the text's."""
    write: Callable[[Grammar], Iterator[str]] | None = None
    save: Callable[[Grammar, FilePath], None] | None = None
    holds_constraints: bool = False


_TYPED = _Format(pcfg_writer.obstacle, read=pcfg_reader.read, holds_constraints=True)
_FORMATS = {
    "pcfg": _TYPED._replace(suffixes=("pcfg",), write=pcfg_writer.write),
    "cfg": _TYPED._replace(suffixes=("cfg",), write=pcfg_writer.write_cfg),
    "lt": _Format(lt.obstacle, ("lt",), lt.read, lt.write),
    "gr": _Format(gr.obstacle, ("gr",), gr.read, gr.write),
    lt.PSEUDOCOUNT_FIRST: _Format(
        lt.obstacle,
        read=partial(lt.read, pseudocount_first=True),
        write=partial(lt.write, pseudocount_first=True),
    ),
    "earleyx": _Format(earleyx.obstacle, ("earleyx", "grammar"), earleyx.read, earleyx.write),
    "bitpar": _Format(bitpar.obstacle, bitpar.RULE_SUFFIXES, save=bitpar.save),
    "berkeley": _Format(lambda _: "that format is read but not written"),
    "npz": _Format(lambda _: None, ("npz",), save=npz.save, holds_constraints=True),
    "dense": _Format(npz.dense_obstacle, save=npz.save_dense),
}
FORMAT_OF_SUFFIX = {suffix: name for name, each in _FORMATS.items() for suffix in each.suffixes}
_SIDE_FILES = {
    **dict.fromkeys(bitpar.LEXICON_SUFFIXES, "a lexicon"),
    "splits": "a list of splits",
}
_MOST_LINES = 2 * MOST_RULES


def load(
    path: FilePath,
    *,
    format: str | None = None,
    start: str | None = None,
    encoding: str | None = None,
    lexicon: FilePath | None = None,
) -> Grammar:
    """Read a file, gzipped or not. `lexicon` names one that is not beside the rules.

    `format` is "pcfg", "cfg", "lt", "lt-pseudocount-first", "gr", "earleyx", "bitpar",
    "berkeley", "npz" or "dense". By default the suffix and the content tell it.
    """
    if not isinstance(path, str | PathLike):
        raise UsageError(
            f"got a {type(path).__name__} for a grammar's path; pass a file's name, "
            "or pass its text to Grammar.from_string"
        )
    is_text = isinstance(path, str) and ("\n" in path or re.search(ARROW_PATTERN, path))
    if is_text and not os.path.lexists(path):
        raise UsageError(f"{excerpt(str(path))} is rules, not a path; use Grammar.from_string")
    return from_bytes(files.read_bytes(path), path, format, start, encoding, lexicon)


def from_bytes(
    data: bytes,
    path: FilePath,
    format: str | None = None,
    start: str | None = None,
    encoding: str | None = None,
    lexicon: FilePath | None = None,
) -> Grammar:
    """The grammar in what `read_bytes(path)` gave."""
    source, suffix = files.source_name(path), files.suffix_of(path)
    format = _known(format) if format else None
    if data.startswith(npz.MAGIC) or (format or suffix) in ("npz", "dense"):
        with _naming(source):
            return npz.read(data, source, start)
    if format in (None, "berkeley") and not lexicon and suffix in _SIDE_FILES:
        raise UsageError(
            f"{source} is {_SIDE_FILES[suffix]}; name the file of BitPar rules or the Berkeley "
            "parser's .grammar beside it"
        )
    refuse_java(data, source)
    text = _without_marks(files.text_of(data, source, encoding))
    if format is None:
        refuse_scored_trees(text, source)
        format = format_to_read(text, path, bitpar.lexicon_beside(path) is not None)
        format = "bitpar" if lexicon and format != "berkeley" else format
    if format not in ("bitpar", "berkeley"):
        return from_text(text, format, start, source)
    with _naming(source):
        _check_lines(text)
        if format == "berkeley":
            return berkeley.read(text, path, start, lexicon, encoding)
        return bitpar.read(text, source, start, lexicon or bitpar.lexicon_beside(path), encoding)


def format_to_read(text: str, path: FilePath, has_lexicon: bool) -> str:
    named = FORMAT_OF_SUFFIX.get(files.suffix_of(path))
    if named in ("pcfg", "cfg") or (named == "lt" and lt.ARROW in text and not is_typed(text)):
        return named
    if named == "bitpar" and has_lexicon:
        return named
    found = format_of_text(text)
    if found not in ("gr", "bitpar"):
        return found or named or "pcfg"
    # These two differ in little but the lexicon.
    if named == "gr":
        return found if has_lexicon else named
    return "bitpar" if named == "bitpar" or has_lexicon else found


def _without_marks(text: str) -> str:
    """Files joined by `cat` keep their byte order marks."""
    return re.sub("(?<![^\r\n])\ufeff+", "", text) if "\ufeff" in text else text


def from_string(text: str, format: str | None = None, start: str | None = None) -> Grammar:
    """Read the text of a grammar file. By default the content tells the format."""
    is_path = isinstance(text, PathLike) or (
        isinstance(text, str)
        and re.fullmatch(r"[^\n\r\t]*\.\w+", text)
        and not format_of_text(text)
    )
    if is_path:
        raise UsageError(f"{excerpt(str(text))} is a path, not rules; use Grammar.load")
    if not isinstance(text, str):
        raise UsageError(
            f"got a {type(text).__name__} for a grammar's text; pass one str, a rule on each line"
        )
    return from_text(_without_marks(text), format, start)


def from_text(
    text: str, format: str | None, start: str | None, source: str = "grammar text"
) -> Grammar:
    if format is None:
        format = format_of_text(text) or "pcfg"
        format = {"bitpar": "gr", "berkeley": "pcfg"}.get(format, format)
    if not (read := _FORMATS[_known(format)].read):
        raise _not_text(format)
    try:
        with _naming(source):
            _check_lines(text)
            return read(text, source, start)
    except FormatError as error:
        found = format_of_text(text)
        if found is None or found in format or format in found:
            raise
        raise FormatError(f"{error} (it looks like the format {found}: --format {found})") from None


def _check_lines(text: str) -> None:
    if len(text) > _MOST_LINES and max(map(text.count, "\n\r")) > _MOST_LINES:
        raise LimitError(f"a grammar may have {_MOST_LINES:,} lines at most; prune it")


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except (GrammarError, LimitError) as error:
        if str(error).startswith(source):
            raise
        raise type(error)(f"{source}: {error}") from None


def save(grammar: Grammar, path: FilePath, format: str | None = None) -> None:
    """Write a file atomically. A format that would lose anything raises `FormatError`."""
    chosen = _FORMATS[_format_to_write(grammar, path, format)]
    if chosen.write:
        output.write_lines(path, chosen.write(grammar))
    elif chosen.save:
        chosen.save(grammar, path)


def check_save(grammar: Grammar, path: FilePath, format: str | None = None) -> None:
    """Raise what `save` would raise for these rules, whatever their weights. Writes nothing."""
    if _format_to_write(grammar, path, format) == "bitpar":
        output.check_writable(bitpar.lexicon_target(path))
    output.check_writable(path)


def to_string(grammar: Grammar, format: str = "pcfg") -> str:
    """The text that `save` writes."""
    if not (write := _FORMATS[_known(format)].write):
        raise _not_text(format)
    _check_able(grammar, format)
    return "\n".join(write(grammar)) + "\n"


def _format_to_write(grammar: Grammar, path: FilePath, format: str | None) -> str:
    suffix = files.suffix_of(path)
    format = format or ("pcfg" if suffix in ("", "txt") else FORMAT_OF_SUFFIX.get(suffix))
    if format is None:
        raise UsageError(
            f"{path}: .{suffix} is not the suffix of a grammar format; use one of "
            f"{', '.join(FORMAT_OF_SUFFIX)}, or name the format with format= (CLI: --output-format)"
        )
    _check_able(grammar, _known(format))
    if format == "gr" and format_of_text("\n".join(islice(gr.write(grammar), 999))) != "gr":
        raise _refusal(grammar, format, "its symbols would be read back as arrows")
    return format


def _check_able(grammar: Grammar, format: str) -> None:
    if grammar.constraints.exist and not _FORMATS[format].holds_constraints:
        raise _refusal(grammar, format, "the format has no frozen or tied rules")
    if obstacle := _FORMATS[format].obstacle(grammar):
        raise _refusal(grammar, format, obstacle)


def _refusal(grammar: Grammar, format: str, obstacle: str) -> FormatError:
    remedy = "rename it" if pcfg_writer.obstacle(grammar) else "save it as .pcfg"
    shown = f".{format}" if format in FORMAT_OF_SUFFIX else format
    return FormatError(f"cannot save this grammar as {shown}: {obstacle}; {remedy}")


def _known(format: str) -> str:
    if format not in _FORMATS:
        raise UsageError(f"unknown grammar format {format!r}; choose one of {', '.join(_FORMATS)}")
    return format


def _not_text(format: str) -> UsageError:
    return UsageError(f"a grammar in the format {format} is not one text; use load and save")
