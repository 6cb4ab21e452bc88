"""The figures of a region of a sentence, from those of its words."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pcfgkit.inference.surprisal import WordSurprisal

_COSTS = "syntactic", "lexical", "entropy_reduction"


def beside(columns: Sequence[str], names: Iterable[str]) -> list[str]:
    """A sheet's column names and then these, which give way if the sheet has them too."""
    result = list(columns)
    for name in names:
        while name in result:
            name = "pcfgkit_" + name
        result.append(name)
    return result


def region_figures(words: Sequence["WordSurprisal"]) -> dict[str, Any]:
    """Costs add up. The other measures describe a prefix, and so are those of the last word."""
    last = words[-1]
    measures = last._fields[last._fields.index("log_prefix") + 1 :]
    return {
        "line": last.line,
        "position": words[0].position,
        "words": " ".join(word.word for word in words),
        "word_count": len(words),
        "surprisal": _total([word.surprisal for word in words]),
        "unknown": tuple(token for word in words for token in word.unknown),
    } | {
        name: _total([getattr(w, name) for w in words]) if name in _COSTS else getattr(last, name)
        for name in measures
    }


def _total(values: list[Any]) -> float | None:
    return math.inf if math.inf in values else None if None in values else math.fsum(values)
