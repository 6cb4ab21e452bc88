"""Reading a file as text, and replacing a file atomically. The path `-` is the standard stream."""

import errno
import logging
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from pcfgkit.errors import FileError, FormatError, UsageError
from pcfgkit.formats.lines import printable

FilePath = str | os.PathLike[str]

_log = logging.getLogger("pcfgkit")
_ENCODING_REMEDY = "save it as UTF-8, or name its encoding with encoding= (CLI: --encoding)"
_REMEDIES = {
    errno.ENOENT: "check the path",
    errno.EISDIR: "name a file",
    errno.ENOSPC: "free some space or choose another disk",
}


def source_name(path: FilePath) -> str:
    """What messages call an input."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def output_name(path: FilePath) -> str:
    """What messages call an output."""
    return "standard output" if is_standard_output(path) else os.fspath(path)


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """A file's text: UTF-8, UTF-16 or UTF-32 with a byte order mark, or else Windows-1252."""
    source = source_name(path)
    with _reporting("read", source):
        data = sys.stdin.buffer.read() if os.fspath(path) == "-" else Path(path).read_bytes()
    text = _detected(data, source) if encoding is None else _decoded(data, encoding, source)
    if "\0" in text:
        raise FormatError(
            f"{source} holds NUL characters, so it is not text or is in another encoding; "
            + _ENCODING_REMEDY
        )
    return text


def _detected(data: bytes, source: str) -> str:
    import charset_normalizer  # Not at the top, where `pcfgkit --help` would wait for it.

    # Grammars and bracketed trees do not look like prose, so statistics on them mislead. With a
    # sample of one byte, the first candidate that can decode the whole file wins.
    match = charset_normalizer.from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise FormatError(f"{source} is not text in a known encoding; {_ENCODING_REMEDY}")
    if not match.encoding.startswith("utf"):
        _log.info("%s is not UTF-8; reading it as %s", source, match.encoding)
    return str(match)


def _decoded(data: bytes, encoding: str, source: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        raise UsageError(
            f"unknown encoding {encoding!r}; use a name such as utf-8, latin-1 or shift_jis"
        ) from None
    except UnicodeError as error:
        raise FormatError(f"{source} is not {encoding} ({error}); {_ENCODING_REMEDY}") from None


def write_lines(path: FilePath, lines: Iterable[str]) -> None:
    """Write UTF-8 lines. A file changes all at once or not at all, and keeps its mode and links."""
    with _reporting("write", output_name(path)):
        if is_standard_output(path):
            _write(sys.stdout, lines)
        elif _is_stream(Path(path)):
            with _appending(Path(path)) as stream:
                _write(stream, lines)
        else:
            with _draft_of(path) as (draft, target):
                with _appending(draft) as stream:
                    _write(stream, lines)
                    os.fsync(stream.fileno())
                draft.replace(target)


def _appending(path: Path) -> TextIO:
    return path.open("a", encoding="utf-8", errors="backslashreplace", newline="\n")


def _write(stream: TextIO, lines: Iterable[str]) -> None:
    if stream.isatty():
        lines = map(printable, lines)
    stream.writelines(line + "\n" for line in lines)
    stream.flush()


def check_writable(path: FilePath) -> None:
    """Raise now the `FileError` that `write_lines` would raise later. Changes nothing."""
    with _reporting("write", output_name(path)):
        if is_standard_output(path):
            return
        if _is_stream(Path(path)):
            _check_access(Path(path))
        else:
            with _draft_of(path):
                pass


def is_standard_output(path: FilePath) -> bool:
    return os.fspath(path) in ("-", "/dev/stdout")


def _is_stream(path: Path) -> bool:
    """Whether a path is a device, a pipe or an open descriptor, none of which can be replaced."""
    if not path.exists() or path.is_dir():
        return False
    return not path.is_file() or str(path.parent) in ("/dev", "/dev/fd", "/proc/self/fd")


def _check_access(path: Path) -> None:
    if path.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))


@contextmanager
def _draft_of(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """An empty temporary file, and the real file beside it that it may replace."""
    target = Path(os.path.realpath(path))
    if target.exists():
        _check_access(target)
    draft = target.with_name(f".pcfgkit-{os.urandom(8).hex()}.tmp")
    draft.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft, target
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _reporting(action: str, name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # The reader has seen enough, which is not bad input.
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "check the path and its permissions")
        raise FileError(f"cannot {action} {name}: {error.strerror or error}; {remedy}") from None
