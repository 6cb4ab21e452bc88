"""Naming files, and reading one that may be gzipped. `-` is a standard stream."""

import errno
import gzip
import io
import logging
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from pcfgkit.errors import FileError, FormatError, LimitError, UsageError

FilePath = str | os.PathLike[str]

MOST_BYTES = 2 * 2**30
"""The size of the largest input that is read whole, once unpacked."""

_ENCODING_REMEDY = "save it as UTF-8, or name its encoding with encoding= (CLI: --encoding)"
_GZIP_MAGIC = b"\x1f\x8b"
_REMEDIES = {
    errno.ENOENT: "check the path",
    errno.EISDIR: "name a file",
    errno.ENOSPC: "free some space or choose another disk",
    errno.EDQUOT: "free some space or choose another disk",
    errno.EFBIG: "raise the limit on a file's size or choose another disk",
}


class Argument(str):
    """Text that is read in place of a file's contents. Its bytes are UTF-8."""


def source_name(path: FilePath) -> str:
    """What messages call an input."""
    if isinstance(path, Argument):
        return "the command line"
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def is_standard_output(path: FilePath) -> bool:
    return os.fspath(path) in ("-", "/dev/stdout")


def output_name(path: FilePath) -> str:
    """What messages call an output."""
    return "standard output" if is_standard_output(path) else os.fspath(path)


def suffix_of(path: FilePath) -> str:
    """The suffix that names a file's format, in lower case: `lt` for `g.LT` and `g.lt.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix.removeprefix(".")


def beside(path: FilePath, *suffixes: str) -> Path | None:
    """The first of `paths_beside` that is a file."""
    return next(filter(Path.is_file, paths_beside(path, *suffixes)), None)


def sought_beside(path: FilePath, *suffixes: str) -> list[Path]:
    """The paths at which a new file would change what `beside` finds."""
    paths, found = paths_beside(path, *suffixes), beside(path, *suffixes)
    return paths[: paths.index(found) + 1] if found else paths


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
    if os.fspath(path) != "-" and not isinstance(path, Argument):
        with reporting("read", source):
            check_size(Path(path).stat().st_size, source)
    for block in read_blocks(path, 2**20):
        check_size(data.tell() + len(block), source)
        data.write(block)
    return data.getvalue()


def read_blocks(path: FilePath, size: int) -> Iterator[bytes]:
    """As `read_bytes`, but with no limit, in blocks of this size and a last, shorter one."""
    if isinstance(path, Argument):
        yield f"{path}\n".encode(errors="surrogateescape")
        return
    source, is_piped = source_name(path), os.fspath(path) == "-"
    with (
        reporting("read", source),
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
    encoding = encoding or encoding_of(data, source)
    with decoding(encoding, source):
        return checked_text(data.decode(encoding), source)


def encoding_of(data: bytes, source: str) -> str:
    import chardet  # Not at the top, where `pcfgkit --help` would wait for it.

    # A grammar is mostly symbols, so rare code pages would win on its few accents.
    found = chardet.detect(
        data,
        max_bytes=MOST_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO,
        exclude_encodings=[f"iso8859-{part}" for part in (3, 4, 10, 13, 14, 16)],
        compat_names=False,
        prefer_superset=True,
    )
    encoding = found["encoding"] or "utf-8"  # It names none for text with control characters.
    if not encoding.startswith("utf") and not data.isascii():
        logging.getLogger("pcfgkit").warning(
            "%s is not UTF-8; reading it as %s (if that is wrong, pass --encoding)",
            *(source, encoding),
        )
    return encoding


def checked_text(text: str, source: str) -> str:
    if "\0" in text:
        raise FormatError(
            f"{source} holds NUL characters, so it is not text or is in another encoding; "
            + _ENCODING_REMEDY
        )
    return text


@contextmanager
def decoding(encoding: str, source: str) -> Iterator[None]:
    """Report the errors of turning bytes into text."""
    try:
        yield
    except LookupError:
        raise UsageError(
            f"unknown encoding {encoding!r}; use a name such as utf-8, latin-1 or shift_jis"
        ) from None
    except UnicodeError as error:
        raise FormatError(f"{source} is not {encoding} ({error}); {_ENCODING_REMEDY}") from None


@contextmanager
def reporting(action: str, name: str) -> Iterator[None]:
    """Turn an `OSError` into a `FileError` with a remedy."""
    try:
        yield
    except (BrokenPipeError, FileError):
        raise  # A reader that has seen enough is not bad input, and a FileError names its own file.
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "check the path and its permissions")
        raise FileError(f"cannot {action} {name}: {error.strerror or error}; {remedy}") from None
