"""What training needs of its sentences. Threads, brackets, streams and clusters plug in here."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from pcfgkit.compile.compiled import LayoutName
from pcfgkit.inference.decoding.viterbi import best_counts
from pcfgkit.inference.encoding import Encoded, encode, word_numbers
from pcfgkit.inference.scores import ExpectedCounts, Progress, sweep
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar

Pass = Literal["inside", "counts", "viterbi"]
"""Log probabilities alone; with expected counts; or both of these for the best trees only."""


@runtime_checkable
class TrainingSet(Protocol):
    """Sentences that are ready for grammars with one rule table."""

    lines: Sequence[int]
    lengths: Ints
    weights: Floats
    """How many times each sentence counts."""

    def run(self, grammar: Grammar, kind: Pass, subset: Ints | None = None) -> ExpectedCounts:
        """The E-step, on all the sentences or on those at the given ascending places."""

    def digest(self) -> str:
        """Differs whenever the sentences do, so that a checkpoint can tell."""

    def why_none_parses(self, grammar: Grammar) -> str:
        """A likely cause, with its remedy."""


class LocalSentences:
    """A `TrainingSet` held in memory and parsed on this machine's threads."""

    def __init__(
        self,
        grammar: Grammar,
        sentences: Iterable[Sentence],
        threads: int | None = None,
        layout: LayoutName | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.corpus = corpus = Corpus.of(sentences)
        self.lines, self.weights = corpus.lines, corpus.weights
        self.lengths = np.fromiter(map(len, corpus), np.int64)
        self._encoded = encode(grammar.table, corpus)
        self._options = threads, layout, progress

    def run(self, grammar: Grammar, kind: Pass, subset: Ints | None = None) -> ExpectedCounts:
        encoded = self._encoded if subset is None else select(self._encoded, subset, self.weights)
        return run_pass(grammar, encoded, kind, *self._options)

    def digest(self) -> str:
        arrays = *self._encoded.batch, self._encoded.place, self.weights, self.lengths
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def why_none_parses(self, grammar: Grammar) -> str:
        for index in np.flatnonzero(self._encoded.place < 0)[:1].tolist():
            for word in self.corpus.sentences[index]:
                if word_numbers(grammar.table, [word])[0] < 0:
                    return (
                        f"for one thing, the grammar lacks the word {word!r} of line "
                        f"{self.lines[index]}; add rules for the missing words"
                    )
        return f"check the rules, and that {grammar.start!r} is the start symbol"


def select(encoded: Encoded, subset: Ints, weights: Floats) -> Encoded:
    """Some of the original sentences, given the weights of them all."""
    places = encoded.place[subset]
    is_known = places >= 0
    distinct, renumbered = np.unique(places[is_known], return_inverse=True)
    repeats = np.bincount(renumbered, weights[subset][is_known]).astype(np.float64)
    places[is_known] = renumbered
    return Encoded(encoded.batch.take(distinct)._replace(repeats=repeats), places)


def run_pass(
    grammar: Grammar,
    encoded: Encoded,
    kind: Pass,
    threads: int | None,
    layout: LayoutName | None,
    progress: Progress | None,
) -> ExpectedCounts:
    if kind == "viterbi":
        return best_counts(grammar, encoded, threads, progress)
    return sweep(grammar, encoded, kind == "counts", threads, layout, progress)
