"""Which state of a left- or right-linear grammar emits each word."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.batch import Batch, encode
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.exact import exact_linear
from pcfgkit.inference.decoding.each import for_each_sentence
from pcfgkit.inference.scores import Progress
from pcfgkit.model.arrays import Bools, Floats
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar


class StatePosteriors(NamedTuple):
    states: tuple[str, ...]
    """The nonterminals that have a word in one of their rules."""
    posteriors: list[Floats]
    """Per sentence, as [word, state]: the probability that the state is the word's parent in the
    tree. All 0 if the sentence has no parse. Read-only, since repeated sentences share one."""


def state_posteriors(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> StatePosteriors:
    """Forward–backward's posteriors, in linear time. The grammar must be left- or right-linear."""
    layout, corpus = Compiled.of(grammar).linear, Corpus.of(sentences)
    states = tuple(grammar.nonterminals[index] for index in layout.plan.states[0])

    def decode(batch: Batch, stop: Bools) -> list[Floats | None]:
        once = batch._replace(repeats=np.ones(len(batch.repeats)))
        rows = exact_linear(layout, once, True, True, stop).posteriors
        rows.flags.writeable = False
        return [*np.split(rows.reshape(len(batch.tokens), len(states)), batch.offsets[1:-1])]

    encoded = encode(grammar.table, corpus)
    found = for_each_sentence(decode, layout, encoded, True, threads, progress)
    posteriors = [
        np.zeros((len(words), len(states))) if rows is None else rows
        for words, rows in zip(corpus, found, strict=True)
    ]
    return StatePosteriors(states, posteriors)
