"""Figures as text and as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence

import pcfgkit as pk
from pcfgkit.cli.console import progress_bar, say
from pcfgkit.formats.lines import printable
from pcfgkit.formats.output import write_lines

_MOST_LISTED = 20


def write_results(output: str, lines: Iterable[str]) -> None:
    progress_bar.hide()
    write_lines(output, lines)


def json_line(**fields: object) -> str:
    """One JSON object. JSON has no infinities, so they become null."""
    row = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in fields.items()
    }
    return printable(json.dumps(row, ensure_ascii=False))


def sentence_text(words: Sequence[str]) -> str:
    """A lattice goes by the words of one of its paths."""
    return " ".join(getattr(words, "path", words))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[object]) -> str:
    """The first few, and how many more there are."""
    rest = len(items) - _MOST_LISTED
    return ", ".join(map(str, items[:_MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


def perplexity_text(result: pk.Perplexity) -> str:
    """The perplexity, always with the share of sentences that it covers."""
    value = "undefined" if result.value is None else f"{result.value:.6g}"
    share = result.parsed / max(result.sentences, 1)
    return (
        f"log likelihood {result.log_likelihood:.6f}, perplexity {value}, "
        f"{result.parsed:,} of {counted(result.sentences, 'sentence')} parsed ({share:.1%})"
    )


def unparsed_lines(corpus: pk.Corpus, log_probs: Iterable[float]) -> list[int]:
    return [line for line, log in zip(corpus.lines, log_probs, strict=True) if log == -math.inf]


def say_no_parse(lines: Sequence[int]) -> None:
    if lines:
        count = counted(len(lines), "sentence")
        say(f"no parse for {count}, first on line {lines[0]}; `pcfgkit check` says why")


def say_unparsed(lines: Sequence[int]) -> None:
    if lines:
        say(
            f"no parse for {counted(len(lines), 'sentence')}, left out of the totals: "
            f"line{'s' if len(lines) > 1 else ''} {listed(lines)}"
        )
