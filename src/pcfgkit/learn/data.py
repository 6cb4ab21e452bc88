"""What training needs of its sentences, whether they are in memory or wait on disk."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from pcfgkit.engines.base import Want
from pcfgkit.engines.executor import Executor, ExpectedCounts, Progress, e_step, share_of, total
from pcfgkit.formats.scratch import Shelf, kept, lengths_of, piece_spans
from pcfgkit.model.arrays import Floats, Ints
from pcfgkit.model.batch import Annotated
from pcfgkit.model.brackets import Bracketed
from pcfgkit.model.corpus import Corpus, Sentence, words_of
from pcfgkit.model.encoding import Encoded, encode
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tagged import Tagged
from pcfgkit.model.vocabulary import word_numbers

Pass = Literal["inside", "counts", "viterbi"]
"""Log probabilities alone; with expected counts; or both of these for the best trees only."""
_WANTS = {"inside": Want.TOTAL, "counts": Want.RULE_COUNTS, "viterbi": Want.BEST_TREE}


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


class Sentences:
    """A `TrainingSet` whose passes an `Executor` runs. A large one is on disk, in pieces."""

    def __init__(
        self,
        grammar: Grammar,
        sentences: Iterable[Sentence],
        executor: Executor,
        progress: Progress | None = None,
    ) -> None:
        if isinstance(sentences, Iterator):  # It may be too long for memory.
            held = kept(map(words_of, sentences))
            sentences = Corpus(held, range(1, len(held) + 1))
        self._corpus = corpus = Corpus.of(sentences)
        self.lines, self.weights = corpus.lines, corpus.weights
        self.lengths = lengths_of(corpus.sentences)
        self._executor, self._progress, self._name = executor, progress, object()
        self._spans = piece_spans(self.lengths)
        self._pieces: list[Encoded] | Shelf[Encoded]
        if len(self._spans) == 1:
            self._pieces = [encode(grammar.table, corpus)]
            return
        self._pieces = Shelf()
        for start, end in self._spans:
            own = corpus.sentences[start:end]
            self._pieces.append(self._encode(grammar, own, np.arange(start, end)))

    def _encode(
        self, grammar: Grammar, sentences: Iterable[tuple[str, ...]], places: Ints
    ) -> Encoded:
        piece = Corpus(tuple(sentences), range(len(places)), self.weights[places].tolist())
        return encode(grammar.table, piece)

    def run(self, grammar: Grammar, kind: Pass, subset: Ints | None = None) -> ExpectedCounts:
        spans = self._spans if subset is None else piece_spans(self.lengths[subset])

        def run_piece(number: int) -> ExpectedCounts:
            name = None
            if subset is None:
                encoded, name = self._pieces[number], (self._name, number)
            elif len(self._spans) == 1:
                encoded = self._pieces[0].select(subset, self.weights)
            else:  # A batch of online EM is spread over all the pieces, so it is read singly.
                places = subset[slice(*spans[number])]
                own = map(self._corpus.sentences.__getitem__, places.tolist())
                encoded = self._encode(grammar, own, places)
            progress = share_of(self._progress, *spans[number], spans[-1][1])
            return e_step(self._executor, grammar, encoded, _WANTS[kind], progress, name)

        if len(spans) == 1:
            return run_piece(0)
        return total(map(run_piece, range(len(spans))), len(grammar.table) * (kind != "inside"))

    def without_tags(self, grammar: Grammar) -> "Sentences":
        corpus = self._corpus
        if not any(isinstance(each, Tagged) for each in corpus):
            return self
        plain = replace(corpus, sentences=kept(map(tuple, corpus)))
        return Sentences(grammar, plain, self._executor, self._progress)

    def digest(self) -> str:
        digest = hashlib.sha256()
        for part in self._content():
            digest.update(part)
        return digest.hexdigest()

    def _content(self) -> Iterator[bytes]:
        """Checkpoints hold its digest, so the bytes and their order must stay as they are."""
        corpus, sizes = self._corpus, [self.weights.tobytes(), self.lengths.tobytes()]
        kinds = [each.stored_as for each in corpus if isinstance(each, Annotated)]
        if kinds:
            kind = kinds[0] if len(set(kinds)) == 1 else kinds
            said = tuple(getattr(each, "annotation", None) for each in corpus)
            yield ascii((kind, tuple(map(tuple, corpus)), said)).encode()
            yield sizes[0]
            return
        is_whole = len(self._spans) == 1
        yield from [] if is_whole else sizes
        for number in range(len(self._spans)):
            [batch], place = self._pieces[number]
            yield from (
                each.tobytes() for each in (batch.tokens, batch.offsets, batch.repeats, place)
            )
        yield from sizes if is_whole else []

    def why_none_parses(self, grammar: Grammar) -> str:
        table = grammar.table
        for line, words in zip(self.lines, self._corpus, strict=True):
            has_own_words = not isinstance(words, Annotated) or isinstance(words, Bracketed)
            for at in np.flatnonzero(word_numbers(table, words) < 0) if has_own_words else ():
                remedy = ", or if it is a label, read the brackets as labelled"
                return (
                    f"for one thing, the grammar lacks the word {words[at]!r} of line {line}; "
                    f"add rules for the missing words{remedy * isinstance(words, Bracketed)}"
                )
            if isinstance(words, Annotated) and (cause := words.why_no_parse(table)):
                return f"for line {line}, {cause}"
        return f"check the rules, and that {grammar.start!r} is the start symbol"
