"""How uncertain each sentence's tree is."""

import math
from collections.abc import Iterable

import numpy as np

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.model.arrays import Floats
from pcfgkit.model.corpus import Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar


@takes_grammar
def entropy(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Floats:
    """The entropy of each sentence's posterior over trees, in nats; -inf if it has no tree."""

    def read(result: Result, *_: object) -> Floats:
        return np.where(result.log_probs > -np.inf, np.maximum(result.entropies, 0), -np.inf)

    encoded = encode(grammar.table, sentences)
    found = for_each(grammar, encoded, Query(Want.ENTROPY), read, threads, progress)
    return np.array([-math.inf if value is None else value for value in found])
