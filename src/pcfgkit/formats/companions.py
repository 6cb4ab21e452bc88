"""The files that go with a grammar's own: BitPar's lexicon, and Berkeley's lexicon and splits."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pcfgkit.errors import PcfgError
from pcfgkit.formats import files
from pcfgkit.formats.bitpar import LEXICON_SUFFIXES
from pcfgkit.formats.grammars import FORMAT_OF_SUFFIX, format_to_read


def saved_with(path: str, format: str | None) -> list[Path]:
    """What else is written when a grammar is saved here."""
    is_bitpar = (format or FORMAT_OF_SUFFIX.get(files.suffix_of(path))) == "bitpar"
    return files.paths_beside(path, *LEXICON_SUFFIXES)[:1] if is_bitpar else []


def read_with(path: str, matters: Callable[[Path], bool]) -> list[Path]:
    """Of the paths that matter, those that are read with this grammar, or would be if they existed.

    The grammar is opened only if its name leaves that in doubt.
    """
    lexicons = [*filter(matters, files.sought_beside(path, *LEXICON_SUFFIXES))]
    exported = [*files.sought_beside(path, "lexicon"), *files.sought_beside(path, "splits")]
    exported = [*filter(matters, exported)]
    if not (lexicons or exported) or files.suffix_of(path) in ("pcfg", "cfg", "npz"):
        return []
    text = ""
    with suppress(PcfgError):  # Loading it will say what is wrong.
        text = files.read_text(path) if Path(path).is_file() else ""
    format = format_to_read(text, path, has_lexicon=True)
    return {"bitpar": lexicons, "berkeley": exported}.get(format, [])
