"""How uncertain each sentence's tree is."""

import math
from collections.abc import Iterable

import numpy as np

from pcfgkit.engines.batch import Batch, encode
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.exact import evaluate
from pcfgkit.inference.decoding.each import for_each_sentence, one_at_a_time
from pcfgkit.inference.scores import Progress
from pcfgkit.model.arrays import Bools, Floats
from pcfgkit.model.corpus import Sentence
from pcfgkit.model.grammar import Grammar


def entropy(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Floats:
    """The entropy of each sentence's posterior over trees, in nats; -inf if it has no tree."""
    compiled = Compiled.of(grammar)
    layout = compiled.layout(None)
    # The spare last place is for lexicon entries with no rule. A rule of weight 0 has no count.
    logs = np.log(np.append(np.where(grammar.weights > 0, grammar.weights, 1.0), 1.0))

    def of_one(sentence: Batch, stop: Bools) -> float | None:
        shard = evaluate(compiled, layout, sentence, True, stop)
        if stop[0] or shard.log_probs[0] == -math.inf:
            return None
        expected = sum((logs[rules] * counts).sum() for rules, counts in shard.additions)
        if shard.gradient is not None:
            expected += (logs[:-1] * layout.rule_counts(shard.gradient)).sum()
        return max(0.0, float(shard.log_probs[0] - expected))

    encoded = encode(grammar.table, sentences)
    found = for_each_sentence(one_at_a_time(of_one), layout, encoded, True, threads, progress)
    return np.array([-math.inf if value is None else value for value in found])
