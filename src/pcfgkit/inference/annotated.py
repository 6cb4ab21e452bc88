"""Corpora that say more than their words, and so run their own passes."""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from pcfgkit.errors import UsageError
from pcfgkit.model.arrays import Ints
from pcfgkit.model.corpus import Corpus
from pcfgkit.model.grammar import Grammar

if TYPE_CHECKING:
    from pcfgkit.inference.scores import ExpectedCounts, Progress


class AnnotatedCorpus(Corpus, ABC):
    """Scores, counts and training heed the annotation. Everything else sees only the words."""

    @abstractmethod
    def prepared(
        self, grammar: Grammar, threads: int | None = None, progress: Progress | None = None
    ) -> Prepared:
        """These sentences as a `TrainingSet` for grammars with this one's rules."""


def refuse_layout(layout: str | None) -> None:
    if layout is not None:
        raise UsageError("brackets and RNA choose their own layouts; drop layout")


class Prepared(ABC):
    def __init__(self, corpus: AnnotatedCorpus, annotation: object) -> None:
        self.corpus, self._annotation = corpus, annotation
        self.lines, self.weights = corpus.lines, corpus.weights
        self.lengths = np.fromiter(map(len, corpus), np.int64)

    @abstractmethod
    def run(self, grammar: Grammar, kind: str, subset: Ints | None = None) -> ExpectedCounts:
        """The "inside", "counts" or "viterbi" pass, on all sentences or those at given places."""

    @abstractmethod
    def why_none_parses(self, grammar: Grammar) -> str:
        """A likely cause, with its remedy."""

    def digest(self) -> str:
        content = type(self).__name__, self.corpus.sentences, self._annotation
        return hashlib.sha256(ascii(content).encode() + self.weights.tobytes()).hexdigest()
