"""Surprisal per word, as the rows of a tidy table."""

import math
from collections import namedtuple
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pcfgkit.engines.executor import Progress, share_of
from pcfgkit.inference.blank_lines import check_blank_lines
from pcfgkit.inference.measures import Reading, checked_measures, measured
from pcfgkit.inference.predictions import END
from pcfgkit.inference.prefixes import log_mass, prefix_logs
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.lookalikes import unknown_words
from pcfgkit.model.tagged import words_alone
from pcfgkit.model.tree import collector_paused
from pcfgkit.model.typed_text import tokenizer_of

_LN2 = math.log(2)


class WordSurprisal(NamedTuple):
    """A word of a sentence, or its end."""

    line: int
    """The sentence's line if it comes from a `Corpus`, and otherwise its number from 1."""
    position: int
    """From 1."""
    word: str
    tokens: tuple[str, ...]
    """What the grammar read for this word."""
    surprisal: float | None
    """In bits. `inf` at the first impossible word, and `None` after it."""
    unknown: tuple[str, ...]
    """The tokens that are not among the grammar's words."""
    is_end: bool
    log_prefix: float
    """The log weight of the prefix that ends here; at the end, that of the sentence."""


def bits_between(log_before: float, log_after: float) -> float | None:
    return None if log_before == -math.inf else max(0.0, (log_before - log_after) / _LN2)


@takes_grammar
def surprisal(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    measures: Iterable[str] = (),
    raw: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[WordSurprisal]:
    """−log₂ P(word | earlier words) for each word, and for the end of each sentence.

    Probabilities are relative to the grammar's total mass. With `raw`, the sentences are text as
    people type it: each word is cut into the grammar's tokens, whose surprisals are added up.

    Each of `measures` adds a field of its name to the rows: syntactic, lexical, next_word_entropy,
    next_tag_entropy, entropy, entropy_reduction or partial_tree.
    """
    names = checked_measures(measures)
    check_blank_lines(grammar, sentences)
    corpus = words_alone(sentences)
    texts = [*map(tokenizer_of(grammar.table).split, map(" ".join, corpus))] if raw else None
    tokens = (
        corpus
        if texts is None
        else Corpus.of([t for word in text for t in word.tokens] for text in texts)
    )
    logs = prefix_logs(grammar, tokens, threads, share_of(progress, 0, 1, 1 + len(names)))
    mass = log_mass(grammar)
    missing = unknown_words(grammar.table, chain.from_iterable(tokens))
    with collector_paused():
        words = texts or (zip(each, zip(each, strict=True), strict=True) for each in corpus)
        rows = [
            row
            for line, text, own in zip(corpus.lines, words, logs, strict=True)
            for row in _rows(missing, line, text, [mass, *own.tolist()])
        ]
        if not (names and rows):
            return rows
        *_, own_tokens, bits, _, is_end, _ = zip(*rows, strict=True)
        widths = np.fromiter(map(len, own_tokens), np.int64)
        reading = Reading(tokens, logs, widths, np.array(is_end), np.array(bits, float))
        rest = share_of(progress, 1, 1 + len(names), 1 + len(names))
        more = zip(*measured(grammar, reading, names, threads, rest), strict=True)
        return [*map(_row_type(names)._make, map(tuple.__add__, rows, more))]


@cache
def _row_type(measures: tuple[str, ...]) -> Any:
    """A `WordSurprisal` with these fields after its own, so that a table has no idle columns."""
    make: Any = namedtuple
    kind = make("WordSurprisal", WordSurprisal._fields + measures)
    kind.__reduce__ = lambda row: (_row, (measures, tuple(row)))
    return kind


def _row(measures: tuple[str, ...], values: tuple[object, ...]) -> Any:
    return _row_type(measures)._make(values)


def _rows(
    missing: set[str], line: int, words: Iterable[tuple[str, tuple[str, ...]]], logs: list[float]
) -> Iterator[WordSurprisal]:
    at = position = 0
    for position, (text, tokens) in enumerate(words, 1):
        before, at = logs[at], at + len(tokens)
        unknown = () if missing.isdisjoint(tokens) else tuple(filter(missing.__contains__, tokens))
        bits = bits_between(before, logs[at])
        yield WordSurprisal(line, position, text, tokens, bits, unknown, False, logs[at])
    bits = bits_between(logs[-2], logs[-1])
    yield WordSurprisal(line, position + 1, END, (), bits, (), True, logs[-1])
