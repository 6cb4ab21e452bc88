"""Training on more sentences than memory holds, a piece at a time."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np

from pcfgkit.engines.batch import Batch, Encoded, encode
from pcfgkit.formats.scratch import ScratchFile, Words, kept, lengths_of, piece_spans
from pcfgkit.inference.scores import Progress
from pcfgkit.inference.subtotals import ExpectedCounts, total
from pcfgkit.learn.data import Pass, Runner, counted_rules, likely_cause
from pcfgkit.model.arrays import Ints
from pcfgkit.model.corpus import Corpus, Sentence, words_of
from pcfgkit.model.grammar import Grammar


def corpus_of(sentences: Iterable[Sentence]) -> Corpus:
    """As `Corpus.of`, except that a long iterator's sentences go to disk."""
    if not isinstance(sentences, Iterator):
        return Corpus.of(sentences)
    held = kept(map(words_of, sentences))
    return Corpus(held, range(1, len(held) + 1))


class StreamedSentences:
    """A `TrainingSet` whose pieces wait on disk, ready for the kernels."""

    def __init__(
        self, grammar: Grammar, corpus: Corpus, runner: Runner, progress: Progress | None = None
    ) -> None:
        self.lines, self.weights = corpus.lines, corpus.weights
        self.lengths = lengths_of(corpus.sentences)
        self._corpus, self._runner, self._progress = corpus, runner, progress
        self._file, self._extents = ScratchFile(), {}
        for start, end in piece_spans(self.lengths):
            batch, place = self._encode(grammar, corpus.sentences[start:end], np.arange(start, end))
            self._extents[start, end] = [*map(self._file.append, (*batch, place))]

    def _encode(self, grammar: Grammar, sentences: Iterable[Words], places: Ints) -> Encoded:
        piece = Corpus(tuple(sentences), range(len(places)), self.weights[places].tolist())
        return encode(grammar.table, piece)

    def _piece(self, span: tuple[int, int]) -> Encoded:
        *batch, place = map(self._file.read, self._extents[span])
        return Encoded(Batch(*batch), place)

    def run(self, grammar: Grammar, kind: Pass, subset: Ints | None = None) -> ExpectedCounts:
        spans = list(self._extents) if subset is None else piece_spans(self.lengths[subset])

        def run_piece(span: tuple[int, int]) -> ExpectedCounts:
            def report(fraction: float) -> None:
                if self._progress:
                    self._progress((span[0] + fraction * (span[1] - span[0])) / spans[-1][1])

            if subset is None:
                return self._runner(grammar, self._piece(span), kind, report, self._name(span))
            # A batch of online EM is spread over all the pieces, so its sentences are read singly.
            places = subset[slice(*span)]
            sentences = (self._corpus.sentences[place] for place in places.tolist())
            return self._runner(grammar, self._encode(grammar, sentences, places), kind, report)

        return total(map(run_piece, spans), counted_rules(grammar, kind))

    def _name(self, span: tuple[int, int]) -> object:
        return self._file, span

    def digest(self) -> str:
        digest = hashlib.sha256(self.weights.data)
        digest.update(self.lengths.data)
        for extents in self._extents.values():
            for extent in extents:
                digest.update(self._file.read(extent).data)
        return digest.hexdigest()

    def why_none_parses(self, grammar: Grammar) -> str:
        unknown = (
            span[0] + index
            for span in self._extents
            for index in np.flatnonzero(self._piece(span).place < 0).tolist()
        )
        return likely_cause(grammar, self._corpus, next(unknown, None))
