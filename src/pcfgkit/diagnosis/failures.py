"""Why sentences have no parse."""

import logging
import math
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from pcfgkit.diagnosis.pieces import Piece, largest_pieces
from pcfgkit.engines.executor import Progress
from pcfgkit.inference.prefixes import prefix_log_probs
from pcfgkit.inference.scores import log_prob
from pcfgkit.model.batch import Annotated
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.lattice import Lattice, path_of
from pcfgkit.model.lookalikes import Vocabulary, is_unspaced_script, unknown_words
from pcfgkit.model.vocabulary import word_numbers

_MOST_NAMED = 20
# Few single words of a script that is typed without spaces have more characters.
_LONGEST_WORD = 8

_log = logging.getLogger("pcfgkit")


class UnknownWord(NamedTuple):
    word: str
    position: int
    """Where it first occurs in the sentence, from 0."""
    nearest: tuple[str, ...]
    """The grammar's closest spellings, best first."""
    split: tuple[str, ...]
    """Known words that were run together to make it, if it looks so."""
    unspaced: bool
    """Whether it looks like several words of a script that is typed without spaces."""


class Failure(NamedTuple):
    line: int
    words: tuple[str, ...]
    unknown: tuple[UnknownWord, ...]
    stuck_at: int
    """The index of the first word at which no parse can continue; `len(words)` if it is the end."""
    pieces: tuple[Piece, ...]
    """The longest span that a symbol derives, then the longest beside it, and so on; in order."""
    cause: str | None = None
    """What its tags, brackets or edges have to do with it. Of a lattice, `words` is one path."""


@takes_grammar
def diagnose(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Iterator[Failure]:
    """A `Failure` for each sentence with no parse, worked out as it is asked for.

    Works for every grammar, even one whose sums diverge.
    """
    corpus, grammar = Corpus.of(sentences), _convergent(grammar)
    fails = log_prob(grammar, corpus, threads=threads) == -math.inf
    _warn_of_guesses(grammar, [*map(path_of, compress(corpus, ~fails))])
    return _failures(grammar, corpus, np.flatnonzero(fails).tolist(), progress)


def _warn_of_guesses(grammar: Grammar, parsed: list[tuple[str, ...]]) -> None:
    """Unknown-word classes let a misspelling parse, or even a whole line with no spaces."""
    words = dict.fromkeys(chain.from_iterable(parsed))
    unknown = unknown_words(grammar.table, words)
    if not unknown:
        return
    guessed = [word for word in words if word in unknown]
    named = list(map(repr, guessed[:_MOST_NAMED]))
    _log.warning(
        "unknown words that parsed as their classes (%s): %s",
        f"{len(unknown):,}",
        ", ".join(named + ["…"] * (len(unknown) > len(named))),
    )
    vocabulary, alone = Vocabulary(grammar.words), {each[0] for each in parsed if len(each) == 1}
    for word in filter(is_unspaced_script, guessed):
        if _described(vocabulary, word, word in alone).unspaced:
            _log.warning(
                "%r was read as one word, but looks like several; this script is typed without "
                "spaces, so its words must be split first (--unspaced)",
                word,
            )
            return


def _described(vocabulary: Vocabulary, word: str, is_alone: bool) -> UnknownWord:
    nearest, is_unspaced = vocabulary.nearest(word), is_unspaced_script(word)
    split = vocabulary.split_at_marks(word)
    # Elsewhere, a few short words would spell almost anything.
    if not split and (is_unspaced or is_alone):
        split = vocabulary.split_anywhere(word)
    is_too_long = len(word) > _LONGEST_WORD and not nearest
    is_several = len(split) > 1 or (is_alone and len(word) > 1) or is_too_long
    return UnknownWord(word, 0, nearest, split, is_unspaced and is_several)


def _convergent(grammar: Grammar) -> Grammar:
    """The same trees, with weights that keep every sum finite. Failing depends on nothing else."""
    weights = (grammar.normalized().weights / 2).clip(min=1e-100)
    return grammar.with_weights(np.where(grammar.weights > 0, weights, 0))


def _failures(
    grammar: Grammar, corpus: Corpus, failed: list[int], progress: Progress | None
) -> Iterator[Failure]:
    described = cache(partial(_described, Vocabulary(grammar.words)))
    for done, index in enumerate(failed, 1):
        given, cause = corpus.sentences[index], None
        words = tuple(path_of(given))
        if isinstance(given, Annotated) and (
            isinstance(given, Lattice) or log_prob(grammar, [words], threads=1)[0] > -math.inf
        ):
            cause = (
                given.why_no_parse(grammar.table) or "no tree meets what is known of these words"
            )
        places = np.flatnonzero(word_numbers(grammar.table, words) < 0).tolist()
        missing = unknown_words(grammar.table, words)
        unknown = tuple(
            described(word, len(words) == 1)._replace(position=words.index(word))
            for word in dict.fromkeys(words)
            if word in missing
        )
        prefixes = prefix_log_probs(grammar, words[: min(places, default=len(words))])
        stuck_at = int(np.count_nonzero(prefixes > -math.inf))
        if progress:
            progress(done / len(failed))
        pieces = largest_pieces(grammar, words, stuck_at)
        yield Failure(corpus.lines[index], words, unknown, stuck_at, pieces, cause)
