"""The best tree of each sentence."""

from collections.abc import Iterable
from contextlib import closing
from itertools import pairwise

import numpy as np

from pcfgkit.engines.batch import Batch, Encoded, encode
from pcfgkit.engines.choose import Compiled
from pcfgkit.engines.sparse.backtrace import Found
from pcfgkit.engines.sparse.best import Decoder, best_job
from pcfgkit.inference.decoding.each import for_each_job
from pcfgkit.inference.scores import ExpectedCounts, Progress
from pcfgkit.inference.trees import Parse, make_tree, nodes_of
from pcfgkit.model.arrays import Bools
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.grammar import Grammar
from pcfgkit.model.tree import collector_paused
from pcfgkit.runtime.threads import Chunk, chunks_of, run_in_order, thread_count


def viterbi_parse(
    grammar: Grammar, sentences: Iterable[Sentence], threads: int | None, progress: Progress | None
) -> list[Parse | None]:
    """Each sentence's heaviest derivation, or None if it has none."""
    corpus, layout = Corpus.of(sentences), Compiled.of(grammar).viterbi
    encoded = encode(grammar.table, corpus)
    words_at = dict(zip(encoded.place.tolist(), corpus, strict=True))

    def work(chunk: Chunk, stop: Bools) -> list[Parse | None]:
        found = _best_rules(layout, encoded.batch.part(chunk.start, chunk.end), stop)
        spans = pairwise([0, *found.ends.tolist()])
        each = zip(range(chunk.start, chunk.end), spans, found.log_probs.tolist(), strict=True)
        with collector_paused():
            nodes = nodes_of(grammar.table, found.rules)
            return [
                Parse(make_tree(grammar, nodes[a:b], words_at[place]), log) if a < b else None
                for place, (a, b), log in each
            ]

    return for_each_job(work, layout, encoded, False, threads, progress)


def best_counts(
    grammar: Grammar, encoded: Encoded, threads: int | None, progress: Progress | None
) -> ExpectedCounts:
    """How often each rule occurs in the best trees, and those trees' log probabilities."""
    layout, batch = Compiled.of(grammar).viterbi, encoded.batch
    chunks = chunks_of(layout, batch.lengths, False)

    def work(chunk: Chunk, stop: Bools) -> Found:
        return _best_rules(layout, batch.part(chunk.start, chunk.end), stop)

    # The spare last places are for `WORD`, and for sentences with unknown words.
    counts, log_probs = np.zeros(len(grammar.table) + 1), np.full(len(batch.repeats) + 1, -np.inf)
    with closing(run_in_order(work, chunks, thread_count(threads), progress)) as results:
        for (start, end, *_), found in zip(chunks, results, strict=True):
            log_probs[start:end] = found.log_probs
            sizes = np.diff(found.ends, prepend=0)
            np.add.at(counts, found.rules, batch.repeats[start:end].repeat(sizes))
    return ExpectedCounts(counts[:-1], log_probs[encoded.place])


def _best_rules(layout: Decoder, batch: Batch, stop: Bools) -> Found:
    found = layout.best_trees(best_job(batch.tokens, batch.offsets, stop))
    return found._replace(rules=found.rules[: found.ends[-1]])
