"""A text file of any size, as one list of lines after another."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain

from pcfgkit.errors import LimitError
from pcfgkit.formats import files
from pcfgkit.formats.lines import lines_of

BLOCK = 2**23
LONGEST_LINE = 2**28


def read_line_blocks(path: files.FilePath, encoding: str | None = None) -> Iterator[list[str]]:
    """The lines that `lines_of(read_text(...))` gives, without holding them all."""
    source, blocks = files.source_name(path), files.read_blocks(path, BLOCK)
    first = next(blocks, b"")
    if len(first) < BLOCK:
        yield lines_of(files.text_of(first + b"".join(blocks), source, encoding))
        return
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    unended: list[str] = []
    number = 1
    for text in _texts(chain([first], blocks), source, encoding):
        files.checked_text(text, source)
        if number == 1 and not unended:
            text = text.removeprefix("\ufeff")
        *lines, last = newlines.decode(text).split("\n")
        if lines:
            lines[0], unended = "".join([*unended, lines[0]]), []
            number += len(lines)
            yield lines
        unended.append(last)
        if sum(map(len, unended)) > LONGEST_LINE:
            raise LimitError(
                f"{source}, line {number}: the line has more than {LONGEST_LINE:,} characters; "
                "put each sentence on its own line"
            )
    if rest := "".join(unended) + newlines.decode("", final=True):
        yield [rest.removesuffix("\n")]


def _texts(blocks: Iterator[bytes], source: str, encoding: str | None) -> Iterator[str]:
    """Unless it is given, the encoding is told by the first block that is not plain ASCII."""
    if encoding is None:
        for block in blocks:
            if not block.isascii() or b"\0" in block:
                break
            yield block.decode("ascii")
        else:
            return
        following = next(blocks, b"")
        encoding = files.encoding_of(block + following, source)
        blocks = chain([block, following], blocks)
    with files.decoding(encoding, source):
        "".encode(encoding)  # Refuses codecs that are not for text.
        yield from codecs.iterdecode(blocks, encoding)
