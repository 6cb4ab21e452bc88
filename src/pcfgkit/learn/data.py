"""What training needs of its sentences. Threads, brackets, streams and clusters plug in here."""

import hashlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from pcfgkit.engines.base import Costs
from pcfgkit.engines.batch import Batch, Encoded, encode, word_numbers
from pcfgkit.engines.choose import Compiled, LayoutName
from pcfgkit.engines.executor import Progress
from pcfgkit.inference.decoding.viterbi import best_counts
from pcfgkit.inference.scores import sweep
from pcfgkit.inference.subtotals import ExpectedCounts, stretches_of, total
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar
from pcfgkit.runtime.threads import chunks_of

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


class Runner(Protocol):
    """Where a pass runs. Every runner gives the same bits."""

    def __call__(
        self,
        grammar: Grammar,
        encoded: Encoded,
        kind: Pass,
        progress: Progress | None,
        name: Hashable = None,
    ) -> ExpectedCounts:
        """Sentences that will come again have a `name`, under which they may be kept."""


class Threads(NamedTuple):
    """The `Runner` on this machine."""

    threads: int | None
    layout: LayoutName | None

    def __call__(
        self,
        grammar: Grammar,
        encoded: Encoded,
        kind: Pass,
        progress: Progress | None,
        name: Hashable = None,
    ) -> ExpectedCounts:
        return run_pass(grammar, encoded, kind, self.threads, self.layout, progress)


class LocalSentences:
    """A `TrainingSet` held in memory, and parsed on threads unless there is another `runner`."""

    def __init__(
        self,
        grammar: Grammar,
        sentences: Iterable[Sentence],
        threads: int | None = None,
        layout: LayoutName | None = None,
        progress: Progress | None = None,
        runner: Runner | None = None,
    ) -> None:
        self.corpus = corpus = Corpus.of(sentences)
        self.lines, self.weights = corpus.lines, corpus.weights
        self.lengths = np.fromiter(map(len, corpus), np.int64)
        self._encoded = encode(grammar.table, corpus)
        self._runner, self._progress = runner or Threads(threads, layout), progress
        self._name = object()

    def run(self, grammar: Grammar, kind: Pass, subset: Ints | None = None) -> ExpectedCounts:
        if subset is None:
            return self._runner(grammar, self._encoded, kind, self._progress, self._name)
        chosen = select(self._encoded, subset, self.weights)
        return self._runner(grammar, chosen, kind, self._progress)

    def digest(self) -> str:
        arrays = *self._encoded.batch, self._encoded.place, self.weights, self.lengths
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def why_none_parses(self, grammar: Grammar) -> str:
        unknown = np.flatnonzero(self._encoded.place < 0)
        return likely_cause(grammar, self.corpus, int(unknown[0]) if len(unknown) else None)


def likely_cause(grammar: Grammar, corpus: Corpus, unknown: int | None) -> str:
    """Why no sentence parses, given the place of one that has an unknown word, if any has."""
    if unknown is None:
        return f"check the rules, and that {grammar.start!r} is the start symbol"
    words = corpus.sentences[unknown]
    word = words[int(word_numbers(grammar.table, words).argmin())]
    return (
        f"for one thing, the grammar lacks the word {word!r} of line "
        f"{corpus.lines[unknown]}; add rules for the missing words"
    )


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
    if kind != "viterbi":
        return sweep(grammar, encoded, kind == "counts", threads, layout, progress)
    batch, rules = encoded.batch, len(grammar.table)
    if not np.any(batch.repeats % 1):  # Whole numbers add up alike in any order.
        return best_counts(grammar, encoded, threads, progress)
    chunks = chunks_of(layout_for(grammar, kind, layout), batch.lengths, False)

    def parts() -> Iterator[ExpectedCounts]:
        for jobs in stretches_of(chunks, rules):
            yield best_counts_between(grammar, batch, jobs[0].start, jobs[-1].end, threads)
            if progress:
                progress(jobs[-1].end / len(batch.repeats))

    return total(parts(), rules, encoded.place)


def best_counts_between(
    grammar: Grammar, batch: Batch, start: int, end: int, threads: int | None
) -> ExpectedCounts:
    part = Encoded(batch.part(start, end), np.arange(end - start))
    return best_counts(grammar, part, threads, None)


def layout_for(grammar: Grammar, kind: Pass, name: LayoutName | None) -> Costs:
    compiled = Compiled.of(grammar)
    return compiled.viterbi if kind == "viterbi" else compiled.layout(name)


def counted_rules(grammar: Grammar, kind: Pass) -> int:
    """How many counts a pass gives."""
    return 0 if kind == "inside" else len(grammar.table)
