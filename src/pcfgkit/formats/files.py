"""Reading a file, and replacing one atomically; either may be gzipped. `-` is a standard stream."""

import errno
import gzip
import io
import logging
import os
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO, cast

from pcfgkit.errors import FileError, FormatError, LimitError, UsageError
from pcfgkit.formats.lines import printable

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

FilePath = str | os.PathLike[str]

MOST_BYTES = 2 * 2**30
"""The size of the largest input that is read whole, once unpacked."""

_GZIP_MAGIC = b"\x1f\x8b"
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


def suffix_of(path: FilePath) -> str:
    """The suffix that names a file's format, in lower case: `lt` for `g.LT` and `g.lt.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix.removeprefix(".")


def beside(path: FilePath, *suffixes: str) -> Path | None:
    """The first of `paths_beside` that is a file."""
    return next(filter(Path.is_file, paths_beside(path, *suffixes)), None)


def paths_beside(path: FilePath, *suffixes: str) -> list[Path]:
    """The path with each of these suffixes for its own, in order: packed like it first."""
    if is_standard_output(path):
        return []
    named = Path(path)
    is_packed = named.suffix.lower() == ".gz"
    stem = Path(named.stem).stem if is_packed else named.stem
    endings = (".gz", "") if is_packed else ("", ".gz")
    return [named.parent / f"{stem}.{suffix}{ending}" for ending in endings for suffix in suffixes]


def read_bytes(path: FilePath) -> bytes:
    """A file's bytes, unpacked if they are gzipped, whatever the file's name."""
    source, data = source_name(path), io.BytesIO()
    if os.fspath(path) != "-":
        with _reporting("read", source):
            check_size(Path(path).stat().st_size, source)
    for block in read_blocks(path, 2**20):
        check_size(data.tell() + len(block), source)
        data.write(block)
    return data.getvalue()


def read_blocks(path: FilePath, size: int) -> Iterator[bytes]:
    """As `read_bytes`, but with no limit, in blocks of this size and a last, shorter one."""
    source, is_piped = source_name(path), os.fspath(path) == "-"
    with (
        _reporting("read", source),
        nullcontext(sys.stdin.buffer) if is_piped else Path(path).open("rb") as stream,
    ):
        magic = stream.read(len(_GZIP_MAGIC))
        whole = io.BufferedReader(_Rejoined(magic, stream))
        reader = gzip.GzipFile(fileobj=whole) if magic == _GZIP_MAGIC else whole
        try:
            while block := reader.read(size):
                yield block
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise FormatError(f"{source} is a damaged gzip file ({error}); copy it again") from None


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self._start, self._rest = io.BytesIO(start), rest
        self._has_ended = len(start) < len(_GZIP_MAGIC)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # To read past the end would make a terminal wait for a second Ctrl-D.
        if (count := self._start.readinto(buffer)) or self._has_ended:
            return count
        data = self._rest.read(len(buffer))
        self._has_ended = len(data) < len(buffer)
        buffer[: len(data)] = data
        return len(data)


def check_size(size: int, source: str) -> None:
    if size > MOST_BYTES:
        raise LimitError(
            f"{source} is larger than the limit of {MOST_BYTES / 2**30:g} GiB; "
            "split a treebank into several files, and keep a large grammar as .npz"
        )


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """A file's text, in the given encoding or else the detected one."""
    return text_of(read_bytes(path), source_name(path), encoding)


def text_of(data: bytes, source: str, encoding: str | None = None) -> str:
    with decoding(encoding, source):
        text = str(detected(data, source)) if encoding is None else data.decode(encoding)
    check_text(text, source)
    return text


def check_text(text: str, source: str) -> None:
    if "\0" in text:
        raise FormatError(
            f"{source} holds NUL characters, so it is not text or is in another encoding; "
            + _ENCODING_REMEDY
        )


