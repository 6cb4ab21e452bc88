"""Surprisal per word, as the rows of a tidy table."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from pcfgkit.analysis.masses import masses
from pcfgkit.engines.executor import Progress
from pcfgkit.inference.blank_lines import check_blank_lines
from pcfgkit.inference.prefixes import prefix_logs, refuse_annotated
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.lookalikes import unknown_words
from pcfgkit.model.tokenizer import Tokenizer
from pcfgkit.model.tree import collector_paused
from pcfgkit.simd.wide import to_log

END = "</s>"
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
    raw: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
) -> list[WordSurprisal]:
    """−log₂ P(word | earlier words) for each word, and for the end of each sentence.

    Probabilities are relative to the grammar's total mass. With `raw`, the sentences are text as
    people type it: each word is cut into the grammar's tokens, whose surprisals are added up.
    """
    check_blank_lines(grammar, sentences)
    corpus = Corpus.of(sentences)
    refuse_annotated(corpus)
    texts = (
        list(map(Tokenizer(grammar.table.word_index).split, map(" ".join, corpus))) if raw else None
    )
    tokens = (
        corpus
        if texts is None
        else Corpus.of([t for word in text for t in word.tokens] for text in texts)
    )
    logs = prefix_logs(grammar, tokens, threads, progress)
    log_mass = float(to_log(masses(grammar))[grammar.start_index])
    missing = unknown_words(grammar.table, chain.from_iterable(tokens))
    with collector_paused():
        words = texts or (zip(each, zip(each, strict=True), strict=True) for each in corpus)
        return [
            row
            for line, text, own in zip(corpus.lines, words, logs, strict=True)
            for row in _rows(missing, line, text, [log_mass, *own.tolist()])
        ]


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
