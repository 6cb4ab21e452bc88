"""Replacing a file atomically, gzipped if its name says so. `-` is standard output."""

import errno
import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from pcfgkit.formats.files import FilePath, is_standard_output, output_name, reporting
from pcfgkit.formats.lines import printable


def write_lines(path: FilePath, lines: Iterable[str]) -> None:
    """Write UTF-8 lines, in the manner of `writing`."""
    if is_standard_output(path):
        with printing_to("standard output"):
            _write(sys.stdout, lines)
        return
    with writing(path) as stream:
        write_into(stream, lines)


@contextmanager
def printing_to(name: str) -> Iterator[None]:
    """`reporting` for a standard stream, on which Windows calls a closed pipe EINVAL."""
    with reporting("write", name):
        try:
            yield
        except OSError as error:
            if error.errno == errno.EINVAL and sys.platform == "win32":
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise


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
    with reporting("write", output_name(path)), _opened(path) as stream:
        # With no name or time in the header, equal contents give equal files.
        packs = os.fspath(path).lower().endswith(".gz")
        with gzip.GzipFile("", "wb", 6, stream, mtime=0) if packs else nullcontext(stream) as inner:
            yield cast(BinaryIO, inner)
        stream.flush()


@contextmanager
def _opened(path: FilePath) -> Iterator[BinaryIO]:
    if is_standard_output(path):
        with printing_to("standard output"):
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
    with reporting("write", output_name(path)):
        if is_standard_output(path):
            return
        if _is_stream(Path(path)):
            _check_access(Path(path))
        else:
            with _draft_of(path):
                pass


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
