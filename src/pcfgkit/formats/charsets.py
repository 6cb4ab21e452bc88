"""Turning bytes into text, in a given encoding or a detected one."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pcfgkit.errors import FormatError, UsageError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_log = logging.getLogger("pcfgkit")
_ENCODING_REMEDY = "save it as UTF-8, or name its encoding with encoding= (CLI: --encoding)"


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