def detected(data: bytes, source: str) -> "CharsetMatch":
    import charset_normalizer  # Not at the top, where `pcfgkit --help` would wait for it.

    # Statistics on stretches of text mislead, since grammars and trees are not prose. Samples of
    # one byte cannot hold a character that counts against UTF-8, so valid UTF-8 wins, while a wrong
    # code page shows as symbols. KZ-1048 stands in for Windows-1251, with which it agrees on
    # Russian, because ties go by name and must go to Windows-1252.
    match = charset_normalizer.from_bytes(
        data,
        steps=max(1, min(len(data) - 1, 8192)),
        chunk_size=1,
        threshold=float("inf"),
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252", "cp874", "kz1048", "shift_jis"],
        # In a short file, Shift-JIS can beat UTF-8 by swallowing a symbol as a second byte.
        cp_exclusion=["shift_jis"] if len(data) < 1024 else [],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise FormatError(f"{source} is not text in a known encoding; {_ENCODING_REMEDY}")
    if not match.encoding.startswith("utf"):
        _log.warning(
            "%s is not UTF-8; reading it as %s (if that is wrong, pass --encoding)",
            source,
            match.encoding,
        )
    return match


@contextmanager
def decoding(encoding: str | None, source: str) -> Iterator[None]:
    """Report the errors of turning bytes into text."""
    try:
        yield
    except LookupError:
        raise UsageError(
            f"unknown encoding {encoding!r}; use a name such as utf-8, latin-1 or shift_jis"
        ) from None
    except UnicodeError as error:
        raise FormatError(f"{source} is not {encoding} ({error}); {_ENCODING_REMEDY}") from None


def write_lines(path: FilePath, lines: Iterable[str]) -> None:
    """Write UTF-8 lines, in the manner of `writing`."""
    if is_standard_output(path):
        with _reporting("write", output_name(path)):
            _write(sys.stdout, lines)
        return
    with writing(path) as stream:
        write_into(stream, lines)


def write_into(stream: BinaryIO, lines: Iterable[str]) -> None:
    text = io.TextIOWrapper(stream, "utf-8", errors="backslashreplace", newline="\n")
    try:
        _write(text, lines)
    finally:
        text.detach()


@contextmanager
def writing(path: FilePath) -> Iterator[BinaryIO]:
    """A stream into a file, which is gzipped if its name ends in `.gz`.

    The file changes all at once or not at all, and keeps its mode and links.
    """
    with _reporting("write", output_name(path)), _opened(path) as stream:
        # With no name or time in the header, equal contents give equal files.
        packs = os.fspath(path).lower().endswith(".gz")
        with gzip.GzipFile("", "wb", 6, stream, mtime=0) if packs else nullcontext(stream) as inner:
            yield cast(BinaryIO, inner)
        stream.flush()


@contextmanager
def _opened(path: FilePath) -> Iterator[BinaryIO]:
    if is_standard_output(path):
        yield sys.stdout.buffer
    elif _is_stream(Path(path)):
        with Path(path).open("ab") as stream:
            yield stream
    else:
        with _draft_of(path) as (draft, target):
            with draft.open("wb") as stream:
                yield stream
                os.fsync(stream.fileno())
            draft.replace(target)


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


def _draft_prefix(target: Path) -> str:
    return f".pcfgkit-{zlib.crc32(os.fsencode(target.name)):08x}-"


def remove_drafts(path: FilePath) -> None:
    """Delete the temporary files that killed writers of this file left behind."""
    target = Path(os.path.realpath(path))
    for draft in target.parent.glob(f"{_draft_prefix(target)}*.tmp"):
        draft.unlink(missing_ok=True)


@contextmanager
def _draft_of(path: FilePath) -> Iterator[tuple[Path, Path]]:
    """An empty temporary file, and the real file beside it that it may replace."""
    target = Path(os.path.realpath(path))
    if target.exists():
        _check_access(target)
    draft = target.with_name(f"{_draft_prefix(target)}{os.urandom(8).hex()}.tmp")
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
