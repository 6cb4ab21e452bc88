"""Which state of a left- or right-linear grammar emits each word."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each
from pcfgkit.engines.linear.engine import LinearEngine
from pcfgkit.model.arrays import Floats, ranges
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.encoding import encode
from pcfgkit.model.grammar import Grammar, takes_grammar
from pcfgkit.model.rewriting import rewritten, with_tagged_words


class StatePosteriors(NamedTuple):
    states: tuple[str, ...]
    """The nonterminals that have a word in one of their rules."""
    posteriors: list[Floats]
    """Per sentence, as [word, state]: the probability that the state is the word's parent in the
    tree. All 0 if the sentence has no parse. Read-only, since repeated sentences share one."""


@takes_grammar
def state_posteriors(
    grammar: Grammar,
    sentences: Iterable[Sentence],
    *,
    threads: int | None = None,
    progress: Progress | None = None,
) -> StatePosteriors:
    """Forward–backward's posteriors, in linear time if the grammar is left- or right-linear."""
    table, query = grammar.table, Query(Want.STATES)
    states = np.unique(table.parents[table.rule_of_child[table.children < 0]])
    encoded = encode(table, Corpus.of(sentences), keep_all=True)
    if all(
        not each.rewrite and LinearEngine(grammar).cost(each, query) for each in encoded.batches
    ):
        found = for_each(
            grammar, encoded, query, lambda result, *_: result.states, threads, progress
        )
    else:
        rewriting = with_tagged_words(table, grammar.start_index)

        def read(result: Result, batch: Batch, _: object) -> Iterator[Floats]:
            for at, leaves in enumerate(result.leaves):
                rows, starts = np.zeros((batch.lengths[at], len(states))), leaves["edge"]
                widths = np.ones_like(starts)
                if batch.edges:
                    edges = batch.edges.part(at, at + 1).values[starts]
                    starts, widths = edges["start"], edges["end"] - edges["start"]
                state = states.searchsorted(rewriting.symbol_of[leaves["symbol"]]).repeat(widths)
                np.add.at(rows, (ranges(starts, widths), state), leaves["chance"].repeat(widths))
                yield rows

        own, query = rewritten(grammar, rewriting), Query(Want.LEAF_POSTERIORS)
        found = for_each(own, encoded, query, read, threads, progress)
    posteriors = [rows for rows in found if rows is not None]
    for rows in posteriors:
        rows.flags.writeable = False
    return StatePosteriors(tuple(grammar.nonterminals[index] for index in states), posteriors)
