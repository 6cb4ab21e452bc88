"""Which state of a left- or right-linear grammar emits each word."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pcfgkit.engines.base import Query, Result, Want
from pcfgkit.engines.executor import Progress, for_each, share_of
from pcfgkit.engines.linear.engine import LinearEngine
from pcfgkit.model.arrays import Floats, Ints, ranges
from pcfgkit.model.batch import Batch
from pcfgkit.model.corpus import Corpus, Sentence
from pcfgkit.model.encoding import Encoded, encode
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
    table = grammar.table
    states = np.unique(table.parents[table.rule_of_child[table.children < 0]])
    batches, place = encode(table, Corpus.of(sentences), keep_all=True)
    found: list[Floats | None] = []
    for batch in batches:
        own = share_of(
            progress, len(found), len(found) + len(batch.repeats), int(place.max(initial=0)) + 1
        )
        found += _of_batch(grammar, batch, states, threads, own)
    posteriors = [rows for at in place.tolist() if (rows := found[at]) is not None]
    for rows in posteriors:
        rows.flags.writeable = False
    return StatePosteriors(tuple(grammar.nonterminals[index] for index in states), posteriors)


def _of_batch(
    grammar: Grammar, batch: Batch, states: Ints, threads: int | None, progress: Progress | None
) -> list[Floats | None]:
    encoded = Encoded([batch._replace(rewrite=None)], np.arange(len(batch.repeats)))
    query, symbol_of = Query(Want.STATES), np.arange(len(grammar.nonterminals))
    if batch.rewrite:  # It goes first, since it may look for the words in longer rules.
        rewriting = batch.rewrite(grammar.table, grammar.start_index)
        grammar, symbol_of = rewritten(grammar, rewriting), rewriting.symbol_of
    elif LinearEngine(grammar).cost(batch, query):
        return for_each(
            grammar, encoded, query, lambda result, *_: result.states, threads, progress
        )
    tagged = with_tagged_words(grammar.table, grammar.start_index)
    state_of = states.searchsorted(symbol_of[tagged.symbol_of])

    def read(result: Result, part: Batch, _: object) -> Iterator[Floats]:
        for at, leaves in enumerate(result.leaves):
            rows, starts = np.zeros((part.lengths[at], len(states))), leaves["edge"]
            widths = np.ones_like(starts)
            if part.edges:
                edges = part.edges.part(at, at + 1).values[starts]
                starts, widths = edges["start"], edges["end"] - edges["start"]
            state = state_of[leaves["symbol"]].repeat(widths)
            np.add.at(rows, (ranges(starts, widths), state), leaves["chance"].repeat(widths))
            yield rows

    query = Query(Want.LEAF_POSTERIORS)
    return for_each(rewritten(grammar, tagged), encoded, query, read, threads, progress)
