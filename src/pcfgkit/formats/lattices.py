"""Lattices as JSON Lines: `{"edges": [[0, 1, "a", 0.5, "V"]], "spans": [[0, 1, "VP", 2.0]]}`."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from numbers import Real
from typing import Any

from pcfgkit.errors import FormatError, UsageError
from pcfgkit.formats.files import FilePath
from pcfgkit.formats.lines import printable
from pcfgkit.formats.output import write_lines
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.lattice import Lattice

_KEY = re.compile(r"""["'](edges|spans)["']\s*:""")
_SAMPLE_LINES = 10
_EXAMPLE = '{"edges": [[0, 1, "a"], [1, 2, "b", 0.5, "V"]]}'


def looks_like_lattices(lines: Iterable[str]) -> bool:
    """Also if the JSON is laid out otherwise, so that it is refused and not parsed as words."""
    head = "".join(islice(filter(str.strip, lines), _SAMPLE_LINES))
    return bool(_KEY.search(head.partition("{")[2]))


def lattice_of(line: str) -> Sequence[str]:
    """No words, if the line is blank."""
    if not line.strip():
        return ()
    try:
        row = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too large")
        raise FormatError(
            f"not JSON ({cause}); write one lattice a line, like {_EXAMPLE}"
        ) from None
    if not (isinstance(row, dict) and "edges" in row):
        raise FormatError(f"this is not an object with edges; write a lattice like {_EXAMPLE}")
    if others := sorted(row.keys() - {"edges", "spans", "id"}):
        raise FormatError(f"{others[0]!r} is not a part of a lattice; use only edges, spans and id")
    edges, spans = row["edges"], row.get("spans") or []
    if not (isinstance(edges, list) and isinstance(spans, list)):
        raise FormatError(f"edges and spans must be lists; write a lattice like {_EXAMPLE}")
    weights = dict(map(_span, spans))
    if len(weights) < len(spans):
        raise FormatError("a span is weighted twice; give each one weight")
    try:
        return Lattice(edges, weights)
    except UsageError as error:
        raise FormatError(str(error)) from None


def _span(given: Any) -> tuple[Any, Any]:
    match given:
        case {"start": start, "end": end, "weight": weight, **rest} if rest.keys() <= {"label"}:
            return _span([start, end, rest.get("label"), weight])
        case [Real() as start, Real() as end, weight]:
            return (start, end, None), weight
        case [Real() as start, Real() as end, str() | None as label, weight]:
            return (start, end, label), weight
    raise FormatError(
        f"{given!r:.80} is not a span; write [start, end, weight] or [start, end, label, weight]"
    )


def write_lattices(path: FilePath, lattices: Iterable[Lattice]) -> None:
    """Write a lattice per line, as JSON that `read_corpus` reads."""

    def line(lattice: object) -> str:
        if not isinstance(lattice, Lattice):
            raise UsageError(f"{lattice!r:.80} is not a Lattice; write it with write_sentences")
        row: dict[str, Any] = {"edges": [e[:4] if e.tag is None else e for e in lattice.edges]}
        if spans := lattice.spans:
            row["spans"] = [[*key, weight] for key, weight in spans.items()]
        return printable(json.dumps(row, ensure_ascii=False))

    write_lines(path, map(line, Corpus.of(lattices)))
