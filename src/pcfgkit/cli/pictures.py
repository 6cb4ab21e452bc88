"""Choosing a picture by the output's suffix, and writing it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option

import pcfgkit as pk
from pcfgkit.cli.report import write_results
from pcfgkit.errors import NoParseError, UsageError

Draw = Annotated[bool, Option("--draw", help="Draw with lines, for reading in a terminal.")]

_PICTURES = {".svg", ".html", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".eps"}


def picture_suffix(output: str, *supported: str, json: bool = False) -> str | None:
    """The output's suffix if it names a supported picture, and None if it names no picture."""
    suffix = Path(output).suffix.lower()
    suffix = ".html" if suffix == ".htm" else suffix
    if suffix not in _PICTURES:
        return None
    if suffix not in supported:
        raise UsageError(f"cannot draw {output}; use a name that ends in {' or '.join(supported)}")
    if json:
        raise UsageError(f"--json writes figures, and {output} names a picture; drop one of them")
    return suffix


def write_picture(output: str, picture: str) -> None:
    write_results(output, picture.split("\n"))


def write_tree(output: str, found: Sequence[pk.Tree]) -> None:
    if not found:
        raise NoParseError(
            "no tree to draw, as the sentence has no parse; `pcfgkit check` says why"
        )
    write_picture(output, pk.tree_svg(found[0]))
